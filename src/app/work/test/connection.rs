//! One caller's connection to a server under test.

use std::time::Duration;

use super::Run;
use super::definitions::Definitions;
use super::scene::Trouble;
use crate::app::engine::{Engine, Handle, Spawned};
use crate::app::locate::server::Server;
use crate::client::Options;
use crate::os::clock;
use crate::session::CallId;
use crate::transport::Endpoint;
use crate::transport::restarts::dial;

/// A server may log a call's failure just after its answer. It is given this long for each further line.
const STDERR_WAIT: Duration = Duration::from_millis(15);
const LONGEST_STDERR_WAIT: Duration = Duration::from_millis(100);
/// After this many failures with no such line, the server is taken not to log that way.
const FRUITLESS_WAITS: usize = 20;

pub(super) struct Connection {
    pub caller: Option<String>,
    pub replica: usize,
    engine: Spawned,
    pub definitions: Definitions,
    /// A call has timed out, and the server may still be stuck in it.
    pub is_stuck: bool,
    /// The connection that has started the process which this one uses.
    pub host: Option<usize>,
    has_listed: bool,
    fruitless_waits: usize,
    /// The addresses of the other replicas, until they are known to listen.
    awaited: Vec<url::Url>,
}

impl Connection {
    pub(super) fn open(
        server: Server,
        replica: usize,
        options: Options,
        run: &Run,
    ) -> Result<Self, Trouble> {
        let (caller, sink) = (
            server.caller.clone(),
            run.setup.sink().map_err(|error| format!("{error:#}"))?,
        );
        let address = |endpoint: &Endpoint| {
            if let Endpoint::Remote(remote) = endpoint {
                Some(remote.url.clone())
            } else {
                None
            }
        };
        let awaited = options.replicas.iter().filter_map(address).collect();
        let mut engine = Engine::start(server, options, sink, &run.setup.secrets);
        engine.deadline = run.deadline;
        Ok(Self {
            caller,
            replica,
            engine: engine.spawn(),
            definitions: Definitions::default(),
            is_stuck: false,
            host: None,
            has_listed: false,
            fruitless_waits: 0,
            awaited,
        })
    }

    pub(super) fn server(&self) -> &Handle {
        &self.engine.handle
    }

    /// Waits until the server has listed.
    pub(super) async fn ready(&mut self) -> Result<(), Trouble> {
        if self.has_listed {
            return Ok(());
        }
        let Err(failure) = self.server().listed().await else {
            self.has_listed = true;
            return Ok(());
        };
        let output = self
            .server()
            .look(|session| session.connection().map(|it| it.stderr.lines()))
            .await;
        Err(Trouble {
            failure,
            output: output.ok().flatten().unwrap_or_default(),
            line: None,
        })
    }

    /// Waits until every replica listens, or this connection ends.
    pub(super) async fn await_replicas(&mut self) {
        for address in std::mem::take(&mut self.awaited) {
            let deadline = clock::now().after(Duration::from_mins(1));
            while dial(&address).await.is_none()
                && clock::now() < deadline
                && self.server().listed().await.is_ok()
            {
                tokio::time::sleep(STDERR_WAIT).await;
            }
        }
    }

    pub(super) async fn is_lost(&self) -> bool {
        self.is_stuck || self.server().has_ended().await
    }

    /// The numbers of the processes that a call's requests went to, from 1.
    pub(super) async fn processes_of(&self, call: CallId) -> Vec<usize> {
        let turns = self.server().until(move |client| {
            Some(
                client
                    .turns
                    .iter()
                    .filter(|turn| turn.0 == call)
                    .map(|turn| turn.1 + 1)
                    .collect::<Vec<_>>(),
            )
        });
        turns
            .await
            .ok()
            .filter(|turns| !turns.is_empty())
            .unwrap_or(vec![self.replica + 1])
    }

    pub(super) async fn stderr_count(&self) -> usize {
        self.server()
            .look(|session| session.connection().map_or(0, |it| it.stderr.count))
            .await
            .unwrap_or(0)
    }

    /// Waits for what the server logs just after a failure. The next call would be blamed for that.
    async fn await_stderr(&mut self) {
        let (began, mut count) = (clock::now(), self.stderr_count().await);
        self.fruitless_waits += 1;
        while self.fruitless_waits <= FRUITLESS_WAITS
            && clock::now().since(began) < LONGEST_STDERR_WAIT
        {
            let more = self.server().until(move |client| {
                Some(client.session().connection()?.stderr.count).filter(|now| *now > count)
            });
            let Ok(Ok(more)) = tokio::time::timeout(STDERR_WAIT, more).await else {
                break;
            };
            (count, self.fruitless_waits) = (more, 0);
        }
    }

    pub(super) async fn stderr_of(&mut self, call: CallId) -> Vec<String> {
        self.await_stderr().await;
        self.server()
            .look(move |session| session.calls[call].stderr.lines())
            .await
            .unwrap_or_default()
    }

    /// What the server has written since it had written this many lines.
    pub(super) async fn stderr_since(&mut self, count: usize) -> Vec<String> {
        self.await_stderr().await;
        let since = move |session: &crate::session::Session| {
            let stderr = &session.connection()?.stderr;
            let mut lines = stderr.lines();
            Some(lines.split_off(lines.len().saturating_sub(stderr.count - count)))
        };
        self.server()
            .look(since)
            .await
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub(super) async fn close(self) -> Engine {
        self.engine.close().await
    }
}
