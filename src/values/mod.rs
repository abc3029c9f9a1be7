//! Small value types that many modules share. They import nothing else of Pinhole's.

#![forbid(unsafe_code)]

mod cap;
mod contents;
mod engine;
mod limits;
mod login;
mod pattern;
mod repo;
mod revision;
mod run;
mod runtime;
mod tools;

pub use cap::{Cap, duration};
pub use contents::Contents;
pub use engine::{Engine, Profile, Wire};
pub use limits::{Limits, whole_number};
pub use login::is_login;
pub use pattern::{RepoPattern, fits_stars};
pub use repo::RepoName;
pub use revision::{is_commit_id, is_ref_name};
pub use run::RunId;
pub use runtime::Runtime;
pub use tools::Tools;
