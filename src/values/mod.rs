//! Small value types that many modules share. They import nothing else of Pinhole's.

#![forbid(unsafe_code)]

mod engine;
mod limits;
mod repo;
mod run;

pub use engine::{Engine, Profile};
pub use limits::{Limits, whole_number};
pub use repo::RepoName;
pub use run::RunId;
