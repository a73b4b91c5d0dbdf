//! Experiments on how a server starts and ends, which call no tool.

use std::time::Duration;

use crate::app::engine::Handle;
use crate::audit::probing::{Lapse, LapseKind};
use crate::event::Failure;
use crate::os::clock;
use crate::protocol::{ListKind, Revision};
use crate::session::Connection;
use crate::transport::Endpoint;

/// The official clients send SIGTERM after this long.
const LEAVING: Duration = Duration::from_secs(2);
/// A server that ignores `initialize` gets this long, and a few times what it took to start.
const GREETING: Duration = Duration::from_secs(3);

/// Ends a server on stdio as hosts do, by closing its input.
pub(crate) async fn outlives_input(server: &Handle) -> Option<Lapse> {
    let began = server.until(|client| {
        let is_tried = client.is_ready() && matches!(client.endpoint(), Endpoint::Process(_));
        Some(is_tried.then(|| {
            client.close_within(LEAVING);
            clock::now()
        }))
    });
    let began = began.await.ok()??;
    server.until(|client| client.end().map(drop)).await.ok()?;
    let message = format!(
        "it was still running {} s after its input was closed",
        LEAVING.as_secs()
    );
    (clock::now().since(began) >= LEAVING)
        .then(|| Lapse::of_server(LapseKind::OutlivesInput, message))
}

/// Whether the era was left to us and came out as the modern one, so that there is another to try.
pub(crate) async fn has_other_era(server: &Handle) -> bool {
    let has = server.until(|client| {
        Some(
            client.options.protocol.is_none()
                && client.session().server().is_some_and(Connection::is_modern),
        )
    });
    has.await.unwrap_or(false)
}

/// Starts anew in the legacy era. False if the server does not speak it, and a lapse if it does and cannot list its tools.
pub(crate) async fn speak_legacy(server: &Handle) -> Result<bool, Lapse> {
    let usual = server.until(|client| {
        let took = client
            .session()
            .server()
            .map(Connection::start_took)
            .unwrap_or_default();
        let usual = client.options.connect_timeout;
        (client.options.protocol, client.options.connect_timeout) =
            (Some(Revision::legacy()), usual.min(GREETING + 4 * took));
        Some(usual)
    });
    let Ok(usual) = usual.await else {
        return Ok(false);
    };
    let listed = server.restart().await;
    server.command(move |client| client.options.connect_timeout = usual);
    let trouble = server.look(move |session| {
        let revision = session
            .connection()?
            .revision
            .clone()
            .filter(|_| !session.connection().is_some_and(Connection::is_modern))?;
        let why = listed.err().map(|failure| failure.message).or(session
            .listing(ListKind::Tools)
            .state
            .trouble()
            .map(str::to_owned));
        Some(why.map(|why| {
            format!(
                "it lists its tools in {}, and in the legacy {revision} {why}",
                Revision::MODERN
            )
        }))
    });
    match trouble.await.ok().flatten() {
        Some(Some(message)) => Err(Lapse::of_server(LapseKind::OtherEra, message)),
        greeted => Ok(greeted.is_some()),
    }
}

/// Starts anew in the era that the server prefers.
pub(crate) async fn speak_newest(server: &Handle) -> Result<(), Failure> {
    server.command(|client| client.options.protocol = None);
    server.restart().await
}

/// All that `check` tries without probes on a server that has [another era](has_other_era). It ends on a new connection.
pub(crate) async fn try_both_eras(server: &Handle) -> Result<Vec<Lapse>, Failure> {
    let lapses = [
        outlives_input(server).await,
        speak_legacy(server).await.err(),
    ];
    speak_newest(server).await?;
    Ok(lapses.into_iter().flatten().collect())
}
