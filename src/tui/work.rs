//! Work against a server that goes on while keys are served. Its events wake the dashboard, and dropping it cancels it.

use std::sync::mpsc;

use tokio::sync::oneshot;

use super::job;

pub(super) struct Work<Event> {
    events: mpsc::Receiver<Event>,
    is_over: bool,
    _owner: oneshot::Sender<()>,
}

/// Where work sends its events. The dashboard learns that the work is over when this is dropped.
pub(super) struct Events<Event>(Option<mpsc::Sender<Event>>);

impl<Event> Events<Event> {
    pub(super) fn send(&self, event: Event) {
        let _ = self.0.as_ref().map(|sender| sender.send(event));
        job::wake();
    }
}

impl<Event> Drop for Events<Event> {
    fn drop(&mut self) {
        self.0 = None;
        job::wake();
    }
}

async fn until_dropped(work: impl Future<Output = ()>, owner: oneshot::Receiver<()>) {
    tokio::select! {
        biased;
        _ = owner => {}
        () = work => {}
    }
}

impl<Event: 'static> Work<Event> {
    fn new() -> (Self, Events<Event>, oneshot::Receiver<()>) {
        let ((sender, events), (held, owner)) = (mpsc::channel(), oneshot::channel());
        (
            Self {
                events,
                is_over: false,
                _owner: held,
            },
            Events(Some(sender)),
            owner,
        )
    }

    /// For work that mostly waits.
    pub(super) fn spawn(work: impl AsyncFnOnce(Events<Event>) + 'static) -> Self {
        let (this, events, owner) = Self::new();
        tokio::task::spawn_local(until_dropped(async move { work(events).await }, owner));
        this
    }

    /// For work that computes so much that keys would wait for it. The servers that it starts end with it.
    pub(super) fn on_thread(
        work: impl AsyncFnOnce(Events<Event>) + Send + 'static,
    ) -> std::io::Result<Self>
    where
        Event: Send,
    {
        let (this, events, owner) = Self::new();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        job::spawn_awaited(move || runtime.block_on(until_dropped(work(events), owner)));
        Ok(this)
    }
}

/// Takes the events that have come. Work that is over is taken out of its place.
pub(super) fn take_events<Event>(place: &mut Option<Work<Event>>) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(work) = place.as_mut().filter(|work| !work.is_over) {
        match work.events.try_recv() {
            Ok(event) => events.push(event),
            Err(mpsc::TryRecvError::Empty) => break,
            Err(mpsc::TryRecvError::Disconnected) => work.is_over = true,
        }
    }
    place.take_if(|work| work.is_over);
    events
}
