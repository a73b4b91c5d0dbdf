//! `--watch`: runs a command again on every save.

use std::time::Duration;

use anyhow::Result;
use futures::future::OptionFuture;

use super::command::Run;
use super::{Context, Exit};
use crate::app::watch::{Noticed, Watcher, saved_at};
use crate::os::{clock, files};

pub(super) async fn run(cx: &Context<'_>, command: &impl Run) -> Result<Exit> {
    let mut watcher = Watcher::new(&cx.setup.watched, &cx.setup.own_files())?;
    for path in command.written()? {
        watcher.exclude(&path);
    }
    let mut of_tests = command.own_watcher();
    loop {
        for watcher in std::iter::once(&mut watcher).chain(&mut of_tests) {
            watcher.begin_work();
        }
        cx.console.begin_document();
        let exit = cx.exit_of(command.run(cx).await);
        for watcher in std::iter::once(&mut watcher).chain(&mut of_tests) {
            watcher.end_work();
        }
        cx.is_rerun.set(true);
        tokio::select! {
            () = next_build(cx, &mut watcher, of_tests.as_mut()) => {}
            () = cx.stop.wait() => return Ok(exit),
        }
    }
}

/// Waits for a save. For a server at an address, it then waits until the process from before the save has ended.
async fn next_build(cx: &Context<'_>, watcher: &mut Watcher, mut of_tests: Option<&mut Watcher>) {
    const PATIENCE: Duration = Duration::from_secs(3);
    let (mut restarts, mut save, mut reminder) = (cx.restarts.take(), None, None);
    loop {
        let restarted = async {
            match (&mut restarts, save) {
                (Some(restarts), Some(save)) => restarts.ended_since(save).await,
                (None, Some(_)) => {}
                (_, None) => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = restarted => break,
            noticed = watcher.next() => match noticed {
                Noticed::Saved(path) => {
                    cx.console.note(format!("\n{} was saved", files::short(&path)));
                    (save, reminder) = (Some(saved_at(&path)), Some(clock::now().after(PATIENCE)));
                }
                Noticed::Written(path) => cx.console.note(format!("the server writes {}, so that is not taken for a save", files::short(&path))),
            },
            Some(noticed) = OptionFuture::from(of_tests.as_mut().map(|it| it.next())), if save.is_none() => {
                if let Noticed::Saved(path) = noticed {
                    cx.console.note(format!("\n{} was saved", files::near(&path)));
                    break;
                }
            }
            () = clock::until(reminder) => {
                reminder = None;
                cx.console.note("the server has not restarted since, so nothing is run until it does");
            }
        }
    }
    cx.restarts.replace(restarts);
}
