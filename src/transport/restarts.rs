//! Notices the end of the process behind an address, by holding a connection on which nothing is sent.
//!
//! A server that shuts down closes its idle connections at once, also where a reloader keeps the port open.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use url::Url;

use super::web::is_loopback;
use crate::event::Time;
use crate::os::clock;

/// The idle connection is replaced this often. So no idle timeout closes it, and a server with one thread gets a turn.
const HELD: Duration = Duration::from_millis(500);
const REDIAL: Duration = Duration::from_millis(50);

pub(crate) async fn dial(url: &Url) -> Option<TcpStream> {
    TcpStream::connect(format!(
        "{}:{}",
        url.host_str()?,
        url.port_or_known_default()?
    ))
    .await
    .ok()
}

async fn closed(connection: &mut TcpStream) {
    while connection
        .read(&mut [0; 256])
        .await
        .is_ok_and(|count| count > 0)
    {}
}

/// Ends when a server on this machine begins to shut down. A stream that we kept open would keep it from exiting.
pub(super) async fn local_shutdown(url: &Url) {
    if is_loopback(url)
        && url.scheme() == "http"
        && let Some(mut connection) = dial(url).await
    {
        loop {
            // A server with a timeout for idle connections closes one too, so a fresh one is taken now and then.
            if timeout(8 * HELD, closed(&mut connection)).await.is_ok() {
                return;
            }
            match dial(url).await {
                Some(fresh) => connection = fresh,
                None => return,
            }
        }
    }
    std::future::pending::<()>().await;
}

/// Watches one address until it is dropped.
pub(crate) struct Restarts {
    /// When the process was last seen to end, or nothing to listen.
    last_end: watch::Receiver<Time>,
    _task: JoinSet<()>,
}

impl Restarts {
    pub(crate) fn watch(url: Url) -> Self {
        let ((sender, last_end), mut task) = (watch::channel(Time::default()), JoinSet::new());
        task.spawn(async move {
            let mut held: Option<TcpStream> = None;
            loop {
                // The new one opens before the old one closes, so that no moment goes unwatched.
                drop(std::mem::replace(&mut held, dial(&url).await));
                let has_ended = match &mut held {
                    Some(connection) => timeout(HELD, closed(connection)).await.is_ok(),
                    None => true,
                };
                if has_ended {
                    sender.send_replace(clock::now());
                    sleep(REDIAL).await;
                }
            }
        });
        Self {
            last_end,
            _task: task,
        }
    }

    /// Returns once whatever answers from now on must have started after `save`. Cancelling it loses nothing.
    pub(crate) async fn ended_since(&mut self, save: Time) {
        let _ = self.last_end.wait_for(|end| *end >= save).await;
    }
}
