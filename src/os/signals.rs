//! Being told to stop. Listening for it lets us end the server and restore the terminal first.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Stop(watch::Receiver<Option<u8>>);

impl Stop {
    /// Starts listening for Ctrl-C, termination and hang-up.
    pub fn listen() -> Self {
        let (sender, receiver) = watch::channel(None);
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()] {
                let (Ok(mut signals), sender) = (signal(kind), sender.clone()) else { continue };
                tokio::spawn(async move {
                    signals.recv().await;
                    sender.send_replace(u8::try_from(128 + kind.as_raw_value()).ok());
                });
            }
        }
        #[cfg(not(unix))]
        tokio::spawn(async move {
            if tokio::signal::ctrl_c().await.is_ok() {
                sender.send_replace(Some(130));
            }
        });
        Self(receiver)
    }

    /// The exit code that shells expect, once a signal has come.
    pub fn code(&self) -> Option<u8> {
        *self.0.borrow()
    }

    pub async fn wait(&self) {
        if self.0.clone().wait_for(Option::is_some).await.is_err() {
            std::future::pending().await
        }
    }
}
