//! The gateway: the servers that a container or an MCP client may talk to, and the clients with
//! which Pinhole reaches other MCP servers.
//!
//! | Module | Job |
//! |---|---|
//! | `accept`, `port` | Accept connections, within limits |
//! | `mcp`, `toolbox` | Serve tools over MCP |
//! | `model` | The proxy to model providers, which holds their keys |
//! | `egress` | The proxy to the domains that a workflow allows |
//! | `upstream` | The client of a workflow's `mcp-servers` |
//! | `remote` | The client of another Pinhole, for `call --remote` |
//! | `identity` | Gets an Actions job's identity token for those two clients |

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
