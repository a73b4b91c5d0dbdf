//! The dashboard: keys and events in, frames out. It draws only when something has happened.

mod actions;
mod analysis;
mod app;
mod chrome;
mod context;
mod effect;
mod job;
mod key_reader;
mod keymap;
mod main_loop;
mod offers;
mod overlays;
mod panes;
mod source;
mod tabs;
mod terminal;
mod work;

#[cfg(test)]
mod tests;
mod widgets;

use std::path::PathBuf;

use anyhow::Result;

use self::app::App;
pub use self::app::Ending;
use self::effect::{Effect, Recent};
pub use self::keymap::Keymap;
use self::overlays::picker::Picker;
use self::terminal::Mouse;
use crate::app::locate::server::Server;
use crate::app::setup::Setup;
use crate::config::FileError;
use crate::config::settings::{Loaded, Settings};
use crate::os::signals::Stop;
use crate::render::Theme;
use crate::schema::Checker;
use mcploupe_demo::Demo;

pub enum Start {
    Picker,
    Demo(Demo),
    Server(Box<Server>),
    Recording(PathBuf),
}

/// Every action with its keys, after the user's settings.
pub fn keymap(settings: &Loaded<Settings>) -> Result<Keymap, FileError> {
    Keymap::new(
        settings,
        &tabs::ALL
            .iter()
            .map(|tab| (tab.name, tab.title))
            .collect::<Vec<_>>(),
    )
}

/// Runs until the user quits.
pub async fn run(
    start: Start,
    setup: Setup,
    theme: Theme,
    settings: &Loaded<Settings>,
    stop: &Stop,
) -> Result<Ending> {
    let mut app = App::new(setup, theme, keymap(settings)?)?;
    match start {
        Start::Picker => app.apply([Effect::open(Picker::open(None, app.context()))]),
        Start::Demo(demo) => app.connect(app.context().setup.demo(demo)?, Recent::Skip)?,
        Start::Server(server) => app.connect(*server, Recent::Add)?,
        Start::Recording(path) => app.open_recording(&path)?,
    }
    std::thread::spawn(Checker::warm_up);
    let mouse = if settings.value.mouse == Some(false) {
        Mouse::LeftToTerminal
    } else {
        Mouse::Captured
    };
    let outcome = main_loop::run(&mut app, mouse, stop).await;
    let ending = app.leave().await;
    job::join_awaited();
    // A terminal that has hung up fails every write.
    if stop.code().is_some() {
        Ok(ending)
    } else {
        outcome.map(|()| ending)
    }
}
