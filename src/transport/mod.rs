//! Every MCP connection, dialled or served. A transport moves bytes and explains its own failures.

pub(crate) mod background;
pub(crate) mod bare;
mod body;
mod callback;
mod dial;
mod explain;
mod http;
pub mod login;
mod oauth;
mod oauth_http;
mod oauth_quirks;
mod pipe;
pub(crate) mod restarts;
pub(crate) mod serve;
mod sse;
mod started;
mod stdio;
mod web;

use std::path::PathBuf;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{broadcast, mpsc};

use crate::config::dialect::Inherited;
use crate::event::{Cause, Exchange, Failure, Peer, Transport};
use crate::protocol::{Fault, Id};

pub use explain::unreachable;
pub use stdio::how_it_ended;
pub use web::web_client;

pub const DEFAULT_MAX_MESSAGE: usize = 64 << 20;
/// A full queue stops our reading, and so slows a flooding server instead of filling the memory.
const QUEUED_MESSAGES: usize = 1024;

#[derive(Clone, Debug)]
pub enum Endpoint {
    Process(Program),
    Remote(Box<Remote>),
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub inherited: Inherited,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum HttpTransport {
    /// Streamable HTTP is tried first, and HTTP+SSE if that is refused.
    #[default]
    Detect,
    Streamable,
    Sse,
}

#[derive(Clone, Debug)]
pub struct Remote {
    pub url: url::Url,
    pub headers: ::http::HeaderMap,
    pub transport: HttpTransport,
    /// Certificates to trust besides the system's.
    pub authorities: Vec<reqwest::Certificate>,
    pub login: login::Options,
    /// The server behind the address, if it is ours to start and end.
    pub program: Option<Program>,
}

impl Remote {
    pub fn new(url: url::Url) -> Self {
        Self {
            url,
            headers: ::http::HeaderMap::new(),
            transport: HttpTransport::Detect,
            authorities: Vec::new(),
            login: login::Options::default(),
            program: None,
        }
    }
}

impl Endpoint {
    pub fn peer(&self) -> Peer {
        match self {
            Self::Process(program) => Peer {
                transport: Transport::Stdio,
                command: program.command.clone(),
                url: None,
            },
            Self::Remote(remote) => {
                let transport = if remote.transport == HttpTransport::Sse {
                    Transport::Sse
                } else {
                    Transport::Http
                };
                Peer {
                    transport,
                    command: Vec::new(),
                    url: Some(remote.url.to_string()),
                }
            }
        }
    }

    /// The process that we start, if we start one.
    pub fn program(&self) -> Option<&Program> {
        match self {
            Self::Process(program) => Some(program),
            Self::Remote(remote) => remote.program.as_ref(),
        }
    }

    pub fn program_mut(&mut self) -> Option<&mut Program> {
        match self {
            Self::Process(program) => Some(program),
            Self::Remote(remote) => remote.program.as_mut(),
        }
    }

    /// How to log in, where there can be a login.
    pub fn login(&mut self) -> Option<&mut login::Options> {
        match self {
            Self::Process(_) => None,
            Self::Remote(remote) => Some(&mut remote.login),
        }
    }

    /// Whether each request has a stream of its own.
    pub fn is_streamable(&self) -> bool {
        matches!(self, Self::Remote(remote) if remote.transport != HttpTransport::Sse)
    }
}

enum Outgoing {
    Frame {
        bytes: Bytes,
        headers: Vec<(String, String)>,
    },
    Abort(Id),
    /// A process gets this long to leave by itself.
    Close(Duration),
}

#[derive(Debug)]
pub enum Incoming {
    /// A frame, and the request on whose stream it came.
    Frame(Bytes, Option<Id>),
    /// A line, or a piece of a long one that goes on.
    Stderr {
        line: Bytes,
        is_whole: bool,
    },
    Http(Exchange),
    /// The server broke a rule of the transport.
    Fault(Fault),
    /// The server no longer knows the legacy session.
    SessionEnded,
    /// A request will not be answered.
    Failed(Id, Failure),
    /// The user must visit this address to log in; none once that is over.
    Login(Option<String>),
    /// The last thing that every link says.
    Closed(Failure),
}

type Inbox = mpsc::Sender<Incoming>;
type Outbox = mpsc::UnboundedReceiver<Outgoing>;

pub struct Link {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    incoming: mpsc::Receiver<Incoming>,
    redirects: broadcast::Sender<String>,
}

impl Link {
    /// Returns at once; a failure to start arrives as [`Incoming::Closed`].
    pub fn open(endpoint: &Endpoint, max_message: usize) -> Self {
        let (outgoing, outbox) = mpsc::unbounded_channel();
        let (inbox, incoming) = mpsc::channel(QUEUED_MESSAGES);
        let redirects = broadcast::Sender::new(4);
        match endpoint {
            Endpoint::Process(program) => {
                // Spawned now rather than when the task first runs, so that the server starts up while we do.
                let process = stdio::spawn(program, [(); 3].map(|()| std::process::Stdio::piped()));
                tokio::spawn(async move {
                    let end = match process {
                        Ok(process) => process.run(outbox, &inbox, max_message).await,
                        Err(failure) => failure,
                    };
                    inbox.send(Incoming::Closed(end)).await
                });
            }
            Endpoint::Remote(remote) => {
                let (remote, pasted) = (remote.clone(), redirects.clone());
                tokio::spawn(async move {
                    let (program, url) = (remote.program.clone(), remote.url.clone());
                    let converse = |outbox| async {
                        match dial::Dialler::new(*remote, inbox.clone(), pasted, max_message) {
                            Ok(dialler) if dialler.remote.transport == HttpTransport::Sse => {
                                sse::run(&dialler, outbox).await
                            }
                            Ok(dialler) => http::run(dialler, outbox).await,
                            Err(failure) => failure,
                        }
                    };
                    let end = match program {
                        Some(program) => {
                            started::run(&program, &url, outbox, &inbox, converse).await
                        }
                        None => converse(outbox).await,
                    };
                    inbox.send(Incoming::Closed(end)).await
                });
            }
        }
        Self {
            outgoing,
            incoming,
            redirects,
        }
    }

    // A link that is gone has said why with `Closed`, so the errors of sending to it are dropped.

    pub fn send(&self, bytes: Bytes, headers: Vec<(String, String)>) {
        let _ = self.outgoing.send(Outgoing::Frame { bytes, headers });
    }

    /// Closes a request's own stream, if it has one.
    pub fn abort(&self, request: &Id) {
        let _ = self.outgoing.send(Outgoing::Abort(request.clone()));
    }

    pub fn close(&self, grace: Duration) {
        let _ = self.outgoing.send(Outgoing::Close(grace));
    }

    /// Finishes a login with the address that the browser was sent to.
    pub fn paste_redirect(&self, address: &str) {
        let _ = self.redirects.send(address.to_owned());
    }

    /// Waits for at least one thing to arrive. Cancelling it loses nothing.
    pub async fn receive(&mut self) -> Vec<Incoming> {
        std::future::poll_fn(|context| self.poll_receive(context)).await
    }

    pub fn poll_receive(&mut self, context: &mut std::task::Context<'_>) -> Poll<Vec<Incoming>> {
        let mut batch = Vec::new();
        if ready!(
            self.incoming
                .poll_recv_many(context, &mut batch, QUEUED_MESSAGES)
        ) == 0
        {
            batch.push(Incoming::Closed(Failure::new(
                Cause::Unreachable,
                "the connection ended",
            )));
        }
        Poll::Ready(batch)
    }
}

pub fn quit() -> Failure {
    Failure::new(Cause::Quit, "mcploupe closed the connection")
}

fn over_limit(max_message: usize) -> Failure {
    Failure::new(
        Cause::Limit,
        format!(
            "a message is over the size limit of {} MiB; --max-message raises it",
            max_message >> 20
        ),
    )
}
