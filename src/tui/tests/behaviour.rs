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
