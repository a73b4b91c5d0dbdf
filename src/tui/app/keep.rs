//! Adds what the user keeps to the project's tests.

use anyhow::{Context as _, Result};

use super::App;
use crate::app::suite::keep;
use crate::os::files;
use crate::tui::actions::Action;
use crate::tui::effect::{Effect, Keep, Message};
use crate::tui::tabs;

impl App {
    pub(super) fn keep(&mut self, what: Keep) -> Result<()> {
        let setup = &self.cx.setup;
        let folder = setup
            .tests_folder
            .as_ref()
            .context("there is no folder for tests")?;
        let callers = self
            .cx
            .source
            .live()
            .map(|live| live.callers.clone())
            .unwrap_or_default();
        let path = match what {
            Keep::Test(file, kept) => {
                keep::keep(
                    &folder.join(&file),
                    &[kept],
                    self.cx.session(),
                    &callers,
                    setup,
                )?;
                folder.join(file)
            }
            Keep::Ask {
                name,
                request,
                call,
            } => {
                keep::keep_ask(folder, &name, &request, call, setup)?;
                folder.join(keep::ASK_FILE)
            }
        };
        let tab = tabs::ALL
            .iter()
            .position(|tab| tab.name == "tests")
            .unwrap_or(0);
        let said = format!(
            "Kept in {}; {} shows the tests.",
            files::short(&path),
            self.cx.keymap.key(Action::ShowTab(tab))
        );
        self.apply([Effect::Post(Message::TestsWereAdded), Effect::tell(said)]);
        Ok(())
    }
}
