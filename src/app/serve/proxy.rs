//! Stands between a host on our standard input and output and the server, passing bytes unchanged and recording.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;

use crate::app::engine::sink::EventSink;
use crate::client::Journal;
use crate::client::Options;
use crate::event::{Cause, Failure, Note, Origin, Time, What};
use crate::os::signals::Stop;
use crate::os::{clock, output};
use crate::protocol::frame::{self, Frame};
use crate::protocol::{INITIALIZE, Id, ListKind, Message, code, headers};
use crate::secrets::Secrets;
use crate::session::Session;
use crate::transport::serve::{stdin_frames, write_line};
use crate::transport::{Endpoint, HttpTransport, Incoming, Link};

/// A server whose host has left gets this long to finish.
const GRACE: Duration = Duration::from_secs(2);

struct Proxy {
    endpoint: Endpoint,
    max_message: usize,
    /// The host's `initialize`, until the server has said something.
    greeting: Option<Bytes>,
    /// Why Streamable HTTP refused that, while the old transport is being tried.
    refusal: Option<(Id, Failure)>,
    link: Link,
    journal: Journal,
    /// Why we closed the link, if the host did not ask for that.
    reason: Option<Failure>,
}

/// Runs until either side ends, and says how the server's side did.
pub(crate) async fn run(
    endpoint: &Endpoint,
    options: &Options,
    sink: &mut EventSink,
    secrets: Secrets,
    stop: &Stop,
) -> Failure {
    let (link, mut journal) = (
        Link::open(endpoint, options.max_message),
        Journal::new(secrets, crate::client::random_id()),
    );
    journal.session = Session::without_calls();
    let (endpoint, max_message) = (endpoint.clone(), options.max_message);
    let mut proxy = Proxy {
        endpoint,
        max_message,
        greeting: None,
        refusal: None,
        link,
        journal,
        reason: None,
    };
    proxy.journal.open(clock::now(), proxy.endpoint.peer());
    let mut host = stdin_frames(options.max_message);
    let (mut last_moment, mut is_closing): (Option<Time>, bool) = (None, false);
    loop {
        sink.room().await;
        let mut end = None;
        tokio::select! {
                        batch = proxy.link.receive() => {
                for incoming in batch {
                    end = proxy.pass_down(incoming).or(end);
                }
            }
            frame = host.recv(), if last_moment.is_none() => match frame {
                Some(Ok(bytes)) => proxy.pass_up(bytes),
                other => {
                    for failure in other.into_iter().filter_map(Result::err) { warn(&failure.message); }
                    last_moment = Some(clock::now().after(options.timeout));
                }
            },
            () = stop.wait(), if !is_closing => last_moment = Some(clock::now()),
            () = clock::until(last_moment), if !is_closing => {}
        }
        // A host that has sent its last request may still be reading.
        let is_idle = !proxy
            .journal
            .session
            .connection()
            .is_some_and(crate::session::Connection::is_waiting);
        if !is_closing && last_moment.is_some_and(|moment| is_idle || moment <= clock::now()) {
            is_closing = true;
            // A host that has sent a signal will soon kill us, which would leave the server behind.
            proxy.link.close(if stop.code().is_some() {
                Duration::ZERO
            } else {
                GRACE
            });
        }
        sink.keep(&mut proxy.journal);
        sink.take_trouble().inspect(|trouble| warn(trouble));
        if let Some(end) = end {
            return end;
        }
    }
}

fn warn(text: &str) {
    let _ = write_line(output::stderr(), format!("mcploupe: {text}").as_bytes());
}

impl Proxy {
    /// An address that turns `initialize` away may speak the old transport.
    fn try_sse(&mut self, id: &Id, failure: &Failure) -> Option<()> {
        let Endpoint::Remote(remote) = &mut self.endpoint else {
            return None;
        };
        let greeting = self.greeting.take().filter(|_| {
            remote.transport == HttpTransport::Detect && failure.cause == Cause::Rejected
        })?;
        remote.transport = HttpTransport::Sse;
        self.link = Link::open(&self.endpoint, self.max_message);
        self.journal.add(
            clock::now(),
            Origin::Host,
            None,
            Note::Closed(failure.clone()).into(),
        );
        self.journal.open(clock::now(), self.endpoint.peer());
        self.pass_up(greeting);
        self.refusal = Some((id.clone(), failure.clone()));
        Some(())
    }

    fn pass_up(&mut self, bytes: Bytes) {
        let mut mirrored = Vec::new();
        if self.endpoint.is_streamable()
            && let Some(message) = Frame::parse(&bytes).messages.first()
        {
            self.greeting = (message.method() == Some(INITIALIZE)).then(|| bytes.clone());
            let params = message.params();
            let tool = params["name"]
                .as_str()
                .and_then(|name| self.journal.session.listing(ListKind::Tools).find(name));
            mirrored = headers::for_request(
                message.method().unwrap_or_default(),
                params,
                tool.map(AsRef::as_ref),
            );
            if matches!(message, Message::Notification { method, .. } if method == "notifications/cancelled")
            {
                self.link.abort(&Id::of(&params["requestId"]));
            }
        }
        self.link.send(bytes.clone(), mirrored);
        self.journal
            .add(clock::now(), Origin::Host, None, What::Sent(bytes));
    }

    /// Answers in the server's place, unless it has answered itself.
    fn fail(&self, id: &Id, failure: &Failure) {
        if self
            .journal
            .session
            .connection()
            .is_some_and(|connection| connection.pending(id).is_some())
        {
            let message = format!(
                "mcploupe proxy: {}",
                self.journal.secrets.text(&failure.message)
            );
            let error =
                frame::response(Some(id), Err(frame::error(code::INTERNAL_ERROR, &message)));
            let _ = write_line(output::stdout(), error.to_string().as_bytes());
        }
    }

    /// A host that stopped reading is about to close our input, so errors of writing to it are dropped.
    fn pass_down(&mut self, incoming: Incoming) -> Option<Failure> {
        let what = match incoming {
            Incoming::Frame(bytes, _) => {
                (self.greeting, self.refusal) = (None, None);
                // A frame that came over HTTP may span lines, which stdio cannot carry.
                let spans_lines = memchr::memchr(b'\n', &bytes).is_some();
                let line = if spans_lines {
                    bytes
                        .iter()
                        .map(|byte| if b"\r\n".contains(byte) { b' ' } else { *byte })
                        .collect()
                } else {
                    bytes.clone()
                };
                let _ = write_line(output::stdout(), &line);
                What::Received(bytes)
            }
            Incoming::Stderr { line, is_whole } => {
                let _ = if is_whole {
                    write_line(output::stderr(), &line)
                } else {
                    output::stderr().write_all(&line)
                };
                What::Stderr(line)
            }
            Incoming::Http(exchange) => Note::Http(exchange).into(),
            Incoming::Failed(id, failure) if self.try_sse(&id, &failure).is_some() => return None,
            Incoming::Failed(id, failure) => {
                self.fail(&id, &failure);
                // A host on stdio begins a new session only with a new process.
                if failure.cause == Cause::SessionExpired {
                    self.reason = Some(failure.clone());
                    self.link.close(Duration::ZERO);
                }
                Note::Lost {
                    id: id.value(),
                    failure,
                }
                .into()
            }
            Incoming::Fault(fault) => Note::Fault(fault).into(),
            Incoming::Login(_) | Incoming::SessionEnded => return None,
            Incoming::Closed(failure) => {
                let refusal = self
                    .refusal
                    .take()
                    .inspect(|(id, failure)| self.fail(id, failure));
                let failure = refusal
                    .map(|(_, failure)| failure)
                    .or(self.reason.take())
                    .unwrap_or(failure);
                self.journal.add(
                    clock::now(),
                    Origin::Host,
                    None,
                    Note::Closed(failure.clone()).into(),
                );
                return Some(failure);
            }
        };
        self.journal.add(clock::now(), Origin::Host, None, what);
        None
    }
}
