//! The Tests tab: the project's tests, each with its state.

mod state;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::state::Testing;
use super::browser::{Detail, Items, Layout, Lower, Style, browse};
use super::tab::{Badge, Tab};
use crate::app::locate::Target;
use crate::app::suite::files::{Suite, TestRef, tests_in};
use crate::app::work::test::{
    State, TestResult, by_file, may_write, runs_commands, scene, services,
};
use crate::audit::groups;
use crate::config::project;
use crate::os::files;
use crate::render::rows::Row;
use crate::render::text::{count, plural};
use crate::render::{Doc, Role, eval, findings, suite, text};
use crate::session::safety::Safety;
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Location, Message, TerminalRequest};
use crate::tui::offers::Offers;
use crate::tui::overlays::confirm::Confirm;
use crate::tui::overlays::picker::ask_for_trust;
use crate::tui::panes::answer_text::UNFOLDED_LINES;
use crate::tui::panes::list::spread;
use crate::tui::panes::text::Write;
use crate::tui::widgets::list::{Filtered, Item, Order, Selection};
use crate::tui::widgets::paint::spinner;

const SHOWN_FINDINGS: usize = 50;

pub(super) fn tab() -> Box<dyn Tab> {
    browse(Tests::default())
}

#[derive(Clone)]
enum Listed {
    /// Heads a file's tests, where there are several files.
    File(String, Arc<Suite>),
    Test(TestRef),
    Unreadable(String),
    /// What the review of the last run's traffic found.
    Findings,
}

impl Listed {
    fn name(&self) -> &str {
        match self {
            Self::Test(test) => &test.test().name,
            Self::File(name, _) | Self::Unreadable(name) => name,
            Self::Findings => "findings on the traffic",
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
    testing: Testing,
    /// By how often the files were read, and whether there are findings.
    listed: Filtered<Listed, (u64, bool)>,
    /// How many saves of the server's code have been seen. None until the files have been read.
    saves: Option<usize>,
    /// A save asks for a run, once the server is back.
    is_due: bool,
}

/// The test's own lines, up to where the next begins.
fn source(test: &TestRef) -> String {
    // The cases of one test share its line.
    let later = test.suite.file.tests[test.index..]
        .iter()
        .find(|next| next.line > test.test().line);
    let next = later.map_or(usize::MAX, |next| next.line - 1);
    test.suite
        .text
        .lines()
        .take(next)
        .skip(test.test().line - 1)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The question that must come before tests get the variables of an untrusted project file.
fn trust_for(tests: &[TestRef], cx: &Context) -> Option<Effect> {
    let entry = Target::of_project(&project::find().ok()?).ok()??;
    let has_variables = !entry.variables_set(&[]).is_ok_and(|set| set.is_empty());
    ask_for_trust(&entry, cx, Effect::Post(Message::RunTests(tests.to_vec())))
        .filter(|_| has_variables)
}

/// Each program that a file's tests would start, once.
fn commands_of(tests: &[TestRef], cx: &Context) -> BTreeSet<Vec<String>> {
    // The run reads the project file anew, so this does too.
    let (file, mut setup) = (&tests[0].suite.file.surroundings, cx.setup.clone());
    if let Ok(project) = project::find() {
        setup.take_project(&project);
    }
    let around = scene::commands(file, &setup)
        .into_iter()
        .flatten()
        .map(|command| command.words);
    let services = services::needed(file, &setup)
        .into_iter()
        .filter_map(|name| Some(setup.services.get(name)?.command.clone()));
    let steps = tests.iter().flat_map(|test| test.test().steps());
    let run = steps.filter_map(|step| {
        if let crate::suite::file::Action::Run(words) = &step.action {
            Some(words.clone())
        } else {
            None
        }
    });
    around.chain(services).chain(run).collect()
}

fn complaint(outcome: anyhow::Result<()>) -> Effects {
    outcome.err().map(Effect::complain).into_iter().collect()
}

impl Tests {
    fn state(&self, test: &TestRef) -> ((Role, &'static str), String) {
        match (self.testing.result(test), self.testing.score(test)) {
            _ if self.testing.is_waiting(test) => ((Role::Dim, "…"), String::new()),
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

    fn run(&mut self, tests: Vec<TestRef>, cx: &Context) -> Effects {
        match trust_for(&tests, cx) {
            Some(question) => vec![question],
            None => complaint(self.testing.run(tests, cx)),
        }
    }

    /// Runs what only reads at once, and asks about the rest.
    fn run_and_ask(&mut self, tests: Vec<TestRef>, cx: &Context) -> Effects {
        // A tool that the server lists only after some call is not in the dashboard's own listing.
        let stopped_at_write = |result: &Arc<TestResult>| {
            result.state == State::HeldBack && result.last_request.is_some()
        };
        let safety = Safety::of(cx.session());
        let is_held = |test: &&TestRef| {
            runs_commands(&test.suite.file.surroundings, &cx.setup)
                || may_write(test.test(), &safety)
                || self.testing.result(test).is_some_and(stopped_at_write)
        };
        if self.testing.may_write
            || !tests.iter().any(|test| is_held(&test))
            || trust_for(&tests, cx).is_some()
        {
            return self.run(tests, cx);
        }
        // A yes also covers the tests that a later save runs, so it is asked about them all.
        let held: Vec<TestRef> = self.testing.tests.iter().filter(is_held).cloned().collect();
        let mut shown = Doc::of(
            Role::Plain,
            "These run a command, set variables, or call a tool that may write. After a yes, such tests also run on each save.",
        );
        for file in by_file(&held) {
            let suite = &file[0].suite;
            shown.line(Role::Strong, files::near(&suite.path));
            for command in commands_of(file, cx) {
                let command =
                    shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
                shown
                    .put(Role::Warn, "  runs ")
                    .hang()
                    .line(Role::Plain, text::inline(&command));
            }
            let own = &suite.file.surroundings;
            for (name, value) in own.env.iter().chain(&own.headers) {
                shown.put(Role::Warn, "  sets ").hang().line(
                    Role::Plain,
                    text::inline(&format!("{name} = {}", cx.setup.secrets.pair(name, value))),
                );
            }
            for test in file {
                shown.line(Role::Key, format!("  {}", text::inline(&test.test().name)));
            }
        }
        let if_agreed =
            [Message::AgreeToWrites, Message::RunTests(tests.clone())].map(Effect::Post);
        let mut effects = self.run(tests, cx);
        effects.push(Effect::open(Confirm::new(
            "Run tests that may write?",
            shown,
            if_agreed.into(),
        )));
        effects
    }

    /// The step that failed, or else the last one.
    fn form_of(&self, test: &TestRef) -> Option<Location> {
        let sent = self
            .testing
            .result(test)
            .and_then(|result| result.last_request.as_deref().cloned());
        let step = test.test().steps().last()?;
        Location::form_for(&sent.or_else(|| step.action.request(step.args.1.clone()))?)
    }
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
        let testing = &self.testing;
        let count = testing.count(State::Failed)
            + testing.problems.len()
            + usize::from(!testing.findings.is_empty());
        cx.source.is_live().then_some(Badge {
            count,
            role: Role::Bad,
            importance: 6,
        })
    }

    fn headline(&self, cx: &Context) -> Row {
        let testing = &self.testing;
        let counted = [State::Passed, State::Failed, State::HeldBack]
            .map(|state| (suite::mark(state), testing.count(state)));
        let mut row: Row = counted
            .into_iter()
            .filter(|(_, number)| *number > 0)
            .map(|((role, sign), number)| (role, format!(" {sign} {}", count(number))))
            .collect();
        for (number, noun) in [
            (testing.problems.len(), "file"),
            (testing.findings.len(), "finding"),
        ] {
            row.extend((number > 0).then(|| (Role::Bad, format!(" ✗ {}", plural(number, noun)))));
        }
        if self.is_working() {
            row.push((Role::Dim, format!(" {}", spinner(cx.source.now()))));
        }
        if !row.is_empty() {
            row.insert(0, (Role::Dim, "  tests".into()));
        }
        row
    }

    fn react(&mut self, cx: &Context) -> Effects {
        let Some(live) = cx.source.live() else {
            return Effects::new();
        };
        match self.saves.replace(live.saves) {
            None => self.testing.reload(cx),
            Some(saves) if saves != live.saves => {
                self.testing.stop();
                self.is_due = true;
            }
            Some(_) => {}
        }
        self.is_due |= self.testing.take_saves(cx) && live.watcher.is_some();
        self.is_due &= !self.testing.tests.is_empty();
        let mut effects: Effects = self
            .testing
            .take_results()
            .err()
            .map(Effect::complain)
            .into_iter()
            .collect();
        if self.is_due && live.is_settled() {
            self.is_due = false;
            effects.extend(self.run(self.testing.tests.clone(), cx));
        }
        effects
    }

    fn receive(&mut self, message: &Message, cx: &Context) -> Effects {
        match message {
            Message::RunTests(tests) if self.testing.may_write => {
                return self.run(tests.clone(), cx);
            }
            Message::RunTests(tests) => return self.run_and_ask(tests.clone(), cx),
            Message::AgreeToWrites => self.testing.may_write = true,
            Message::TestsWereAdded => self.testing.reload(cx),
            _ => {}
        }
        Effects::new()
    }

    fn is_working(&self) -> bool {
        self.is_due || self.testing.is_running()
    }

    fn refresh(&mut self, selection: &mut Selection, _: &Context) {
        let testing = &self.testing;
        let version = (testing.readings, !testing.findings.is_empty());
        if self.listed.is_current(&version, selection) {
            return;
        }
        let problems = testing.problems.iter().cloned().map(Listed::Unreadable);
        let (has_heads, was_empty) = (
            by_file(&testing.tests).nth(1).is_some(),
            self.listed.is_empty(),
        );
        let tests = by_file(&testing.tests).flat_map(|file| {
            let head = has_heads
                .then(|| Listed::File(files::near(&file[0].suite.path), file[0].suite.clone()));
            head.into_iter()
                .chain(file.iter().cloned().map(Listed::Test))
        });
        let items = problems
            .chain(version.1.then_some(Listed::Findings))
            .chain(tests)
            .collect();
        self.listed
            .set(version, items, selection, Order::AsListed, |item| {
                item.name().to_owned()
            });
        if was_empty && matches!(self.listed.first(), Some(Listed::File(..))) {
            selection.select(1);
        }
    }

    fn get(&self, index: usize) -> Option<Listed> {
        self.listed.get(index).cloned()
    }

    fn row(&self, item: &Listed, width: usize, _: &Context) -> Row {
        if let Listed::File(name, _) = item {
            return vec![(Role::Key, text::cut_middle(name, width))];
        }
        let ((role, sign), note) = item
            .test()
            .map_or(((Role::Bad, "✗"), String::new()), |test| self.state(test));
        spread(
            vec![(role, format!("{sign} "))],
            (Role::Plain, item.name()),
            vec![(Role::Dim, format!(" {note}"))],
            width,
        )
    }

    fn detail(&self, item: &Listed, _: &Context) -> Detail<String, u64> {
        let title = match item {
            Listed::Test(test) => test.place(test.test().line),
            Listed::File(name, _) => name.clone(),
            Listed::Unreadable(_) => "It cannot be read".into(),
            Listed::Findings => "These fail the run".into(),
        };
        Detail {
            // The cases of a test share its line.
            subject: item.test().map_or(title.clone(), |test| {
                format!("{title} {}", test.test().name)
            }),
            title,
            aside: String::new(),
            version: self.testing.changes,
            bytes: 0,
        }
    }

    fn write(&self, item: &Listed, _: Style, cx: &Context) -> Write {
        let result = item
            .test()
            .and_then(|test| self.testing.result(test).cloned());
        let scored = item
            .test()
            .and_then(|test| self.testing.score(test).cloned());
        let (item, found, accept) = (
            item.clone(),
            self.testing.findings.clone(),
            cx.keymap.key(Action::AcceptSnapshot).clone(),
        );
        Box::new(move |doc| {
            if let Some(result) = result {
                suite::failures(doc, &result, &accept, UNFOLDED_LINES);
            }
            if let Some(scored) = scored {
                eval::line(doc, &scored);
                eval::failures(doc, &scored.score);
            }
            match &item {
                Listed::File(_, suite) => {
                    _ = doc.line(
                        Role::Dim,
                        suite.text[..suite.text.floor_char_boundary(16 << 10)].trim_end(),
                    );
                }
                Listed::Test(test) => {
                    for (name, value) in &test.test().given {
                        doc.line(Role::Plain, format!("{name} = {value}"));
                    }
                    doc.gap().line(Role::Dim, source(test).trim_end());
                }
                Listed::Unreadable(why) => _ = doc.line(Role::Bad, why),
                Listed::Findings => {
                    groups(&found).for_each(|group| findings::group(doc, group, SHOWN_FINDINGS));
                }
            }
        })
    }

    fn aside(&self, _: &Context) -> String {
        let progress = self.testing.progress();
        progress
            .map(|it| {
                format!(
                    "{} of {} runs, {}",
                    it.done,
                    it.total,
                    text::tokens(it.tokens)
                )
            })
            .unwrap_or_default()
    }

    fn foot(&self, cx: &Context) -> Option<String> {
        let touched = self.testing.touched(cx.session()).len();
        (touched > 0).then(|| {
            format!(
                "{} runs {} whose tools changed",
                cx.keymap.key(Action::Evaluate),
                plural(touched, "test")
            )
        })
    }

    fn why_empty(&self, cx: &Context) -> String {
        match cx
            .setup
            .tests_folder
            .as_ref()
            .filter(|_| cx.source.is_live())
        {
            Some(folder) => format!(
                "No tests in {} yet. Send a call, and {} keeps it as a test.",
                files::short(folder),
                cx.keymap.key(Action::Keep)
            ),
            None => "Tests need a running server.".into(),
        }
    }

    fn offer(&self, item: Option<&Listed>, _: &Context, offers: &mut Offers) {
        let testing = &self.testing;
        if testing.is_running() {
            offers.add(&[Action::Stop]);
        }
        if testing.count(State::Failed) > 0 {
            offers.add(&[Action::RunFailed]);
        }
        if testing.tests.iter().any(|test| test.test().ask().is_some()) {
            offers.add(&[Action::Evaluate]);
        }
        if let Some(Listed::File(..)) = item {
            offers.add(&[Action::RunTest]);
        }
        let Some(test) = item.and_then(Listed::test) else {
            return offers.add(if testing.tests.is_empty() {
                &[]
            } else {
                &[Action::RunAll]
            });
        };
        offers.add(&[Action::RunTest, Action::RunAll, Action::EditFile]);
        if self.form_of(test).is_some() {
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
        if let (Action::RunTest, Some(Listed::File(_, suite))) = (action, item) {
            return Some(self.run_and_ask(tests_in([suite]), cx));
        }
        let test = item.and_then(Listed::test);
        Some(match action {
            Action::RunTest if test?.test().ask().is_some() => {
                complaint(self.testing.evaluate(&[test?.clone()], cx))
            }
            Action::RunTest => self.run_and_ask(vec![test?.clone()], cx),
            Action::RunFailed => self.run_and_ask(self.testing.in_state(State::Failed), cx),
            Action::RunAll => self.run_and_ask(self.testing.tests.clone(), cx),
            Action::Evaluate => {
                let touched =
                    Some(self.testing.touched(cx.session())).filter(|touched| !touched.is_empty());
                let tests = touched.unwrap_or_else(|| self.testing.tests.clone());
                complaint(self.testing.evaluate(&tests, cx))
            }
            Action::Stop => {
                self.testing.stop();
                Effects::new()
            }
            Action::AcceptSnapshot => {
                self.testing.accept(test?);
                Effects::new()
            }
            Action::Edit => vec![Effect::Show(self.form_of(test?)?)],
            Action::EditFile => vec![Effect::Terminal(TerminalRequest::EditFile(
                test?.suite.path.clone(),
                test?.test().line,
            ))],
            _ => return None,
        })
    }
}
