//! Everything that a request may hold, by wire format.
//!
//! A member or type belongs here only if the provider runs nothing, fetches nothing and stores
//! nothing on account of it, and it buys no output past the limit on tokens. So there are no hosted
//! tools, no links, and no IDs of files or earlier responses. Labels that show in a provider's
//! dashboard (`metadata`, `user`) are left out too. So are the tools whose schema the provider
//! defines (`shell`, `bash_20250124`): a client usually runs them, but a server may do so itself.
//!
//! The lists follow the types of these Python SDKs: openai 3.76, anthropic 2.25, openrouter 1.3,
//! mistralai 3.12 and groq 1.7.

mod chat;
mod messages;
mod names;
mod responses;

pub use names::documented;

use super::shape::Members;
use super::wire::Wire;

pub fn of(wire: Wire) -> Members {
    match wire {
        Wire::Chat => chat::REQUEST,
        Wire::Responses => responses::REQUEST,
        Wire::Messages => messages::REQUEST,
    }
}
