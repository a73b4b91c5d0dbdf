//! An HTTP server that is our child: started, awaited until its address answers, and ended with the connection.

use std::process::Stdio;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use url::Url;

use super::pipe::{Pipe, read_stderr};
use super::restarts::dial;
use super::stdio::{self, SETTLE, exited};
use super::{Inbox, Outbox, Outgoing, Program, quit};
use crate::event::{Cause, Failure};

const REDIAL: Duration = Duration::from_millis(10);

/// Carries frames until the end, and says what the end was. What is sent before the server listens waits for it.
pub(super) async fn run<Conversation: Future<Output = Failure>>(
    program: &Program,
    url: &Url,
    mut outbox: Outbox,
    inbox: &Inbox,
    converse: impl FnOnce(Outbox) -> Conversation,
) -> Failure {
    // Another process would answer in the place of the code under test.
    if dial(url).await.is_some() {
        let why = format!(
            "something listens at {} already; end it, or use ${{MCPLOUPE_PORT}} as the port",
            url.authority()
        );
        return Failure::new(Cause::Unreachable, why);
    }
    let mut process = match stdio::spawn(program, [Stdio::null(), Stdio::piped(), Stdio::piped()]) {
        Ok(process) => process,
        Err(failure) => return failure,
    };
    let ((end_pipes, ending), mut output) = (watch::channel(None), JoinSet::new());
    if let (Some(stdout), Some(stderr)) = (process.0.stdout().take(), process.0.stderr().take()) {
        output.spawn(read_stderr(
            Pipe::new(stdout, ending.clone()),
            inbox.clone(),
        ));
        output.spawn(read_stderr(Pipe::new(stderr, ending), inbox.clone()));
    }
    let conversation = async {
        let (held, queue) = mpsc::unbounded_channel();
        while dial(url).await.is_none() {
            tokio::select! {
                outgoing = outbox.recv() => match outgoing {
                    None | Some(Outgoing::Close(_)) => return quit(),
                    Some(outgoing) => drop(held.send(outgoing)),
                },
                () = sleep(REDIAL) => {}
            }
        }
        let forwarding = async move {
            while let Some(outgoing) = outbox.recv().await {
                let _ = held.send(outgoing);
            }
            drop(held);
            std::future::pending().await
        };
        tokio::select! {
            end = converse(queue) => end,
            never = forwarding => never,
        }
    };
    let end = tokio::select! {
        status = process.0.inner_mut().wait() => exited(status),
        end = conversation => end,
    };
    process.stop(Duration::ZERO, &mut output).await;
    end_pipes.send_replace(Some(Instant::now() + SETTLE));
    output.join_all().await;
    end
}
