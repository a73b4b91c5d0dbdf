//! The Tests tab: the project's tests, each with its state.

use std::sync::Arc;

use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::tab::{Badge, Tab};
use crate::app::suite::files::TestRef;
use crate::app::suite::run::{State, TestResult, may_write};
use crate::os::files;
use crate::render::rows::Row;
use crate::render::{Doc, Role, eval, suite, text};
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Location, TerminalRequest, TestEffect};
use crate::tui::offers::Offers;
use crate::tui::overlays::confirm::Confirm;
use crate::tui::panes::answer_text::UNFOLDED_LINES;
use crate::tui::panes::list::spread;
use crate::tui::panes::text::Write;
use crate::tui::testing::{Testing, Writes};
use crate::tui::widgets::list::{Filtered, Item, Order, Selection};

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Tests::default())
}

#[derive(Clone)]
enum Listed {
    Test(TestRef),
    Unreadable(String),
}

impl Listed {
    fn name(&self) -> &str {
        match self {
            Self::Test(test) => &test.test().name,
            Self::Unreadable(why) => why,
        }
    }

    fn test(&self) -> Option<&TestRef> {
        if let Self::Test(test) = self {
            Some(test)
        } else {
            None
        }
    }
}

impl Item for Listed {
    fn position_in(&self, items: &[Self]) -> Option<usize> {
        items.iter().position(|item| {
            item.name() == self.name()
                && item.test().map(|test| &test.suite.path)
                    == self.test().map(|test| &test.suite.path)
        })
    }
}

#[derive(Default)]
struct Tests {
    listed: Filtered<Listed, u64>,
}

fn changes(cx: &Context) -> u64 {
    cx.testing().map_or(0, |testing| testing.changes)
}

fn state(test: &TestRef, testing: &Testing) -> ((Role, &'static str), String) {
    match (testing.result(test), testing.score(test)) {
        _ if testing.is_waiting(test) => ((Role::Dim, "…"), String::new()),
        (Some(result), _) if result.state == State::HeldBack => {
            (suite::mark(result.state), "needs a yes".into())
        }
        (Some(result), _) => (suite::mark(result.state), text::duration(result.took)),
        (_, Some(scored)) => (scored.mark(), scored.passes()),
        _ => (
            (Role::Dim, "·"),
            if test.test().ask().is_some() {
                "ask"
            } else {
                ""
            }
            .into(),
        ),
    }
}

/// The test's own lines, up to where the next begins.
fn source(test: &TestRef) -> String {
    let next = test
        .suite
        .file
        .tests
        .get(test.index + 1)
        .map_or(usize::MAX, |next| next.line - 1);
    test.suite
        .text
        .lines()
        .take(next)
        .skip(test.test().line - 1)
        .collect::<Vec<_>>()
        .join("\n")
}

fn run(tests: Vec<TestRef>, testing: &Testing, cx: &Context) -> Effects {
    // A tool that the server lists only after some call is not in the dashboard's own listing.
    let stopped_at_write =
        |result: &Arc<TestResult>| result.state == State::HeldBack && result.last_request.is_some();
    let is_held = |test: &&TestRef| {
        may_write(test, cx.session()) || testing.result(test).is_some_and(stopped_at_write)
    };
    // A yes also covers the tests that a later save runs, so it is asked about them all.
    let held: Vec<&TestRef> = testing.tests.iter().filter(is_held).collect();
    if !tests.iter().any(|test| is_held(&test)) || testing.writes == Writes::Agreed {
        return vec![Effect::Test(TestEffect::Run(tests))];
    }
    let mut shown = Doc::of(
        Role::Plain,
        "These have a setup, or call a tool that may write. After a yes, such tests also run on each save.",
    );
    for file in held.chunk_by(|one, other| Arc::ptr_eq(&one.suite, &other.suite)) {
        let suite = &file[0].suite;
        shown.line(Role::Strong, files::near(&suite.path));
        if !suite.file.setup.is_empty() {
            let command =
                shlex::try_join(suite.file.setup.iter().map(String::as_str)).unwrap_or_default();
            shown
                .put(Role::Warn, "  runs ")
                .hang()
                .line(Role::Plain, text::inline(&command));
        }
        for test in file {
            shown.line(Role::Key, format!("  {}", text::inline(&test.test().name)));
        }
    }
    let question = Confirm::new(
        "Run tests that may write?",
        shown,
        vec![
            Effect::Test(TestEffect::AgreeToWrites),
            Effect::Test(TestEffect::Run(tests.clone())),
        ],
    );
    vec![Effect::Test(TestEffect::Run(tests)), Effect::open(question)]
}

/// The step that failed, or else the last one.
fn form_of(test: &TestRef, testing: &Testing) -> Option<Location> {
    let sent = testing
        .result(test)
        .and_then(|result| result.last_request.as_deref().cloned());
    let step = test.test().steps().last()?;
    Location::form_for(&sent.or_else(|| step.action.request(step.args.1.clone()))?)
}

impl Items for Tests {
    type Item = Listed;
    type Subject = String;
    type Version = u64;

    const LOWER: Lower = Lower::Nothing;

    fn title(&self) -> &'static str {
        "Tests"
    }

    fn layout(&self) -> Layout {
        Layout::WideList
    }

    fn badge(&self, cx: &Context) -> Option<Badge> {
        let testing = cx.testing()?;
        Some(Badge {
            count: testing.count(State::Failed) + testing.problems.len(),
            role: Role::Bad,
            importance: 6,
        })
    }

    fn refresh(&mut self, selection: &mut Selection, cx: &Context) {
        if self.listed.is_current(&changes(cx), selection) {
            return;
        }
        let mut items = Vec::new();
        if let Some(testing) = cx.testing() {
            items.extend(testing.problems.iter().cloned().map(Listed::Unreadable));
            items.extend(testing.tests.iter().cloned().map(Listed::Test));
        }
        self.listed
            .set(changes(cx), items, selection, Order::AsListed, |item| {
                item.name().to_owned()
            });
    }

    fn get(&self, index: usize) -> Option<Listed> {
        self.listed.get(index).cloned()
    }

    fn row(&self, item: &Listed, width: usize, cx: &Context) -> Row {
        let ((role, sign), note) = item
            .test()
            .zip(cx.testing())
            .map_or(((Role::Bad, "✗"), String::new()), |(test, testing)| {
                state(test, testing)
            });
        spread(
            vec![(role, format!("{sign} "))],
            (Role::Plain, item.name()),
            vec![(Role::Dim, format!(" {note}"))],
            width,
        )
    }

    fn detail(&self, item: &Listed, cx: &Context) -> Detail<String, u64> {
        let title = item.test().map_or("It cannot be read".into(), |test| {
            test.place(test.test().line)
        });
        Detail {
            subject: title.clone(),
            title,
            aside: String::new(),
            version: changes(cx),
            bytes: 0,
        }
    }

    fn write(&self, item: &Listed, _: Style, cx: &Context) -> Write {
        let found = item.test().zip(cx.testing());
        let result = found.and_then(|(test, testing)| testing.result(test).cloned());
        let scored = found.and_then(|(test, testing)| testing.score(test).cloned());
        let (item, accept) = (item.clone(), cx.keymap.key(Action::AcceptSnapshot).clone());
        Box::new(move |doc| {
            if let Some(result) = result {
                suite::failures(doc, &result, &accept, UNFOLDED_LINES);
            }
            if let Some(scored) = scored {
                eval::line(doc, &scored);
                eval::failures(doc, &scored.score);
            }
            match &item {
                Listed::Test(test) => doc.gap().line(Role::Dim, source(test).trim_end()),
                Listed::Unreadable(why) => doc.line(Role::Bad, why),
            };
        })
    }

    fn aside(&self, cx: &Context) -> String {
        let evaluation = cx.testing().and_then(|testing| testing.evaluation.as_ref());
        evaluation
            .map(|it| {
                format!(
                    "{} of {} runs, {}",
                    it.done(),
                    it.total(),
                    text::tokens(it.tokens())
                )
            })
            .unwrap_or_default()
    }

    fn foot(&self, cx: &Context) -> Option<String> {
        let touched = cx.testing()?.touched(cx.session()).len();
        (touched > 0).then(|| {
            format!(
                "{} runs {} whose tools changed",
                cx.keymap.key(Action::Evaluate),
                text::plural(touched, "test")
            )
        })
    }

    fn why_empty(&self, cx: &Context) -> String {
        match cx.testing().and_then(|testing| testing.folder.as_ref()) {
            Some(folder) => format!(
                "No tests in {} yet. Send a call, and {} keeps it as a test.",
                files::short(folder),
                cx.keymap.key(Action::Keep)
            ),
            None => "Tests need a running server.".into(),
        }
    }

    fn offer(&self, item: Option<&Listed>, cx: &Context, offers: &mut Offers) {
        let Some(testing) = cx.testing() else { return };
        if testing.is_running() {
            offers.add(&[Action::Stop]);
        }
        if testing.count(State::Failed) > 0 {
            offers.add(&[Action::RunFailed]);
        }
        if testing.tests.iter().any(|test| test.test().ask().is_some()) {
            offers.add(&[Action::Evaluate]);
        }
        let Some(test) = item.and_then(Listed::test) else {
            return;
        };
        offers.add(&[Action::RunTest, Action::RunAll, Action::EditFile]);
        if form_of(test, testing).is_some() {
            offers.add(&[Action::Edit]);
        }
        if testing
            .result(test)
            .is_some_and(|result| result.fails_only_snapshots())
        {
            offers.add(&[Action::AcceptSnapshot]);
        }
    }

    fn perform(&mut self, action: Action, item: Option<&Listed>, cx: &Context) -> Option<Effects> {
        let (testing, test) = (cx.testing()?, item.and_then(Listed::test));
        Some(match action {
            Action::RunTest if test?.test().ask().is_some() => {
                vec![Effect::Test(TestEffect::Evaluate(vec![test?.clone()]))]
            }
            Action::RunTest => run(vec![test?.clone()], testing, cx),
            Action::RunFailed => run(testing.in_state(State::Failed), testing, cx),
            Action::RunAll => run(testing.tests.clone(), testing, cx),
            Action::Evaluate => {
                let touched = testing.touched(cx.session());
                vec![Effect::Test(TestEffect::Evaluate(if touched.is_empty() {
                    testing.tests.clone()
                } else {
                    touched
                }))]
            }
            Action::Stop => vec![Effect::Test(TestEffect::Stop)],
            Action::AcceptSnapshot => vec![Effect::Test(TestEffect::Accept(
                testing.result(test?)?.clone(),
            ))],
            Action::Edit => vec![Effect::Show(form_of(test?, testing)?)],
            Action::EditFile => vec![Effect::Terminal(TerminalRequest::EditFile(
                test?.suite.path.clone(),
            ))],
            _ => return None,
        })
    }
}
