//! Gets the next test's first call ready while the server works, and sends it as soon as the server has answered.
//!
//! The answer is then checked while the server works again. The server sees the same calls in the same order, each
//! after its answer to the one before.

use crate::app::live::server::LiveServer;
use crate::client::PreparedCall;
use crate::event::Origin;
use crate::protocol::{ListKind, Request};

pub(super) struct NextCall {
    call: PreparedCall,
    /// That of the listing which the call was held to.
    version: u64,
}

impl NextCall {
    pub(super) fn prepare(request: Request, live: &mut LiveServer) -> Option<Self> {
        Some(Self {
            version: live.client().session().listing(ListKind::Tools).version,
            call: live.client_mut().prepare(Origin::User, request).ok()?,
        })
    }

    /// Sends nothing if the server has ended, or its tools may have changed since the call was prepared.
    pub(super) async fn send(self, live: &mut LiveServer) -> Option<PreparedCall> {
        let client = live.client_mut();
        let tools = client.session().listing(ListKind::Tools);
        if !client.has_listed() || tools.is_announced || tools.version != self.version {
            return None;
        }
        client.send(&self.call);
        live.driver.transmit();
        // Another task does the writing.
        tokio::task::yield_now().await;
        Some(self.call)
    }
}
