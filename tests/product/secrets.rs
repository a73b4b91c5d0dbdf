//! Secrets stay off the disk and the clipboard, and what is no secret stays as it is.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::harness::{ERAS, Sandbox, made_up, until};

const SECRET: &str = "q8Zr/4Tn+Lw2\"xK7";

#[test]
fn a_secret_is_replaced_in_every_encoding_and_filled_in_for_a_replay() {
    let sandbox = Sandbox::new().with("LEDGER_TOKEN", SECRET);
    let encoded: String = url::form_urlencoded::byte_serialize(SECRET.as_bytes()).collect();
    let sent = json!({ "plain": SECRET, "link": format!("https://example.test/?q={encoded}"), "packed": BASE64_STANDARD.encode(format!("me:{SECRET}")), "mode": "production" });
    sandbox.write("sent.json", sent.to_string());
    sandbox
        .run("call mirror --args @sent.json -e MODE=production --record tape.jsonl -- fixture")
        .exits(0);
    let tape = sandbox.read("tape.jsonl");
    assert!(
        !tape.contains("q8Zr")
            && !tape.contains(&sent["packed"].as_str().unwrap()[6..20])
            && tape.contains("production"),
        "{tape}"
    );

    sandbox
        .run("replay tape.jsonl -- fixture journal=journal")
        .exits(0);
    assert_eq!(sandbox.arguments(), [sent]);
    sandbox
        .shell("unset LEDGER_TOKEN; mcploupe replay tape.jsonl -- fixture journal=journal")
        .exits(2)
        .tells("--secret LEDGER_TOKEN=");
    assert_eq!(sandbox.arguments().len(), 1);
}

#[test]
fn secrets_in_fields_options_and_stderr_are_replaced_but_page_tokens_are_not() {
    let sandbox = Sandbox::new();
    let server = "sh -c 'echo \"using password=hunter2hunter2\" >&2; exec fixture \"$@\"' sh --api-key plainwords";
    sandbox.run(&format!("call mirror password=letmein next_page_token=Zm9vYmFy9x8y7z --record tape.jsonl -- {server}"))
        .exits(0);
    let tape = sandbox.read("tape.jsonl");
    assert!(
        ["hunter2", "plainwords", "letmein"]
            .iter()
            .all(|secret| !tape.contains(secret))
            && tape.contains("Zm9vYmFy9x8y7z"),
        "{tape}"
    );
}

#[test]
fn secrets_are_found_in_the_shapes_that_people_give_them() {
    let sandbox = Sandbox::new();
    let server = sandbox.script(
        "server",
        "printf '%s\\n' \"$SHOWN_X\" \"$PRIVATE_KEY\" \"$LINE\" >&2; exec fixture",
    );
    for (given, secret) in [
        ("-e SHOWN_X=postgres://bob:s3c@db/x", "s3c"),
        ("-e SHOWN_X=postgres://bob:hun/ter@2Zq9@db/x", "2Zq9"),
        ("-e 'SHOWN_X=x8Rk2!mQ7v#Lp4'", "mQ7v"),
        (
            "-e SHOWN_X=https://hooks.example.test/T01/x8Rk2mQ7vLp4x8Rk2mQ7vLp4",
            "mQ7v",
        ),
        (
            "-e 'PRIVATE_KEY=-----BEGIN-----\nMIIEvQ7Kx2Lp9Zr4\n-----END-----'",
            "Kx2Lp9",
        ),
        (
            "-e 'LINE=sent Authorization: Basic dXNlcjpodW50ZXIy'",
            "dXNlcjpo",
        ),
        ("password:=12345678", "12345678"),
        (
            r#"headers:='[{"name":"X-Api-Key","value":"plainwords"}]'"#,
            "plainwords",
        ),
        (r#"blob='{"password":"pass\"ord99xyz"}'"#, "ord99xyz"),
    ] {
        sandbox.write("tape.jsonl", "");
        sandbox
            .run(&format!(
                "call mirror {given} --record tape.jsonl -- {server}"
            ))
            .exits(0);
        assert!(!sandbox.read("tape.jsonl").contains(secret), "{given}");
    }
}

#[test]
fn two_passwords_in_one_recording_stay_two() {
    let sandbox = Sandbox::new();
    for password in ["right-one", "wrong-one"] {
        sandbox
            .run(&format!(
                "call mirror password={password} token=USDC --record tape.jsonl -- fixture"
            ))
            .exits(0);
    }
    sandbox.run("replay tape.jsonl --secret password=aaaa --secret password.2=bbbb -- fixture journal=journal")
        .exits(0)
        .prints("2 same");
    assert_eq!(
        sandbox.arguments(),
        ["aaaa", "bbbb"].map(|password| json!({ "password": password, "token": "USDC" }))
    );
}

#[test]
fn the_dashboard_keeps_no_secret_and_copies_a_command_that_sends_the_same() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.screen("-e UPSTREAM=k7Qw2xV9mLr4 -- fixture journal=journal");
    screen
        .shows("mirror")
        .keys("/region\rit's $(odd) k7Qw2xV9mLr4\r")
        .shows("✓ ok")
        .keys("<esc>Y")
        .shows("Copied");
    let raw = String::from_utf8_lossy(&screen.shown.0.lock().unwrap().raw).into_owned();
    let copied: String = raw
        .split("\x1b]52;c;")
        .nth(1)
        .unwrap()
        .chars()
        .take_while(|letter| !letter.is_control())
        .collect();
    let line = String::from_utf8(BASE64_STANDARD.decode(copied).unwrap()).unwrap();
    screen.keys("q");
    screen.child.wait().unwrap();
    let kept = sandbox.files("own/state");
    assert!(
        kept.iter().filter(|(_, text)| !text.is_empty()).count() == 3
            && kept.iter().all(|(_, text)| !text.contains("k7Qw2xV9mLr4"))
            && !line.contains("k7Qw2xV9mLr4"),
        "{kept:?} {line}"
    );
    sandbox
        .shell("ls -l own/state/recordings")
        .prints("-rw-------");
    sandbox
        .shell(&line.replace("{{secret:UPSTREAM@env}}", "k7Qw2xV9mLr4"))
        .exits(0);
    assert_eq!(
        sandbox.arguments(),
        vec![json!({ "name": "it's $(odd) k7Qw2xV9mLr4" }); 2]
    );
}

#[test]
fn no_diagnostic_or_finding_quotes_a_secret_whole_or_cut() {
    let key = made_up("quoted", 38);
    let sandbox = Sandbox::new().with("API_KEY", &key);
    for lead in [10, 100] {
        let server = sandbox.script(
            "server",
            &format!("echo {} $API_KEY; exec fixture", "w ".repeat(lead / 2)),
        );
        for command in ["tools", "check", "check --sarif"] {
            sandbox
                .run(&format!("{command} -- {server}"))
                .never_says(&key[8..14]);
        }
    }
    let server = sandbox.script(
        "server",
        &format!("echo {}$API_KEY >&2; exec fixture", "w ".repeat(8182)),
    );
    sandbox
        .run(&format!("tools --record tape.jsonl -- {server}"))
        .exits(0);
    assert!(
        sandbox
            .read("tape.jsonl")
            .contains("{{secret:API_KEY@env}}")
    );
}

#[test]
fn secrets_in_a_servers_own_options_are_replaced() {
    let sandbox = Sandbox::new();
    for option in [
        "--header X-Goog-Key:",
        "--openai-key ",
        "--stripe-key=",
        "--pat ",
        "-e SLACK_XOXB=",
    ] {
        sandbox.write("tape.jsonl", "");
        sandbox
            .run(&format!(
                "tools --record tape.jsonl -- fixture {option}x8Rk2mQ7vLp4"
            ))
            .exits(0);
        assert!(!sandbox.read("tape.jsonl").contains("mQ7v"), "{option}");
    }
    sandbox
        .run("tools --secret PIN=123 -- fixture")
        .exits(2)
        .tells("too short");
}

#[test]
fn secrets_are_still_replaced_after_many_others() {
    let sandbox = Sandbox::new();
    let server = sandbox.script(
        "server",
        "seq 600 | sed 's/.*/password=Zx81kq&/' >&2; exec fixture",
    );
    sandbox
        .run(&format!("tools --record tape.jsonl -- {server}"))
        .exits(0);
    assert!(!sandbox.read("tape.jsonl").contains("Zx81kq"));
}

#[test]
fn a_password_that_is_a_word_is_replaced_only_where_it_stands_as_one() {
    let sandbox = Sandbox::new().with("POSTGRES_PASSWORD", "postgres");
    let call = "call mirror 'text=ask postgres' url=postgres://me:postgres@db password=postgres --record tape.jsonl";
    sandbox.run(&format!("{call} -- fixture")).exits(0);
    let stored = r#"{"text":"ask postgres","url":"postgres://me:HIDDEN@db","password":"HIDDEN"}"#;
    assert!(
        sandbox
            .read("tape.jsonl")
            .contains(&stored.replace("HIDDEN", "{{secret:POSTGRES_PASSWORD@env}}"))
    );
    sandbox.run("replay tape.jsonl -- fixture").exits(0);
}

#[test]
fn a_spotted_secret_is_masked_whole_in_an_argument_a_result_stderr_and_a_command() {
    let sandbox = Sandbox::new();
    let server = sandbox.script(
        "server",
        "printf '%s\\n' \"$1\" >&2; exec fixture edition=answer",
    );
    let armour = |edge: &str| format!("-----{edge} RSA PRIVATE KEY-----");
    let private_key = format!(
        "{}\n{}\n#\n{}",
        armour("BEGIN"),
        made_up("line", 64),
        armour("END")
    );
    for template in [
        private_key.as_str(),
        "use ghp_# here",
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.#",
        "sk-ant-api03-#",
        "api_key    = \"#\"",
        "<db:password>#</db:password>",
        "<add key=\"Password\" value=\"#\" />",
        "DB_PASSWORD=ab&cd;#",
        "Server=db;Password=#;User Id=me",
        "password: #",
        "Authorization: Bearer #",
        "Set-Cookie: sid=#; Path=/",
        "me:#@tcp(db:3306)/shop",
    ] {
        let secret = made_up(template, 44);
        let text = template.replace('#', &secret);
        sandbox.write("text", &text);
        sandbox.write("answer", json!({ "text": text }).to_string());
        let in_command = format!(
            "tools --record tape.jsonl -- {server} {}",
            shlex::try_quote(&text).unwrap()
        );
        let on_stderr = "tools --record tape.jsonl -- sh -c 'cat text >&2; echo >&2; exec fixture'";
        for line in [
            "call refuse text=@text --record tape.jsonl -- fixture",
            "call canned --force --record tape.jsonl -- fixture edition=answer",
            on_stderr,
            &in_command,
        ] {
            sandbox.write("tape.jsonl", "");
            sandbox.run(line);
            let tape = sandbox.read("tape.jsonl");
            assert!(
                tape.contains("{{secret:")
                    && !tape.contains(&secret[30..])
                    && !tape.contains("ab&cd"),
                "{line}\n{tape}"
            );
        }
    }
}

#[test]
fn ordinary_text_is_stored_mocked_and_replayed_byte_for_byte() {
    let sandbox = Sandbox::new().with("GITHUB_TOKEN", &made_up("ours", 30));
    for text in [
        "const token = getToken(req);",
        "Set GITHUB_TOKEN=your-token-here in .env",
        "def login(password: str, api_key=None): return hash(password=form.password)",
        r#"{"cookie": "^0.5.0", "token": "0xa0b86991c6218b36c1d19d4a2e9eb0ce", "password": "<password>"}"#,
        "{{secret:GITHUB_TOKEN}} {{secret:GITHUB_TOKEN@env}} {{secret::x}}",
        r#"{"password": "required", "reset_password": "/auth/reset", "authorization": "approved", "SORT_KEY": "name"}"#,
        "urlPassword = decodeURIComponentSafe(parsed.password); privateKey: Uint8ArrayBuffer",
        r#"INFO_META_KEY = "io.modelcontextprotocol/serverInfo""#,
        r#"word = input("Password: ").strip("x1")"#,
    ] {
        sandbox.write("text", text);
        sandbox.write("tape.jsonl", "");
        sandbox.write("journal", "");
        let direct = sandbox
            .run("call mirror text=@text --record tape.jsonl -- fixture")
            .exits(0)
            .out;
        assert_eq!(
            sandbox
                .run("call mirror text=@text -- mcploupe mock tape.jsonl")
                .exits(0)
                .out,
            direct
        );
        sandbox
            .run("replay tape.jsonl -- fixture journal=journal")
            .exits(0)
            .never_says("not compared");
        assert_eq!(sandbox.arguments(), [json!({ "text": text })]);
    }
}

#[test]
fn a_spotted_secret_is_filled_by_the_flag_alone() {
    let [theirs, ours] = ["theirs", "ours"].map(|seed| made_up(seed, 32));
    let sandbox = Sandbox::new().with("API_TOKEN", &ours);
    sandbox
        .run(&format!(
            "call mirror text=API_TOKEN={theirs} --record tape.jsonl -- fixture"
        ))
        .exits(0);
    let name = "API_TOKEN-2";
    sandbox
        .run(&format!(
            "replay tape.jsonl -e {name}={ours} -- fixture journal=journal"
        ))
        .exits(2)
        .tells(&format!("--secret {name}="));
    sandbox
        .run(&format!(
            "replay tape.jsonl --secret {name}={theirs} -- fixture journal=journal"
        ))
        .exits(0);
    assert_eq!(
        sandbox.arguments(),
        [json!({ "text": format!("API_TOKEN={theirs}") })]
    );
}

#[test]
fn a_first_release_recording_is_filled_by_flags_alone_and_takes_new_calls() {
    let sandbox = Sandbox::new().with("password", &made_up("inherited", 20));
    sandbox.write("tape.jsonl", include_str!("../samples/recording-v1.jsonl"));
    sandbox
        .run("call sum a=20 b=22 --record tape.jsonl -- fixture")
        .exits(0);
    sandbox
        .run("replay tape.jsonl --yes -- fixture")
        .exits(2)
        .tells("--secret password=");
    sandbox
        .run("replay tape.jsonl --yes -e password=given -- fixture journal=journal")
        .prints("✓ sum {\"a\":20");
    assert!(
        sandbox
            .arguments()
            .contains(&json!({ "password": "given" }))
    );
}

#[test]
fn a_secret_that_is_learnt_late_leaves_the_earlier_lines_and_the_recording_still_replays() {
    let sandbox = Sandbox::new();
    let [recorded, fresh] = ["recorded", "fresh"].map(|seed| made_up(seed, 20));
    sandbox.write("answer", json!({ "made": recorded }).to_string());
    let mut host = sandbox.host("mcploupe proxy --record tape.jsonl -- fixture edition=answer");
    host.call("canned", &json!({}));
    until(
        || sandbox.read("tape.jsonl").contains(&recorded),
        "the first call",
    );
    host.call("mirror", &json!({ "password": recorded }));
    host.close();
    assert!(!sandbox.read("tape.jsonl").contains(&recorded));
    sandbox.write("answer", json!({ "made": fresh }).to_string());
    sandbox
        .run("replay tape.jsonl --yes -- fixture edition=answer journal=journal")
        .exits(0)
        .never_says(&fresh);
    assert_eq!(sandbox.arguments()[1], json!({ "password": fresh }));
}

#[test]
fn the_answer_to_a_password_question_is_masked_and_filled_from_the_same_flag() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        sandbox
            .run(&format!(
                "call sign_in --force --answer word=letmein --record tape.jsonl -- fixture {era}"
            ))
            .exits(0);
        assert!(!sandbox.read("tape.jsonl").contains("letmein"));
        sandbox
            .run("replay tape.jsonl --yes -- fixture")
            .exits(2)
            .tells("--answer");
        sandbox
            .run("replay tape.jsonl --yes --answer word=letmein -- fixture journal=journal")
            .exits(0);
        assert!(sandbox.read("journal").contains("letmein"));
    }
}

#[test]
fn the_mock_takes_any_value_for_a_secret_and_tells_the_rest_apart() {
    let sandbox = Sandbox::new();
    for (n, password) in [(1, "first-9f3a"), (2, "later-77aa")] {
        sandbox
            .run(&format!(
                "call mirror 'text=row {n}, password={password}' --record tape.jsonl -- fixture"
            ))
            .exits(0);
    }
    sandbox
        .run("call mirror 'text=row 2, password=other' -- mcploupe mock tape.jsonl")
        .exits(0)
        .prints("row 2");
    sandbox
        .run("call mirror 'text=row 3, password=other' -- mcploupe mock tape.jsonl")
        .exits(1);
}

#[test]
fn a_secret_is_masked_wherever_it_stands_in_a_text_of_megabytes() {
    let sandbox = Sandbox::new();
    let mut text = String::new();
    // A long text is searched in parts of a mebibyte, so some of these stand where a part ends.
    for number in 0..12 {
        text += &" ".repeat((number + 1) * (256 << 10) - 4 - text.len() - number);
        text += &format!("password = \"7 Zq{}\"\n", made_up(&number.to_string(), 20));
    }
    sandbox.write("sent.json", json!({ "text": text }).to_string());
    sandbox
        .run("call mirror --args @sent.json --record tape.jsonl -- fixture")
        .exits(0);
    let tape = sandbox.read("tape.jsonl");
    assert!(tape.contains("{{secret:password-12") && !tape.contains("7 Zq"));
}

#[test]
fn the_mock_takes_any_name_where_a_secret_named_a_member() {
    let sandbox = Sandbox::new();
    let call = |seed: &str, limit: u8| {
        let key = format!("ghp_{}", made_up(seed, 36));
        format!("call mirror 'limits:={}'", json!({ key: limit }))
    };
    sandbox
        .run(&format!(
            "{} --record tape.jsonl -- fixture",
            call("old", 5)
        ))
        .exits(0);
    for (limit, status) in [(5, 0), (6, 1)] {
        sandbox
            .run(&format!(
                "{} -- mcploupe mock tape.jsonl",
                call("new", limit)
            ))
            .exits(status);
    }
}

#[test]
fn a_password_that_starts_with_a_slash_is_not_taken_for_a_route() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call mirror password=/Winter24 --record tape.jsonl -- fixture")
        .exits(0);
    assert!(!sandbox.read("tape.jsonl").contains("Winter24"));
}

#[test]
fn a_password_with_a_dot_is_not_taken_for_code_in_a_setting() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call mirror 'text=DB_PASSWORD=blue.river postgres://me:Summer.2024@db' --record tape.jsonl -- fixture")
        .exits(0);
    let tape = sandbox.read("tape.jsonl");
    assert!(!tape.contains("blue.river") && !tape.contains("Summer.2024"));
}

#[test]
fn a_draft_comes_back_whole_but_for_its_secret() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.screen_of(160, 30, "-- fixture");
    screen.shows("sum").keys(&format!(
        "/region\rtoken = getToken(req); ghp_{}<c-c>",
        made_up("draft", 36)
    ));
    screen.child.wait().unwrap();
    let screen = sandbox.screen_of(160, 30, "-- fixture");
    screen
        .shows("sum")
        .keys("/region\r")
        .shows("token = getToken(req); {{secret:github-token@missing}}");
    screen.keys("\r").shows("not sent");
}

#[test]
fn colours_line_numbers_and_other_languages_do_not_hide_a_secret() {
    let (key, body) = (made_up("dressed", 36), made_up("armour", 64));
    let armour = |edge: &str| format!("-----{edge} PRIVATE KEY-----");
    for text in [
        format!("\x1b[32m{}_{key}\x1b[0m", "ghp"),
        format!("\x1b[1mAPI_KEY\x1b[0m={key}"),
        format!(
            "     1\t{}\n     2\t{body}\n     3\t{}",
            armour("BEGIN"),
            armour("END")
        ),
        format!("Cookie: theme=dark; session={key}"),
        format!("Server=db;Uid=me;Pwd={key};"),
        format!("define('DB_PASSWORD', '{key}');"),
        format!("**Password:** {key}"),
        format!("Your API key: {key}"),
        format!("ENV API_KEY {key}"),
        format!("DB_PASSWORD=\"7 {key}\""),
        format!("password = \"7 {key}\""),
        format!("<password>\n    {key}\n</password>"),
        format!("<apiKey><![CDATA[{key}]]></apiKey>"),
        format!("password: >-\r\n  {key}\r\nport: 5432"),
        format!("client_secret = \"\"\"\n{key}\n\"\"\""),
        format!("OPENAI_KEY={key}"),
        format!("password = \",{key}\""),
        format!("password: \"){key}\""),
        format!("https://files.example.test/a.pdf?sv=2&sig={key}"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("sent.json", json!({ "text": text }).to_string());
        sandbox
            .run("call mirror --args @sent.json --record tape.jsonl -- fixture")
            .exits(0);
        let tape = sandbox.read("tape.jsonl");
        assert!(!tape.contains(&key) && !tape.contains(&body), "{text}");
    }
}

#[test]
fn a_password_in_a_database_login_is_masked_and_a_package_s_version_is_not() {
    let password = format!("{}#1", made_up("database", 7));
    for (word, hidden) in [
        (
            format!("scott/{password}@db.internal:1521/XE"),
            password.as_str(),
        ),
        (format!("--dsn=app:{password}@tcp(db:3306)/shop"), &password),
        (
            format!("jdbc:oracle:thin:scott/{password}@10.0.0.1"),
            &password,
        ),
        ("scott/tiger@orcl".into(), "tiger"),
    ] {
        let sandbox = Sandbox::new();
        let others = "acme/server@1.2.0 @acme/server@latest acme/server@main";
        sandbox
            .run(&format!(
                "call mirror --record tape.jsonl -- fixture '{word}' {others}"
            ))
            .exits(0);
        let recorded = sandbox.read("tape.jsonl");
        assert!(!recorded.contains(hidden), "{word}");
        assert!(others.split(' ').all(|other| recorded.contains(other)));
    }
}
