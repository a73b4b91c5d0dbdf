//! Connects the client's core to a real link and the real clock.

use std::task::Poll;

use super::{Client, Options, Transmit};
use crate::event::Failure;
use crate::os::clock;
use crate::secrets::Secrets;
use crate::transport::{Endpoint, Incoming, Link};

pub struct Driver {
    client: Client,
    /// One for the server, and one for each of its replicas.
    links: Vec<Link>,
    /// The link that frames go to.
    current: usize,
    /// Why the first of the links closed. The client is told once all have.
    closing: Option<Failure>,
}

impl Driver {
    /// Starts connecting. Must be called within a Tokio runtime.
    pub fn start(endpoint: Endpoint, options: Options, secrets: Secrets) -> Self {
        let mut driver = Self::of(Client::new(
            endpoint,
            options,
            super::Journal::new(secrets, random_id()),
            clock::now(),
        ));
        driver.transmit();
        driver
    }

    /// Nothing is opened or sent until [`Driver::transmit`] or [`Driver::step`].
    pub fn of(client: Client) -> Self {
        Self {
            client,
            links: Vec::new(),
            current: 0,
            closing: None,
        }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The client, with its time brought up to date for a command.
    pub fn client_mut(&mut self) -> &mut Client {
        self.client.set_time(clock::now());
        &mut self.client
    }

    /// Hands the link whatever the client wants done.
    pub fn transmit(&mut self) {
        while let Some(transmit) = self.client.poll_transmit() {
            match (transmit, self.links.get(self.current)) {
                (Transmit::Open(endpoint), _) => {
                    let options = &self.client.options;
                    let endpoints = std::iter::once(&endpoint).chain(&options.replicas);
                    self.links = endpoints
                        .map(|endpoint| Link::open(endpoint, options.max_message))
                        .collect();
                    (self.current, self.closing) = (0, None);
                }
                (Transmit::Turn(replica), _) => self.current = replica,
                (Transmit::Frame { bytes, headers }, Some(link)) => link.send(bytes, headers),
                (Transmit::Abort(request), _) => {
                    self.links.iter().for_each(|link| link.abort(&request));
                }
                (Transmit::Redirect(address), Some(link)) => link.paste_redirect(&address),
                (Transmit::Close(grace), _) => self.links.iter().for_each(|link| link.close(grace)),
                (_, None) => {}
            }
        }
    }

    /// Waits until something happens, and has the client deal with it. Cancelling it loses nothing.
    pub async fn step(&mut self) {
        self.transmit();
        let timeout = self.client.poll_timeout();
        let (links, has_link) = (&mut self.links, self.client.has_link());
        let arrivals = std::future::poll_fn(|context| {
            let mut arrived = links
                .iter_mut()
                .enumerate()
                .filter(|_| has_link)
                .map(|(index, link)| link.poll_receive(context).map(|batch| (index, batch)));
            arrived.find(Poll::is_ready).unwrap_or(Poll::Pending)
        });
        let (index, batch) = tokio::select! {
            biased;
            arrived = arrivals => arrived,
            () = clock::until(timeout) => (0, Vec::new()),
        };
        for incoming in batch {
            let incoming = match incoming {
                Incoming::Closed(why) if self.links.len() > 1 => {
                    self.links.remove(index);
                    self.closing.get_or_insert(why);
                    self.links
                        .iter()
                        .for_each(|link| link.close(std::time::Duration::ZERO));
                    continue;
                }
                Incoming::Closed(why) => Incoming::Closed(self.closing.take().unwrap_or(why)),
                other => other,
            };
            self.client.handle(clock::now(), incoming);
        }
        // Also after arrivals, or a server that never pauses would never time out.
        if timeout.is_some_and(|timeout| timeout <= clock::now()) {
            self.client.handle_timeout(clock::now());
        }
        self.transmit();
    }
}

/// Processes that add to one recording must not number their connections alike.
pub fn random_id() -> crate::event::ConnectionId {
    uuid::Uuid::new_v4().as_fields().0
}
