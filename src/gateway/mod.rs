//! What a container, or an MCP client, may talk to.

#![forbid(unsafe_code)]

pub mod accept;
pub mod egress;
pub mod identity;
pub mod mcp;
pub mod model;
pub mod port;
pub mod remote;
pub mod toolbox;
pub mod upstream;

/// The gateway runs on one thread. Work that blocks must be moved to another.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()
}
