//! A snapshot of each tab, form, overlay and state. `INSTA_UPDATE=always cargo test --lib screens` rewrites them.

use insta::assert_snapshot;

use super::harness::Harness;
use super::server::Build;
use crate::event::{Cause, Failure};
use crate::transport::Incoming;
use crate::tui::effect::Effect;
use crate::tui::overlays::picker::{Picker, demos};

const CALLS: &str = "\r40\t2\r\x1b/fail\r\r\x1b";

fn assert_screens(start: fn() -> Harness, screens: &[(&str, &str)]) {
    for (name, keys) in screens {
        let screen = start().keys(keys).screen();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            assert_snapshot!(*name, screen);
        });
    }
}

#[test]
fn tabs() {
    let after_calls = || {
        let mut harness = Harness::of(Build::First);
        harness.keys(CALLS);
        harness
    };
    assert_screens(
        || Harness::of(Build::First),
        &[
            ("tools", ""),
            ("tools_filtered", "/bo"),
            ("tools_sorted", "o"),
            ("tools_raw", "d\t"),
        ],
    );
    assert_screens(
        || Harness::of(Build::First),
        &[
            ("resources", "2"),
            ("resources_read", "2\r"),
            ("prompts", "3"),
        ],
    );
    assert_screens(
        after_calls,
        &[
            ("calls", "4"),
            ("calls_for_the_model", "4g\rv"),
            ("wire", "5"),
            ("wire_filtered", "5/add\r"),
            ("cost", "6"),
            ("cost_unticked", "6G "),
            ("check", "7"),
        ],
    );
}

#[test]
fn results() {
    let on_result = || {
        let mut harness = Harness::of(Build::WithRows);
        harness.keys("/stays\r\r\t");
        harness
    };
    assert_screens(
        on_result,
        &[
            ("result_rows", "jjjj "),
            ("result_folded", "z"),
            ("result_zoomed", "+"),
            ("result_table", "#jlll"),
            ("result_jq", "|.stays[] | select(.nights > 5) | .id"),
            ("result_jq_mistake", "|.stays | lenght"),
            ("result_fields", "%"),
            ("result_open_with", "#jo"),
            ("result_markdown", "#jo\r\r"),
            ("result_second_page", ">"),
            ("keys_searched", "?/jq\r"),
            ("cost_filtered", "6/stay"),
        ],
    );
}

#[test]
fn marked_calls() {
    let marked = || {
        let mut harness = Harness::of(Build::First);
        harness.keys("\r40\t2\r0\r\x1b4 k ");
        harness
    };
    assert_screens(
        marked,
        &[
            ("calls_compared", "="),
            ("calls_replayed", "X"),
            ("timeout", ":timeout\r"),
        ],
    );
}

#[test]
fn forms() {
    assert_screens(
        || Harness::of(Build::First),
        &[
            ("form", "j\r"),
            ("form_nested", "j\rOslo\td\t\t Ada"),
            ("form_refused", "\r\tx\r"),
            ("form_as_json", "\r40^e"),
            ("form_of_a_template", "2j\r12\r"),
            ("form_of_a_prompt", "3\rAda\r"),
            ("result", "\r40\t2\r"),
            ("result_searched", "\r40\t2\r\t/sum"),
            ("result_of_an_error", "jj\r\r"),
            ("running", "G\r\r"),
            ("question", "j\r\r"),
            ("question_answered", "j\r\r3\r"),
            ("question_left", "j\r\r3\x1b\x1b5"),
            ("question_resumed", "j\r\r3\x1b\x1b5a"),
        ],
    );
}

#[test]
fn overlays() {
    assert_screens(
        || Harness::of(Build::First),
        &[
            ("help", "?"),
            ("palette", ":re"),
            ("server_info", "i"),
            ("window", "w1m"),
            ("log_level", "L"),
            ("confirm_probe", "P"),
            ("suggestions", "j\r^t"),
            ("earlier_arguments", "\r40\r^p"),
            ("save_result", "\r40\r\x1bS"),
            ("save_recording", "s"),
        ],
    );
    let asked_to_log_in = || {
        let mut harness = Harness::of(Build::Silent);
        harness.deliver(Incoming::Login(Some(
            "https://login.example/authorize".into(),
        )));
        harness
    };
    assert_screens(asked_to_log_in, &[("login", "")]);
    let picking = || {
        let mut harness = Harness::without_server();
        harness.app.apply([Effect::open(Picker::of(None, demos))]);
        harness.settle();
        harness
    };
    assert_screens(picking, &[("picker", "")]);
}

#[test]
fn empty_loading_and_failing_states() {
    assert_screens(Harness::without_server, &[("no_server", "")]);
    assert_screens(
        || Harness::of(Build::Silent),
        &[("connecting", ""), ("connecting_cost", "6")],
    );
    assert_screens(
        || Harness::of(Build::Empty),
        &[
            ("no_tools", ""),
            ("no_resources", "2"),
            ("no_calls", "4"),
            ("no_findings", "7"),
            ("no_match", "5/zzz\r"),
        ],
    );
    assert_screens(
        || Harness::of(Build::Faulty),
        &[("faults", "G"), ("faults_in_check", "7")],
    );
    let exited = || {
        let mut harness = Harness::of(Build::First);
        harness.deliver(Incoming::Stderr {
            line: "KeyError: 'ROOMS'".into(),
            is_whole: true,
        });
        harness.deliver(Incoming::Closed(Failure::new(
            Cause::Exited,
            "the server exited with status 1",
        )));
        harness
    };
    assert_screens(exited, &[("exited", ""), ("exited_in_wire", "5")]);
    let changed = || {
        let mut harness = Harness::of(Build::First);
        harness.build = Build::Second;
        harness
    };
    assert_screens(changed, &[("tools_changed", "R")]);
}

#[test]
fn recordings() {
    let recording = || Harness::of_recording("tests/samples/recording-v1.jsonl");
    assert_screens(
        recording,
        &[("recording", "4"), ("recording_in_the_past", "4gt")],
    );
}

#[test]
fn a_wide_terminal() {
    let wide = || {
        let mut harness = Harness::of(Build::First).wide();
        harness.keys(CALLS);
        harness
    };
    assert_screens(
        wide,
        &[
            ("wide_form", "g\r"),
            ("wide_question", "gj\r\r"),
            ("wide_wire", "5"),
            ("wide_cost", "6"),
            ("wide_check", "7"),
        ],
    );
}
