//! Applies the effects on tests, and keeps the tests and the chat going.

use anyhow::{Context as _, Result};

use super::App;
use crate::app::locate::Target;
use crate::app::suite::files::TestRef;
use crate::app::suite::files::write_snapshot;
use crate::app::suite::keep;
use crate::config::project;
use crate::os::files;
use crate::render::{Doc, Role, chat};
use crate::tui::actions::Action;
use crate::tui::chatting::{Concern, ModelEffect};
use crate::tui::effect::{Effect, Effects, TestEffect};
use crate::tui::overlays::confirm::Confirm;
use crate::tui::overlays::picker;
use crate::tui::testing::Writes;

fn effect_of(concern: Concern) -> Effect {
    match concern {
        Concern::Failed(failure) => Effect::complain(failure),
        Concern::MayWrite(call) => {
            let mut shown = Doc::of(
                Role::Plain,
                "The model wants to call a tool that may write.",
            );
            chat::call(&mut shown, &call);
            Effect::open(Confirm::new(
                "Send this call?",
                shown,
                vec![Effect::Model(ModelEffect::SendCall)],
            ))
        }
    }
}

impl App {
    /// The question that must come before tests get the variables of an untrusted project file.
    fn trust_for(&self, tests: &[TestRef]) -> Option<Effect> {
        let entry = Target::of_project(&project::find().ok()?).ok()??;
        let has_variables = !entry.variables_set(&[]).is_ok_and(|set| set.is_empty());
        picker::ask_for_trust(
            &entry,
            &self.cx,
            Effect::Test(TestEffect::Run(tests.to_vec())),
        )
        .filter(|_| has_variables)
    }

    pub(super) fn apply_to_tests(&mut self, effect: TestEffect) -> Result<()> {
        if let TestEffect::Run(tests) = &effect
            && let Some(question) = self.trust_for(tests)
        {
            self.apply([question]);
            return Ok(());
        }
        let live = self
            .cx
            .source
            .live_mut()
            .context("there is no running server")?;
        let (testing, setup) = (&mut live.testing, &self.cx.setup);
        let folder = testing
            .folder
            .clone()
            .context("there is no folder for tests")?;
        let mut kept_in = None;
        match effect {
            TestEffect::Run(tests) => testing.run(tests, &live.connection, setup)?,
            TestEffect::Evaluate(tests) => testing.evaluate(&tests, &live.connection, setup)?,
            TestEffect::Stop => testing.stop(),
            TestEffect::AgreeToWrites => testing.writes = Writes::Agreed,
            TestEffect::Accept(result) => {
                for (path, snapshot) in result
                    .failures
                    .iter()
                    .filter_map(|failure| failure.snapshot.as_ref())
                {
                    write_snapshot(path, snapshot)
                        .with_context(|| format!("cannot write {}", files::short(path)))?;
                }
                testing.accepted(&result);
            }
            TestEffect::Keep(file, kept) => {
                keep::keep(
                    &folder.join(&file),
                    &[kept],
                    live.connection.client().session(),
                    setup,
                )?;
                kept_in = Some(folder.join(file));
            }
            TestEffect::KeepAsk {
                name,
                request,
                call,
            } => {
                keep::keep_ask(&folder, &name, &request, call, setup)?;
                kept_in = Some(folder.join(keep::ASK_FILE));
            }
        }
        if let Some(path) = kept_in {
            testing.reload();
            let tab = crate::tui::tabs::ALL
                .iter()
                .position(|tab| tab.name == "tests")
                .unwrap_or(0);
            self.apply([Effect::tell(format!(
                "Kept in {}; {} shows the tests.",
                files::short(&path),
                self.cx.keymap.key(Action::ShowTab(tab))
            ))]);
        }
        Ok(())
    }

    pub(super) fn advance_tests_and_chat(&mut self) -> Effects {
        let Some(live) = self.cx.source.live_mut() else {
            return Vec::new();
        };
        let mut effects: Effects = live
            .chatting
            .advance(&mut live.connection, self.cx.has_overlay)
            .into_iter()
            .map(effect_of)
            .collect();
        if std::mem::take(&mut live.testing.is_due) && !live.testing.tests.is_empty() {
            effects.push(Effect::Test(TestEffect::Run(live.testing.tests.clone())));
        }
        effects.extend(
            live.testing
                .advance(&mut live.connection)
                .err()
                .map(Effect::complain),
        );
        effects
    }
}
