//! A ticket server to try everything on: five task-shaped tools, or the same backend done badly as 34 endpoints.

mod facade;
mod library;
mod mirror;
mod server;
mod tickets;

use std::pin::Pin;
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use self::server::TicketServer;

/// The two built-in servers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demo {
    Tickets,
    /// The same backend, done badly.
    Mirror,
}

/// The future is boxed so that its code is compiled here. That of an `async fn` is compiled in the crate that awaits it.
pub fn serve_stdio(demo: Demo) -> Pin<Box<dyn Future<Output = anyhow::Result<()>>>> {
    Box::pin(async move {
        let (server, (mut feed, input)) = (TicketServer::new(demo), tokio::io::duplex(64 << 10));
        let has_input_ended = server.has_input_ended.clone();
        tokio::spawn(async move {
            let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut feed).await;
            has_input_ended.send_replace(true);
        });
        let serving = server.serve((input, tokio::io::stdout())).await?;
        serving.waiting().await?;
        Ok(())
    })
}

/// Streamable HTTP at `/mcp`. All connections share one store.
pub fn router(demo: Demo) -> axum::Router {
    let server = TicketServer::new(demo);
    let sessions = Arc::new(LocalSessionManager::default());
    axum::Router::new().route_service(
        "/mcp",
        StreamableHttpService::new(
            move || Ok(server.clone()),
            sessions,
            StreamableHttpServerConfig::default(),
        ),
    )
}
