//! GitHub's REST API: signing in, listing repositories, and the tools with which agents read.

#![forbid(unsafe_code)]

mod app;
mod blocking;
mod client;
mod download;
mod listing;
#[cfg(test)]
#[path = "../../tests/support/github/mod.rs"]
pub mod mock;
mod paced;
mod reads;
mod repository;
mod request;
mod server;
mod token;

pub use app::app_key_file;
pub use client::{Client, Error};
pub use listing::Ids;
pub use paced::Paced;
pub use reads::{Metered, Reads};
pub use repository::{Comparison, Repository, file_content};
pub use request::Request;
pub use server::{Server, repo_at};
pub use token::Token;
