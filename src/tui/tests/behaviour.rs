//! Keys in, and what the screen shows and the server receives.

use crossterm::event::KeyCode;
use serde_json::Value;

use super::harness::Harness;
use super::server::Build;
use crate::app::watch::Noticed;
use crate::tui::source::News;

impl Harness {
    fn save_as(&mut self, build: Build) -> &mut Self {
        self.build = build;
        self.app
            .take_news(News::Watched(Noticed::Saved("hotel.js".into())));
        self.settle();
        self
    }

    fn calls_received(&self) -> Vec<&Value> {
        self.received
            .iter()
            .filter(|message| message["method"] == "tools/call")
            .collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(
            self.screen().contains(text),
            "no {text:?} in\n{}",
            self.screen()
        );
        self
    }

    #[track_caller]
    fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(
            !self.screen().contains(text),
            "{text:?} in\n{}",
            self.screen()
        );
        self
    }
}

#[test]
fn a_mended_fault_leaves_check_the_server_page_and_the_status_line() {
    let restarts: [fn(&mut Harness); 2] = [
        |harness| {
            harness.save_as(Build::First).keys("1");
        },
        |harness| {
            harness.build = Build::First;
            harness.keys("R");
        },
    ];
    for restart in restarts {
        let mut harness = Harness::of(Build::Faulty).wide();
        harness.shows("stderr").keys("7").shows("stdout-noise");
        restart(&mut harness);
        harness
            .lacks("stderr")
            .keys("7")
            .lacks("stdout-noise")
            .keys("i")
            .lacks("starting up");
    }
}

#[test]
fn a_save_does_not_send_an_argument_that_the_tool_has_lost() {
    let mut harness = Harness::of(Build::First).wide();
    harness
        .keys("\r40\t2\r")
        .save_as(Build::Second)
        .shows("add was not run again: b: unknown argument");
    assert_eq!(harness.calls_received().len(), 1);
}

#[test]
fn an_enter_typed_before_a_question_is_drawn_does_not_answer_it() {
    let mut harness = Harness::of(Build::First);
    harness.keys("j\r").press(KeyCode::Enter);
    harness.exchange();
    harness.app.update();
    assert!(harness.app.has_unseen_question());
    harness.press(KeyCode::Enter);
    harness.settle();
    harness
        .shows("How long?")
        .lacks("Booked.")
        .keys("\r")
        .shows("Booked.");
}

#[test]
fn an_optional_date_says_so_and_marks_another_spelling() {
    let mut harness = Harness::of(Build::First);
    harness.keys("j\r").shows("unset  date | null");
    harness
        .keys("\t\t15/01/2027")
        .shows("! is not a date, such as 2027-01-15");
    harness.keys("^x2027-01-15").lacks("is not a date");
}

#[test]
fn an_old_change_gives_its_line_back() {
    let mut harness = Harness::of(Build::First);
    harness.keys("G\r\r\x1b").build = Build::Second;
    harness
        .keys("^r")
        .shows("tools changed")
        .keys("k")
        .lacks("tools changed")
        .shows("warming up");
}

#[test]
fn a_narrow_header_keeps_the_watched_path() {
    let mut harness = Harness::of(Build::First);
    harness.app.context_mut().source.live_mut().unwrap().watched = vec!["src/hotel".into()];
    harness.settle();
    harness.shows("watching src/hotel");
}

#[test]
fn a_row_goes_into_the_form_of_the_tool_that_takes_its_id() {
    let mut harness = Harness::of(Build::WithRows);
    harness.keys("/stays\r\r\tjjjjjo\r\r");
    let sent = &harness.received.last().unwrap()["params"];
    assert_eq!(
        (&sent["name"], &sent["arguments"]),
        (&"stay".into(), &serde_json::json!({ "stay_id": "S-2" }))
    );
}

#[test]
fn the_filter_finds_a_tool_by_its_argument_and_a_call_by_its_failure() {
    let mut harness = Harness::of(Build::First);
    let screen = harness.keys("/guests").screen();
    assert!(
        screen.contains("▸ book") && screen.contains("1 found"),
        "{screen}"
    );
    let screen = harness.keys("\x1bg\r1\r\x1b/fail\r\r\x1b4/error").screen();
    assert!(
        screen.contains("✗ fail") && screen.contains("1 found"),
        "{screen}"
    );
}

#[test]
fn a_replay_of_a_call_that_may_write_waits_for_a_yes() {
    let mut harness = Harness::of(Build::First);
    harness.keys("j\r\r\r\x1b\x1b4");
    let before = harness.received.len();
    assert!(harness.keys("X").screen().contains("These calls may write"));
    assert_eq!(harness.received.len(), before);
    assert_eq!(harness.keys("y").received[before]["params"]["name"], "book");
}
