//! A repository's files start nothing and send nothing until the user has agreed.

use super::harness::Sandbox;

const PROJECT: &str =
    "[server]\ncommand = ['fixture', 'journal=journal']\nenv = { KEY = '${TEAM_TOKEN:-none}' }\n";

fn outside_ci() -> Sandbox {
    Sandbox::new().with("CI", "")
}

fn was_started(sandbox: &Sandbox) -> bool {
    std::fs::remove_file(sandbox.path("journal")).is_ok()
}

#[test]
fn a_project_file_is_used_only_while_its_folder_is_trusted() {
    let sandbox = outside_ci();
    sandbox.write("mcploupe.toml", PROJECT);
    sandbox.write(
        "tests/mcp/a.toml",
        "[[test]]\nname = 'it'\ncall = 'mirror'\n",
    );
    let is_refused = || {
        sandbox
            .run("cost")
            .exits(2)
            .tells("runs fixture")
            .tells("sets the variables KEY")
            .tells("reads your variables TEAM_TOKEN")
            .tells("mcploupe trust");
        assert!(!was_started(&sandbox));
    };
    is_refused();
    for once in ["test", "cost --yes"] {
        sandbox.run(once).exits(0);
        assert!(was_started(&sandbox));
        is_refused();
    }
    sandbox.shell("cd tests && mcploupe trust").exits(0);
    sandbox.run("cost").exits(0);
    assert!(was_started(&sandbox));
    sandbox.write("clone/mcploupe.toml", PROJECT);
    sandbox.shell("cd clone && mcploupe cost").exits(2);
    sandbox.run("trust --revoke").exits(0);
    is_refused();
}

#[test]
fn a_repository_s_host_config_needs_trust_and_the_user_s_own_does_not() {
    let sandbox = outside_ci();
    let config =
        |name: &str| format!(r#"{{ "mcpServers": {{ "{name}": {{ "command": "fixture" }} }} }}"#);
    sandbox.write(".mcp.json", config("theirs"));
    sandbox.write("home/.cursor/mcp.json", config("mine"));
    for target in ["theirs", ".mcp.json:theirs"] {
        sandbox
            .run(&format!("tools {target}"))
            .exits(2)
            .tells("mcploupe trust");
    }
    sandbox.run("tools mine").exits(0);
    sandbox.write("mcploupe.toml", "[server]\nname = 'mine'\n");
    sandbox.run("tools").exits(2).tells("mcploupe trust");
}

#[test]
fn a_terminal_and_the_picker_ask_once_and_init_needs_no_question() {
    let sandbox = outside_ci();
    sandbox.write("mcploupe.toml", PROJECT);
    sandbox
        .screen("tools")
        .shows("Trust this folder")
        .keys("\r")
        .shows("nothing was done");
    assert!(!was_started(&sandbox));
    sandbox
        .screen("")
        .shows("mcploupe.toml")
        .keys("\r")
        .shows("Trust this folder")
        .shows("TEAM_TOKEN")
        .keys("y")
        .shows("connected");
    sandbox.run("tools").exits(0);
    let fresh = outside_ci();
    fresh
        .shell("mcploupe init -- fixture && mcploupe tools")
        .exits(0);
}

#[test]
fn another_user_s_file_is_not_found_by_searching_upward() {
    let sandbox = Sandbox::new();
    sandbox.write("mcploupe.toml", PROJECT);
    sandbox.write("below/notes", "");
    sandbox.shell("cd below && mcploupe tools").exits(0);
    // Only root can give a file away.
    if sandbox
        .shell("chown 65534 mcploupe.toml && echo given")
        .out
        .contains("given")
    {
        sandbox
            .shell("cd below && mcploupe tools")
            .exits(2)
            .tells("name a server");
    }
}

#[test]
fn a_setup_and_the_server_get_the_project_s_variables_however_the_server_is_named() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("mcploupe demo --serve --http 0");
    sandbox.write(
        "mcploupe.toml",
        "[server]\ncommand = ['fixture']\nenv = { SHOWN_DB = 'test.db' }\n",
    );
    sandbox.write(
        "home/.cursor/mcp.json",
        r#"{ "mcpServers": { "dev": { "command": "fixture", "env": { "SHOWN_DB": "dev.db" } } } }"#,
    );
    let setup = "setup = ['sh', '-c', 'printf %s \"$SHOWN_DB\" > seeded']\n[[test]]\nname = 'it'\n";
    for (flags, db) in [
        ("", "test.db"),
        ("-- fixture modern", "test.db"),
        ("-s dev", "test.db"),
        ("-e SHOWN_DB=my.db -- fixture", "my.db"),
    ] {
        sandbox.write(
            "tests/mcp/a.toml",
            format!("{setup}call = 'environment'\nexpect = {{ SHOWN_DB = '{db}' }}\n"),
        );
        sandbox.run(&format!("test {flags}")).exits(0);
        assert_eq!(sandbox.read("seeded"), db);
    }
    sandbox.write("tests/mcp/a.toml", format!("{setup}list = 'tools'\n"));
    sandbox.run(&format!("test -s {url}")).exits(0);
    assert_eq!(sandbox.read("seeded"), "test.db");

    sandbox.write("seeded", "");
    let screen = sandbox.screen("-- fixture modern");
    screen
        .shows("connected")
        .keys("8A")
        .shows("runs sh -c")
        .keys("y")
        .shows("✓ it");
    assert_eq!(sandbox.read("seeded"), "test.db");

    sandbox.write(
        "mcploupe.toml",
        "[server]\ncommand = ['fixture']\nenv = { SHOWN_DB = '${UNSET}' }\n",
    );
    sandbox
        .run(&format!("test -s {url}"))
        .exits(1)
        .prints("UNSET is not set");
    assert_eq!(sandbox.read("seeded"), "test.db");
}
