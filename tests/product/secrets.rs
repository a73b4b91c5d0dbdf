//! Secrets stay off the disk and the clipboard, and what is no secret stays as it is.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::harness::Desk;

const SECRET: &str = "q8Zr/4Tn+Lw2\"xK7";

#[test]
fn a_secret_is_replaced_in_every_encoding_and_filled_in_for_a_replay() {
    let desk = Desk::new().with("LEDGER_TOKEN", SECRET);
    let encoded: String = url::form_urlencoded::byte_serialize(SECRET.as_bytes()).collect();
    let sent = json!({ "plain": SECRET, "link": format!("https://example.test/?q={encoded}"), "packed": BASE64_STANDARD.encode(format!("me:{SECRET}")), "mode": "production" });
    desk.write("sent.json", sent.to_string());
    desk.run("call mirror --args @sent.json -e MODE=production --record tape.jsonl -- fixture").exits(0);
    let tape = desk.read("tape.jsonl");
    assert!(
        !tape.contains("q8Zr")
            && !tape.contains(&sent["packed"].as_str().unwrap()[6..20])
            && tape.contains("production"),
        "{tape}"
    );

    desk.run("replay tape.jsonl -- fixture journal=journal").exits(0);
    assert_eq!(desk.arguments(), [sent]);
    desk.shell("unset LEDGER_TOKEN; mcploupe replay tape.jsonl -- fixture journal=journal")
        .exits(2)
        .tells("--secret LEDGER_TOKEN=");
    assert_eq!(desk.arguments().len(), 1);
}

#[test]
fn secrets_in_fields_options_and_stderr_are_replaced_but_page_tokens_are_not() {
    let desk = Desk::new();
    let server = "sh -c 'echo \"using password=hunter2hunter2\" >&2; exec fixture \"$@\"' sh --api-key plainwords";
    desk.run(&format!("call mirror password=letmein next_page_token=Zm9vYmFy9x8y7z --record tape.jsonl -- {server}"))
        .exits(0);
    let tape = desk.read("tape.jsonl");
    assert!(
        ["hunter2", "plainwords", "letmein"].iter().all(|secret| !tape.contains(secret))
            && tape.contains("Zm9vYmFy9x8y7z"),
        "{tape}"
    );
}

#[test]
fn secrets_are_found_in_the_shapes_that_people_give_them() {
    let desk = Desk::new();
    let server = desk.script("server", "printf '%s\\n' \"$SHOWN_X\" \"$PRIVATE_KEY\" \"$LINE\" >&2; exec fixture");
    for (given, secret) in [
        ("-e SHOWN_X=postgres://bob:s3c@db/x", "s3c"),
        ("-e SHOWN_X=postgres://bob:hun/ter@2Zq9@db/x", "2Zq9"),
        ("-e 'SHOWN_X=x8Rk2!mQ7v#Lp4'", "mQ7v"),
        ("-e SHOWN_X=https://hooks.example.test/T01/x8Rk2mQ7vLp4x8Rk2mQ7vLp4", "mQ7v"),
        ("-e 'PRIVATE_KEY=-----BEGIN-----\nMIIEvQ7Kx2Lp9Zr4\n-----END-----'", "Kx2Lp9"),
        ("-e 'LINE=sent Authorization: Basic dXNlcjpodW50ZXIy'", "dXNlcjpo"),
        ("password:=12345678", "12345678"),
        (r#"headers:='[{"name":"X-Api-Key","value":"plainwords"}]'"#, "plainwords"),
        (r#"blob='{"password":"pass\"ord99xyz"}'"#, "ord99xyz"),
    ] {
        desk.write("tape.jsonl", "");
        desk.run(&format!("call mirror {given} --record tape.jsonl -- {server}")).exits(0);
        assert!(!desk.read("tape.jsonl").contains(secret), "{given}");
    }
}

#[test]
fn two_passwords_in_one_recording_stay_two() {
    let desk = Desk::new();
    for password in ["right-one", "wrong-one"] {
        desk.run(&format!("call mirror password={password} token=USDC --record tape.jsonl -- fixture")).exits(0);
    }
    desk.run("replay tape.jsonl --secret password=aaaa --secret password.2=bbbb -- fixture journal=journal")
        .exits(0)
        .prints("2 secrets not compared");
    assert_eq!(desk.arguments(), ["aaaa", "bbbb"].map(|password| json!({ "password": password, "token": "USDC" })));
}

#[test]
fn the_dashboard_keeps_no_secret_and_copies_a_command_that_sends_the_same() {
    let desk = Desk::new();
    let mut screen = desk.screen("-e UPSTREAM=k7Qw2xV9mLr4 -- fixture journal=journal");
    screen.shows("mirror").keys("/region\rit's $(odd) k7Qw2xV9mLr4\r").shows("✓ ok").keys("<esc>Y").shows("Copied");
    let raw = String::from_utf8_lossy(&screen.shown.0.lock().unwrap().raw).into_owned();
    let copied: String =
        raw.split("\x1b]52;c;").nth(1).unwrap().chars().take_while(|letter| !letter.is_control()).collect();
    let line = String::from_utf8(BASE64_STANDARD.decode(copied).unwrap()).unwrap();
    screen.keys("q");
    screen.child.wait().unwrap();
    let kept = desk.files("own/state");
    assert!(
        kept.len() == 3
            && kept.iter().all(|(_, text)| !text.contains("k7Qw2xV9mLr4"))
            && !line.contains("k7Qw2xV9mLr4"),
        "{kept:?} {line}"
    );
    desk.shell("ls -l own/state/recordings").prints("-rw-------");
    desk.shell(&line.replace("{{secret:UPSTREAM}}", "k7Qw2xV9mLr4")).exits(0);
    assert_eq!(desk.arguments(), vec![json!({ "name": "it's $(odd) k7Qw2xV9mLr4" }); 2]);
}

#[test]
fn no_diagnostic_or_finding_quotes_a_secret_whole_or_cut() {
    let desk = Desk::new().with("API_KEY", "sk-live-9fA3kQ7zP2mX8vB1nC4dE6gH0jL5rT");
    for lead in [10, 100] {
        let server = desk.script("server", &format!("echo {} $API_KEY; exec fixture", "w ".repeat(lead / 2)));
        for command in ["tools", "check", "check --sarif"] {
            desk.run(&format!("{command} -- {server}")).never_says("9fA3");
        }
    }
    let server = desk.script("server", &format!("echo {}$API_KEY >&2; exec fixture", "w ".repeat(8182)));
    desk.run(&format!("tools --record tape.jsonl -- {server}")).exits(0);
    assert!(desk.read("tape.jsonl").contains("{{secret:API_KEY}}"));
}

#[test]
fn a_password_that_is_a_word_leaves_longer_names_alone() {
    let desk = Desk::new().with("POSTGRES_PASSWORD", "postgres");
    desk.run("call mirror name=postgres_users login=my_postgres --record tape.jsonl -- fixture").exits(0);
    assert!(desk.read("tape.jsonl").contains(r#""name":"postgres_users","login":"my_{{secret:POSTGRES_PASSWORD}}""#));
}

#[test]
fn secrets_in_a_servers_own_options_are_replaced() {
    let desk = Desk::new();
    for option in ["--header X-Goog-Key:", "--openai-key ", "--stripe-key=", "--pat ", "-e SLACK_XOXB="] {
        desk.write("tape.jsonl", "");
        desk.run(&format!("tools --record tape.jsonl -- fixture {option}x8Rk2mQ7vLp4")).exits(0);
        assert!(!desk.read("tape.jsonl").contains("mQ7v"), "{option}");
    }
    desk.run("tools --secret PIN=123 -- fixture").exits(2).tells("too short");
}

#[test]
fn secrets_are_still_replaced_after_many_others() {
    let desk = Desk::new();
    let server = desk.script("server", "seq 600 | sed 's/.*/password=Zx81kq&/' >&2; exec fixture");
    desk.run(&format!("tools --record tape.jsonl -- {server}")).exits(0);
    assert!(!desk.read("tape.jsonl").contains("Zx81kq"));
}
