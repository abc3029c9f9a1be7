//! GitHub's REST API, and the tools that read from it.

#![forbid(unsafe_code)]

mod client;
mod contents;
mod integrity;
mod issues;
#[cfg(test)]
#[path = "../../tests/support/github.rs"]
pub mod mock;
mod paced;
mod reads;
mod repository;
mod request;
mod server;
#[cfg(test)]
mod tests;
mod token;

pub use client::{Client, Error};
pub use paced::Paced;
pub use reads::Reads;
pub use repository::{Comparison, Repository, is_commit_id, is_ref_name};
pub use request::Request;
pub use server::{Server, repo_at};
pub use token::Token;
