//! Standing in a server's place: the mock and the proxy.

pub(crate) mod mock;
mod mock_index;
pub(crate) mod mock_server;
pub(crate) mod proxy;
pub(crate) mod traffic;
pub(crate) mod understudy;
