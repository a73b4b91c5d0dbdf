//! One fresh server from its setup to its teardown: a connection for each caller, and for each replica where that has a session.

use std::cell::RefCell;
use std::sync::atomic::Ordering;

use super::connection::Connection;
use super::scene::{Scene, Trouble};
use super::{Run, Summary};
use crate::app::locate::place::Place;
use crate::client::Options;
use crate::event::Time;
use crate::os::clock;
use crate::protocol::{Era, ListKind};
use crate::schema::Checker;
use crate::suite::file::Surroundings;
use crate::transport::Endpoint;

pub(super) struct Stage<'a> {
    pub run: &'a Run,
    summary: &'a RefCell<Summary>,
    pub scene: Scene,
    /// When the setup began. A time since then is a time of this run.
    pub since: Time,
    lists: Vec<ListKind>,
    /// One for each replica.
    places: Vec<Place>,
    /// Each comes after the one whose process it uses.
    connections: Vec<Connection>,
    /// How many steps have been sent, which tells whose turn is next.
    sent: usize,
}

impl<'a> Stage<'a> {
    pub(super) async fn start(
        file: &Surroundings,
        lists: Vec<ListKind>,
        run: &'a Run,
        summary: &'a RefCell<Summary>,
    ) -> Result<Self, Trouble> {
        let (since, scene) = (clock::now(), Scene::start(file, run).await?);
        let more = (1..run.replicas).map(|_| scene.place.with_new_port());
        let places = std::iter::once(scene.place.clone()).chain(more).collect();
        Ok(Self {
            run,
            summary,
            scene,
            since,
            lists,
            places,
            connections: Vec::new(),
            sent: 0,
        })
    }

    /// Without sessions, one connection spreads its requests over all replicas.
    fn has_sessions(&self) -> bool {
        self.run
            .setup
            .options
            .protocol
            .as_ref()
            .is_none_or(|revision| revision.era() == Era::Legacy)
    }

    /// Over HTTP, only a caller with variables has processes of their own.
    fn shares_process(&self, caller: Option<&str>) -> bool {
        let caller = caller.and_then(|name| self.run.setup.callers.get(name));
        matches!(self.run.server.template, Endpoint::Remote(_))
            && caller.is_none_or(|caller| caller.env.is_empty())
    }

    fn open(&mut self, caller: Option<&str>, replica: usize) -> Result<usize, Trouble> {
        if let Some(index) = self
            .connections
            .iter()
            .position(|it| it.caller.as_deref() == caller && it.replica == replica)
        {
            return Ok(index);
        }
        let shares = self.shares_process(caller);
        let host = self.connections.iter().position(|it| {
            shares && it.replica == replica && self.shares_process(it.caller.as_deref())
        });
        let server_at = |place: &Place| {
            let place = if caller.is_none() || shares {
                place.clone()
            } else {
                place.with_new_port()
            };
            let mut server = self.scene.server(caller, Some(place))?;
            if let Endpoint::Remote(remote) = &mut server.endpoint {
                remote.program.take_if(|_| host.is_some());
            }
            Ok::<_, Trouble>(server)
        };
        let others = self.places.iter().skip(1).filter(|_| !self.has_sessions());
        let options = Options {
            lists: self.lists.clone(),
            listens: true,
            replicas: others
                .map(|place| Ok(server_at(place)?.endpoint))
                .collect::<Result<_, Trouble>>()?,
            awaits_discover: self.run.is_slow_to_start.load(Ordering::Relaxed),
            ..self.run.setup.options.clone()
        };
        let mut connection = Connection::open(
            server_at(&self.places[replica])?,
            replica,
            options,
            self.run,
        )?;
        connection.host = host;
        self.connections.push(connection);
        // The server is starting meanwhile.
        Checker::warm_up();
        Ok(self.connections.len() - 1)
    }

    /// Waits until the caller's connection whose turn it is has listed, and gives its index.
    pub(super) async fn ready(&mut self, caller: Option<&str>) -> Result<usize, Trouble> {
        let replica = if self.has_sessions() {
            self.sent % self.places.len()
        } else {
            0
        };
        let index = self.open(caller.or(self.run.caller.as_deref()), replica)?;
        if let Some(host) = self.connections[index].host {
            self.connections[host].await_replicas().await;
        }
        self.connections[index].ready().await?;
        Ok(index)
    }

    /// The connection for the next step.
    pub(super) async fn next(&mut self, caller: Option<&str>) -> Result<usize, Trouble> {
        let index = self.ready(caller).await;
        self.sent += 1;
        index
    }

    pub(super) fn connection(&mut self, index: usize) -> &mut Connection {
        &mut self.connections[index]
    }

    /// A call may change what the server lists for every caller.
    pub(super) fn note(&mut self, call: &crate::session::Call) {
        self.connections
            .iter_mut()
            .for_each(|connection| connection.definitions.note(call));
    }

    /// A server that has died or is stuck is started again for the next test.
    pub(super) async fn recover(&mut self) {
        for index in 0..self.connections.len() {
            if self.connections[index].is_lost().await {
                return self.stop_processes().await;
            }
        }
    }

    /// The next step starts them again, in the same folder.
    pub(super) async fn stop_processes(&mut self) {
        while let Some(connection) = self.connections.pop() {
            let mut engine = connection.close().await;
            self.run
                .is_slow_to_start
                .fetch_or(engine.client().options.awaits_discover, Ordering::Relaxed);
            self.summary.borrow_mut().add(&mut engine);
        }
    }

    pub(super) async fn close(mut self) -> Result<(), Trouble> {
        self.stop_processes().await;
        self.scene.close().await
    }
}
