//! Reads the terminal on a thread that can be stopped for certain.
//!
//! Crossterm's own event stream cannot be waited for, and its thread may outlive it and keep the terminal.

use std::io;
use std::thread::JoinHandle;
use std::time::Duration;

use crossterm::event::{self, Event};
use tokio::sync::mpsc;

/// On Unix a signal ends the thread's wait, so an idle dashboard need not wake.
const PATIENCE: Duration = if cfg!(unix) {
    Duration::from_hours(1)
} else {
    Duration::from_millis(100)
};
/// Crossterm never returns from reading a terminal that has closed. So only other threads read, and we wait only this
/// many milliseconds for one.
const STOP_WITHIN: usize = 500;

pub(super) struct KeyReader {
    events: mpsc::UnboundedReceiver<io::Result<Event>>,
    thread: JoinHandle<()>,
}

/// Calls `urge` every millisecond until the thread has ended.
fn ends_in_time(thread: &JoinHandle<()>, urge: impl Fn()) -> bool {
    (0..STOP_WITHIN).any(|_| {
        urge();
        std::thread::sleep(Duration::from_millis(1));
        thread.is_finished()
    })
}

impl KeyReader {
    pub(super) fn start() -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let thread = std::thread::spawn(move || {
            while !sender.is_closed() {
                match event::poll(PATIENCE) {
                    Ok(false) => {}
                    Ok(true) => drop(sender.send(event::read())),
                    Err(error) => return drop(sender.send(Err(error))),
                }
            }
        });
        Self { events, thread }
    }

    pub(super) async fn next(&mut self) -> io::Result<Event> {
        self.events
            .recv()
            .await
            .unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }

    pub(super) fn waiting(&mut self) -> Option<io::Result<Event>> {
        self.events.try_recv().ok()
    }

    /// Afterwards another program may read the terminal.
    pub(super) fn stop(self) {
        drop(self.events);
        let interrupt = || {
            #[cfg(unix)]
            let _ = signal_hook::low_level::raise(signal_hook::consts::SIGWINCH);
        };
        if ends_in_time(&self.thread, interrupt) {
            // Crossterm would lose a key that came along with a signal that is left over.
            let last_look = std::thread::spawn(|| drop(event::poll(Duration::from_millis(1))));
            ends_in_time(&last_look, || {});
        }
    }
}
