//! Connects the client's core to a real link and the real clock.

use super::{Client, Options, Transmit};
use crate::os::clock;
use crate::secrets::Secrets;
use crate::transport::{Endpoint, Link};

pub struct Driver {
    client: Client,
    link: Option<Link>,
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
        Self { client, link: None }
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
            match (transmit, &self.link) {
                (Transmit::Open(endpoint), _) => {
                    self.link = Some(Link::open(&endpoint, self.client.options.max_message));
                }
                (Transmit::Frame { bytes, headers }, Some(link)) => link.send(bytes, headers),
                (Transmit::Abort(request), Some(link)) => link.abort(&request),
                (Transmit::Redirect(address), Some(link)) => link.paste_redirect(&address),
                (Transmit::Close(grace), Some(link)) => link.close(grace),
                (_, None) => {}
            }
        }
    }

    /// Waits until something happens, and has the client deal with it. Cancelling it loses nothing.
    pub async fn step(&mut self) {
        self.transmit();
        let timeout = self.client.poll_timeout();
        let link = self.link.as_mut().filter(|_| self.client.has_link());
        let arrivals = async {
            match link {
                Some(link) => link.receive().await,
                None => std::future::pending().await,
            }
        };
        let batch = tokio::select! {
            biased;
            batch = arrivals => batch,
            () = clock::until(timeout) => Vec::new(),
        };
        for incoming in batch {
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
