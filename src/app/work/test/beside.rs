//! Runs tests while the dashboard has its own copy of the server, and still gives the command's verdict.
//!
//! That copy may hold a lock or a port. So a test counts as failed only once it has failed with that copy stopped.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::{Run, State, Summary, TestResult, by_file};
use crate::app::engine::Handle;
use crate::app::suite::files::TestRef;
use crate::event::{Cause, Failure};
use crate::session::Session;

/// A second copy that waits for a lock never starts. It gets this long, and a few times what the first copy took.
const START_BESIDE: Duration = Duration::from_secs(2);

/// A test, and the lines at which it fails.
type Failing = ((PathBuf, String), Vec<usize>);

#[derive(Default)]
struct Lessons {
    /// A test has fared better alone, so two copies cannot run side by side.
    is_exclusive: bool,
    /// These failed alone too, so the same failure need not be tried alone again.
    confirmed: HashSet<Failing>,
}

/// What earlier runs have shown of a server.
#[derive(Clone, Default)]
pub(crate) struct Experience(Arc<Mutex<Lessons>>);

/// The dashboard's copy, which is started again when this is dropped.
struct Paused<'a>(&'a Handle);

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.command(|client| {
            if client.end().is_some() {
                client.restart();
            }
        });
    }
}

async fn pause(own: &Handle) -> Paused<'_> {
    let idle = own.until(|client| {
        let is_idle = client.session().running().next().is_none();
        is_idle.then(|| {
            client.close_because(Failure::new(
                Cause::Quit,
                "the server is stopped while tests run without it",
            ));
        })
    });
    let paused = Paused(own);
    let _ = idle.await;
    let _ = own.until(|client| client.end().map(drop)).await;
    paused
}

fn failing(result: &TestResult) -> Failing {
    (
        result.test.id(),
        result.failures.iter().map(|failure| failure.line).collect(),
    )
}

/// How long the running server took to start. None if it is not running.
fn start_time(session: &Session) -> Option<Duration> {
    let connection = session.connection().filter(|it| it.closed.is_none())?;
    Some(
        connection
            .greeted
            .unwrap_or(session.now)
            .since(connection.opened),
    )
}

impl Experience {
    fn lessons(&self) -> std::sync::MutexGuard<'_, Lessons> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn run(
        &self,
        run: &Run,
        tests: &[TestRef],
        own: &Handle,
        report: &mut impl FnMut(TestResult),
    ) -> Summary {
        let is_local = run.server.template.program().is_some();
        let Some(took) = own
            .look(start_time)
            .await
            .ok()
            .flatten()
            .filter(|_| is_local)
        else {
            return run.all(tests, report).await;
        };
        if self.lessons().is_exclusive {
            let _paused = pause(own).await;
            return run.all(tests, report).await;
        }
        let (mut hurried, mut doubted) = (run.clone(), Vec::new());
        let limit = &mut hurried.setup.options.connect_timeout;
        *limit = (*limit).min(START_BESIDE + 4 * took);
        let mut summary = hurried
            .all(tests, &mut |result| {
                let is_confirmed =
                    || result.has_run && self.lessons().confirmed.contains(&failing(&result));
                if result.state == State::Failed && !is_confirmed() {
                    doubted.push(result);
                } else {
                    report(result);
                }
            })
            .await;
        if doubted.is_empty() {
            return summary;
        }
        let files: HashSet<&PathBuf> = doubted
            .iter()
            .map(|result| &result.test.suite.path)
            .collect();
        let again: Vec<TestRef> = by_file(tests)
            .filter(|file| files.contains(&file[0].suite.path))
            .flatten()
            .cloned()
            .collect();
        let before: std::collections::HashMap<_, _> = doubted
            .iter()
            .map(|result| (result.test.id(), result.has_run))
            .collect();
        let _paused = pause(own).await;
        let alone = run
            .all(&again, &mut |result| {
                // The others have their verdict, which a second run's leftover data must not change.
                let Some(had_run) = before.get(&result.test.id()) else {
                    return;
                };
                let mut lessons = self.lessons();
                lessons.is_exclusive |= result.state == State::Passed || result.has_run && !had_run;
                lessons.confirmed.insert(failing(&result));
                report(result);
            })
            .await;
        summary.findings.extend(alone.findings);
        summary
    }
}
