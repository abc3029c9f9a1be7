//! What a container, or an MCP client, may talk to.

#![forbid(unsafe_code)]

pub mod accept;
pub mod egress;
pub mod mcp;
pub mod model;
pub mod port;
pub mod toolbox;
pub mod upstream;

/// One thread is enough: whatever blocks has a thread of its own.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()
}
