//! Being told to stop. Listening for it lets us end the server and restore the terminal first.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Stop(watch::Sender<Option<u8>>);

const INTERRUPTED: u8 = 130;

impl Stop {
    /// Starts listening for Ctrl-C, termination and hang-up.
    pub fn listen() -> Self {
        let sender = watch::Sender::new(None);
        let stop = Self(sender.clone());
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()] {
                let (Ok(mut signals), sender) = (signal(kind), sender.clone()) else { continue };
                tokio::spawn(async move {
                    while signals.recv().await.is_some() {
                        sender.send_replace(u8::try_from(128 + kind.as_raw_value()).ok());
                    }
                });
            }
        }
        #[cfg(not(unix))]
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                sender.send_replace(Some(INTERRUPTED));
            }
        });
        stop
    }

    /// The exit code that shells expect, once a signal has come.
    pub fn code(&self) -> Option<u8> {
        *self.0.borrow()
    }

    /// A Ctrl-C in the user's editor was meant for the editor.
    pub fn forget_interrupt(&self) {
        self.0.send_if_modified(|code| code.take_if(|code| *code == INTERRUPTED).is_some());
    }

    pub async fn wait(&self) {
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }
}
