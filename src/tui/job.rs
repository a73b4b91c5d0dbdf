//! Work on another thread, so that no key waits for it. Its end wakes the dashboard.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use tokio::sync::Notify;

static FINISHED: Notify = Notify::const_new();
static AWAITED: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

pub(super) async fn finished() {
    FINISHED.notified().await;
}

pub(super) fn wake() {
    FINISHED.notify_one();
}

/// Starts a thread that has processes to end, so that the program must not exit before it.
pub(super) fn spawn_awaited(work: impl FnOnce() + Send + 'static) {
    let mut threads = AWAITED.lock().unwrap_or_else(PoisonError::into_inner);
    threads.retain(|thread| !thread.is_finished());
    threads.push(std::thread::spawn(work));
}

pub(super) fn join_awaited() {
    for thread in std::mem::take(&mut *AWAITED.lock().unwrap_or_else(PoisonError::into_inner)) {
        let _ = thread.join();
    }
}

/// In a key, stands for this very value and not for an equal one, so that comparing it costs nothing.
pub(super) struct Same<T>(pub Arc<T>);

impl<T> Clone for Same<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One piece of work at a time. `Key` holds everything that the work depends on.
pub(super) struct Job<Key, T> {
    started: Option<Key>,
    running: Option<mpsc::Receiver<T>>,
}

impl<Key, T> Default for Job<Key, T> {
    fn default() -> Self {
        Self {
            started: None,
            running: None,
        }
    }
}

impl<Key: PartialEq + Clone, T: Send + 'static> Job<Key, T> {
    /// Starts the work that `prepare` gives, unless work is under way or this very work was done last.
    pub(super) fn want<Work: FnOnce() -> T + Send + 'static>(
        &mut self,
        key: Key,
        prepare: impl FnOnce() -> Work,
    ) {
        if self.running.is_some() || self.started.as_ref() == Some(&key) {
            return;
        }
        let ((sender, receiver), work) = (mpsc::channel(), prepare());
        (self.started, self.running) = (Some(key), Some(receiver));
        let run = move || {
            let _ = sender.send(work());
            wake();
        };
        // A screen in a test must not depend on how threads are scheduled.
        if cfg!(test) {
            run();
        } else {
            std::thread::spawn(run);
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// The outcome and the key that it was made for, once.
    pub(super) fn take(&mut self) -> Option<(Key, T)> {
        let outcome = self.running.as_ref()?.try_recv().ok()?;
        self.running = None;
        Some((self.started.clone()?, outcome))
    }

    /// Blocks until the work under way is done.
    pub(super) fn wait(&mut self) -> Option<T> {
        self.running.take()?.recv().ok()
    }
}
