//! What work may ask of a connection. Every call goes through [`Handle::call`], which applies the one policy.

use std::sync::Arc;
use std::task::Poll;

use tokio::sync::{mpsc, oneshot};

use super::policy::{Answers, Writes};
use crate::client::{Capabilities, Client, NotSent};
use crate::event::{Cause, Failure, Origin};
use crate::protocol::{ListKind, Request};
use crate::session::{Call, CallId, Session};

/// The engine runs it after every event until it is ready. It is also told if the engine has been stopped.
pub(super) type Waiter = Box<dyn FnMut(&mut Client, Option<&Failure>) -> Poll<()> + Send>;

#[derive(Clone)]
pub(crate) struct Handle {
    engine: mpsc::UnboundedSender<Waiter>,
    origin: Origin,
    writes: Writes,
    answers: Answers,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NotCalled {
    #[error("it may write, and nobody has agreed to that")]
    MayWrite,
    #[error(transparent)]
    NotSent(#[from] NotSent),
    /// The connection is over, or the engine has been stopped.
    #[error(transparent)]
    Ended(#[from] Failure),
}

impl From<NotCalled> for Failure {
    fn from(why: NotCalled) -> Self {
        match why {
            NotCalled::Ended(failure) => failure,
            other => Self::new(Cause::Unusable, other.to_string()),
        }
    }
}

/// A call under way. Dropping it cancels the call.
pub(crate) struct Sent {
    pub id: CallId,
    ended: oneshot::Receiver<Arc<Call>>,
    engine: mpsc::UnboundedSender<Waiter>,
    is_over: bool,
}

fn gone<T>(_: T) -> Failure {
    crate::transport::quit()
}

impl Sent {
    /// The call once it has its outcome.
    pub(crate) async fn ended(mut self) -> Result<Arc<Call>, Failure> {
        let call = (&mut self.ended).await.map_err(gone);
        self.is_over = true;
        call
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        if !self.is_over {
            // The call's waiter sees that nobody listens as soon as the engine wakes.
            self.ended.close();
            let _ = self.engine.send(Box::new(|_, _| Poll::Ready(())));
        }
    }
}

impl Handle {
    pub(super) fn new(engine: mpsc::UnboundedSender<Waiter>) -> Self {
        Self {
            engine,
            origin: Origin::User,
            writes: Writes::none(),
            answers: Answers::ByUser,
        }
    }

    /// The same connection, with calls marked as made by someone else.
    pub(crate) fn by(&self, origin: Origin) -> Self {
        Self {
            origin,
            ..self.clone()
        }
    }

    /// The same connection, with another rule for calls that may write. At first there may be none.
    pub(crate) fn allowing(&self, writes: Writes) -> Self {
        Self {
            writes,
            ..self.clone()
        }
    }

    /// The same connection, with another way to answer the server's questions. At first they are left to the user.
    pub(crate) fn answering(&self, answers: Answers) -> Self {
        Self {
            answers,
            ..self.clone()
        }
    }

    /// Has the engine do something at once, and does not wait for that.
    pub(crate) fn command(&self, command: impl FnOnce(&mut Client) + Send + 'static) {
        let mut command = Some(command);
        let _ = self.engine.send(Box::new(move |client, _| {
            command
                .take()
                .into_iter()
                .for_each(|command| command(client));
            Poll::Ready(())
        }));
    }

    /// Reads the session, also after the connection has ended.
    pub(crate) async fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Session) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, seen) = oneshot::channel();
        self.command(|client| drop(sender.send(look(client.session()))));
        seen.await.map_err(gone)
    }

    /// Waits until `check` gives something. Fails if the connection ends or the engine is stopped first.
    pub(crate) async fn until<T: Send + 'static>(
        &self,
        mut check: impl FnMut(&mut Client) -> Option<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, outcome) = oneshot::channel();
        let mut sender = Some(sender);
        let _ = self.engine.send(Box::new(move |client, stopped| {
            if sender.as_ref().is_none_or(oneshot::Sender::is_closed) {
                return Poll::Ready(());
            }
            let outcome = match stopped {
                Some(why) => Some(Err(why.clone())),
                None => check(client)
                    .map(Ok)
                    .or_else(|| client.end().cloned().map(Err)),
            };
            let Some(outcome) = outcome else {
                return Poll::Pending;
            };
            let _ = sender.take().map(|sender| sender.send(outcome));
            Poll::Ready(())
        }));
        outcome.await.map_err(gone)?
    }

    /// Waits until every listing that was asked for has come.
    pub(crate) async fn listed(&self) -> Result<(), Failure> {
        self.until(|client| client.has_listed().then_some(())).await
    }

    /// Whether the connection has ended, or the engine has stopped.
    pub(crate) async fn has_ended(&self) -> bool {
        self.until(|client| Some(client.end().is_some())).await != Ok(false)
    }

    /// Fetches listings again.
    pub(crate) async fn refresh(&self, kinds: &[ListKind]) -> Result<(), Failure> {
        let kinds = kinds.to_vec();
        self.command(move |client| kinds.into_iter().for_each(|kind| client.refresh(kind)));
        self.listed().await
    }

    /// Starts the server or its session anew.
    pub(crate) async fn restart(&self) -> Result<(), Failure> {
        self.until(|client| {
            client.restart();
            Some(())
        })
        .await?;
        self.listed().await
    }

    /// Offers these capabilities from now on, which takes a new handshake in the legacy era.
    pub(crate) async fn declare(&self, capabilities: Capabilities) -> Result<(), Failure> {
        self.until(move |client| client.declare(capabilities.clone()).then_some(()))
            .await
    }

    /// Whether [`Handle::call`] would refuse this request as one that may write.
    pub(crate) async fn holds_back(&self, request: Request) -> Result<bool, Failure> {
        let writes = self.writes.clone();
        self.look(move |session| !writes.allow(&request, session))
            .await
    }

    /// Sends a request, and gives the call before it has ended.
    pub(crate) async fn send(&self, request: Request) -> Result<Sent, NotCalled> {
        let ((tell_id, id), (tell_end, ended)) = (oneshot::channel(), oneshot::channel());
        let Self {
            origin,
            writes,
            mut answers,
            ..
        } = self.clone();
        let (mut unsent, mut tell_end, mut sent) = (Some((request, tell_id)), Some(tell_end), 0);
        // One waiter sends and follows the call, so that no front end sees a question which the policy answers.
        let _ = self.engine.send(Box::new(move |client, stopped| {
            let is_wanted = tell_end.as_ref().is_some_and(|sender| !sender.is_closed());
            if let Some((request, tell_id)) = unsent.take() {
                let called = match stopped.or(client.end()) {
                    _ if !is_wanted => return Poll::Ready(()),
                    Some(why) => Err(why.clone().into()),
                    None if !writes.allow(&request, client.session()) => Err(NotCalled::MayWrite),
                    None => client.call_as(origin, request).map_err(NotCalled::from),
                };
                let id = called.as_ref().ok().copied();
                let _ = tell_id.send(called);
                let Some(id) = id else { return Poll::Ready(()) };
                sent = id;
            }
            if !is_wanted {
                client.cancel(sent);
                return Poll::Ready(());
            }
            answers.answer_for(sent, client);
            let call = &client.session().calls[sent];
            if call.outcome().is_none() {
                return Poll::Pending;
            }
            let _ = tell_end.take().map(|sender| sender.send(call.clone()));
            Poll::Ready(())
        }));
        Ok(Sent {
            id: id.await.map_err(gone)??,
            ended,
            engine: self.engine.clone(),
            is_over: false,
        })
    }

    /// Sends a request, and follows it through questions and tasks to its outcome.
    pub(crate) async fn call(&self, request: Request) -> Result<Arc<Call>, NotCalled> {
        Ok(self.send(request).await?.ended().await?)
    }
}
