//! The dashboard: keys in, screen out.

use serde_json::json;

use super::harness::Sandbox;
use super::screen::Screen;

impl Screen {
    #[track_caller]
    pub(crate) fn lacks(&self, text: &str) -> &Self {
        self.until(&format!("the end of {text:?}"), |shown| {
            !shown.parser.screen().contents().contains(text)
        })
    }

    /// Waits for the program to leave the terminal as it found it.
    #[track_caller]
    fn leaves_with(&mut self, code: u32) {
        assert_eq!(self.child.wait().unwrap().exit_code(), code);
        self.until("the usual screen", |shown| {
            let screen = shown.parser.screen();
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && !screen.bracketed_paste()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        });
    }

    fn resize(&self, cols: u16, rows: u16) -> &Self {
        self.shown
            .0
            .lock()
            .unwrap()
            .parser
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master
            .resize(portable_pty::PtySize {
                rows,
                cols,
                ..Default::default()
            })
            .unwrap();
        self
    }
}

#[test]
fn the_shortest_path_sends_and_the_draft_stays() {
    for (columns, rows) in [(80, 24), (160, 45)] {
        let sandbox = Sandbox::new();
        let mut screen = sandbox.screen_of(columns, rows, "-- fixture journal=journal");
        screen
            .shows("fixture 1.0.0")
            .shows("tokens")
            .keys("/sum\r4000\t242\r")
            .shows("✓ ok")
            .shows("4242");
        screen.keys("\r<esc><esc><esc>/sum\r\r");
        sandbox.until_received("tools/call", 3);
        screen.keys("<esc>q");
        screen.leaves_with(0);
        assert_eq!(sandbox.arguments(), vec![json!({ "a": 4000, "b": 242 }); 3]);
        sandbox
            .screen("-- fixture journal=journal")
            .shows("sum")
            .keys("\r")
            .shows("sends {\"a\":4000,\"b\":242}")
            .keys("2\t<right>3")
            .shows("{\"a\":2,\"b\":2423}");
    }
}

#[test]
fn a_signal_restores_the_terminal() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.screen("-- fixture");
    screen.shows("sum");
    sandbox
        .shell(&format!("kill {}", screen.child.process_id().unwrap()))
        .exits(0);
    screen.leaves_with(143);
}

#[test]
fn ctrl_z_and_sigtstp_give_the_shell_its_terminal_until_fg() {
    let sandbox = Sandbox::new();
    let job = "set -m; mcploupe -- fixture; for round in 1 2; do echo stopped $round; jobs -p > pid; read go; fg; done";
    let screen = sandbox.screen_of_shell(job);
    let is_restored = |shown: &super::screen::Shown| !shown.parser.screen().alternate_screen();
    screen
        .shows("● connected")
        .keys("<c-z>")
        .shows("stopped 1")
        .until("the usual screen", is_restored);
    screen.keys("\r").shows("● connected");
    sandbox.shell("kill -TSTP $(cat pid)").exits(0);
    screen
        .shows("stopped 2")
        .until("the usual screen", is_restored);
    screen
        .keys("\r")
        .shows("● connected")
        .keys("4")
        .shows("No calls yet");
}

#[test]
fn a_crash_keeps_each_exception_in_view_and_r_restarts() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("die")
        .keys("/die\r\r")
        .shows("✗ no answer")
        .shows("KeyError: 'first cause'")
        .shows("RuntimeError: gave up");
    screen.keys("R").shows("● connected");
}

#[test]
fn a_server_that_will_not_start_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("edition", "broken");
    let screen = sandbox.screen("-- fixture edition=edition");
    screen
        .shows("status 7")
        .shows("LEDGER_PATH")
        .shows("R tries again");
    sandbox.write("edition", "");
    screen.keys("R").shows("mirror");
}

#[test]
fn a_suggested_call_in_an_error_leads_to_a_filled_form() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen_of(120, 40, "demo");
    screen
        .shows("triage_ticket")
        .keys("/triage\rT-1042\th\tbiling\r")
        .shows("✗ tool error")
        .shows("valid teams: billing")
        .shows("team lookup missed");
    screen
        .keys("\t\t\r")
        .shows("\"team\":\"billing\"} ━")
        .keys("\r")
        .shows("✓ ok");
}

#[test]
fn an_id_seen_in_a_result_is_suggested() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen_of(120, 40, "demo");
    screen.shows("find_tickets").keys("\r\r").shows("page 1");
    screen.keys("<esc>/get_t\r").shows("seen in results: T-");
    screen.keys("<c-t>\r").shows("sends {\"ticket_id\":\"T-");
}

#[test]
fn a_link_in_a_result_is_read() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen_of(120, 40, "demo");
    screen
        .shows("get_ticket")
        .keys("/get_t\rT-1042\r")
        .shows("→ tickets://");
    screen.keys("\t\r").shows("Thanks for the report");
}

#[test]
fn one_key_fetches_the_next_page() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen_of(120, 40, "demo");
    screen
        .shows("find_tickets")
        .keys("\r\r")
        .shows("page 1, more")
        .keys("<c-g>")
        .shows("page 2 (cursor")
        .shows("T-1006");
}

#[test]
fn a_result_has_three_views_and_can_be_searched_and_folded() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("demo");
    screen
        .shows("find_tickets")
        .keys("\r\r")
        .shows("page 1")
        .keys("\t\t\t\t\t")
        .shows("\"total\": 400");
    screen
        .keys("z")
        .shows("\"tickets\": [ 5 items ]")
        .keys("/t-1005\r")
        .shows("1 found")
        .shows("\"ticket_id\": \"T-1005\"");
    screen
        .keys("v")
        .shows("[model]")
        .shows("{\"total\":400,")
        .keys("v")
        .shows("[raw]")
        .shows("\"resultType\"");
}

#[test]
fn wire_pairs_filters_and_shows_bytes() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture fault=bom");
    screen
        .shows("byte order mark")
        .keys("5/tools/list\r")
        .shows("→ tools/list")
        .shows("← ✓ tools/list")
        .lacks("prompts/list");
    screen
        .keys("d")
        .shows("\\xef\\xbb\\xbf{")
        .keys("i")
        .shows("Use with care.")
        .shows("write UTF-8 without a BOM");
}

#[test]
fn the_cost_tab_says_what_to_cut_and_prices_a_smaller_profile() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("demo --mirror");
    screen
        .shows("list_tickets")
        .keys("6")
        .shows("Safe to cut")
        .shows("unused $defs in 34 tools")
        .keys("/list_tags\r")
        .shows("unused $defs Links");
    screen
        .keys(" <esc>g")
        .shows("Without 1 tool")
        .keys("mm")
        .shows("tokens for gpt")
        .keys("H")
        .shows("at start");
}

#[test]
fn probes_add_findings_to_check() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("demo --mirror");
    screen
        .shows("list_tickets")
        .keys("7")
        .shows("unused-defs")
        .keys("P\r")
        .shows("failure-as-success");
}

#[test]
fn an_image_shows_and_can_be_saved() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("picture")
        .keys("/picture\r\r")
        .shows("image/png");
    screen.until("colours of its own", |shown| {
        String::from_utf8_lossy(&shown.raw).contains("8;2;")
    });
    screen.keys("S<down>\r\r").shows("Saved result.png");
    assert!(
        std::fs::read(sandbox.path("result.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
}

#[test]
fn escapes_never_reach_the_terminal_and_no_color_is_honoured() {
    let sandbox = Sandbox::new().with("NO_COLOR", "1");
    let screen = sandbox.screen("--theme dark -- fixture fault=escapes");
    screen
        .shows("\\x1b]0;taken")
        .keys("/mirror\r\r")
        .shows("✗ tool error")
        .keys("\tv")
        .shows("[model]")
        .keys("5")
        .shows("stderr");
    let raw = String::from_utf8_lossy(&screen.shown.0.lock().unwrap().raw).into_owned();
    assert!(
        ["\x1b]0;", "\x07", "\u{202e}", "\x1b[31m", "8;5;"]
            .iter()
            .all(|bytes| !raw.contains(bytes))
    );
}

#[test]
fn wide_text_and_resizing_keep_the_borders_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("catalog", json!([{ "name": "検索する道具の名前はとても長いのです", "description": "絵文字🎉と全角の説明。".repeat(20), "inputSchema": {} }]).to_string());
    let screen = sandbox.screen("-- fixture catalog=catalog");
    screen.shows("検索").resize(30, 8).shows("too small");
    for (columns, rows) in [(81, 25), (133, 30)] {
        screen
            .resize(columns, rows)
            .until("a whole border", |shown| {
                (3..rows - 3).all(|row| {
                    shown
                        .parser
                        .screen()
                        .cell(row, columns - 1)
                        .is_some_and(|cell| cell.contents() == "│")
                })
            });
    }
}

#[test]
fn the_mouse_selects_and_the_palette_acts() {
    let sandbox = Sandbox::new();
    let screen = sandbox.screen("-- fixture");
    screen
        .shows("mirror")
        .shows("Res. 2 3:Pro. 1")
        .keys("\x1b[<0;5;7M")
        .shows("Does mirror")
        .keys("\x1b[<65;5;7M")
        .shows("Does environment");
    screen
        .keys("\x1b[<0;20;2M")
        .shows("fixture://notes")
        .keys(":prompts\r")
        .shows("toast")
        .keys("?")
        .shows("Move down");
}

#[test]
fn settings_drafts_and_recent_servers_of_version_1_still_open() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "own/config/settings.toml",
        include_str!("../samples/settings-v1.toml"),
    );
    sandbox.write(
        "own/state/recent.json",
        include_str!("../samples/recent-v1.json"),
    );
    sandbox.write(
        &format!(
            "own/state/drafts/{}",
            mcploupe::os::files::name_for("fixture")
        ),
        include_str!("../samples/drafts-v1.json"),
    );
    let mut screen = sandbox.screen_of(120, 30, "");
    screen
        .shows("recent")
        .keys("\r")
        .shows("of 100k")
        .shows("gpt in VS Code")
        .keys("qfsum\r")
        .shows("{\"a\":40,\"b\":2}");
    screen
        .keys("<c-p>\r\r")
        .shows("15")
        .keys("<esc>fenvironment\r\r")
        .shows("stored")
        .keys("<esc>Q");
    screen.leaves_with(0);
}

#[test]
fn a_saved_recording_opens_at_its_end_and_goes_back_in_time() {
    let sandbox = Sandbox::new();
    sandbox
        .screen("--no-record -- fixture")
        .shows("sum")
        .keys("\r40\t2\r")
        .shows("✓ ok")
        .keys("<esc>sbug.jsonl\r")
        .shows("Saved bug.jsonl");
    assert!(sandbox.files("own/state/recordings").is_empty());
    let screen = sandbox.screen("open bug.jsonl");
    screen
        .shows("■ recorded")
        .keys("4")
        .shows("42")
        .keys(",")
        .shows("running")
        .keys("<<<<<<<<<<")
        .shows("1/")
        .lacks("Tools 18");
    screen.keys("p").shows("42");
    sandbox
        .run("call sum a=600 b=66 --record bug.jsonl -- fixture")
        .exits(0);
    screen
        .shows("666")
        .keys("e")
        .shows("as recorded")
        .keys("\r")
        .shows("Start what the recording names?")
        .keys("y")
        .shows("sends {\"a\":600,\"b\":66}");
}

#[test]
#[cfg(target_os = "linux")]
fn it_leaves_when_its_terminal_closes_without_a_hang_up() {
    use std::io::Read;
    let sandbox = Sandbox::new();
    let terminal = portable_pty::native_pty_system()
        .openpty(portable_pty::PtySize::default())
        .unwrap();
    let device = terminal.master.tty_name().unwrap().display().to_string();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut output, mut buffer, mut seen) = (
                terminal.master.try_clone_reader().unwrap(),
                [0; 4096],
                String::new(),
            );
            while !seen.contains("region") {
                let count = output.read(&mut buffer).unwrap();
                seen += &String::from_utf8_lossy(&buffer[..count]);
            }
            drop(terminal);
        });
        // In a session of its own it gets no signal from the terminal.
        sandbox
            .shell(&format!(
                "setsid -w mcploupe -- fixture <{device} >{device} 2>&1"
            ))
            .exits(129);
    });
}
