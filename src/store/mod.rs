//! The state directory: the ledger, the private log, proposals and snapshots.

#![forbid(unsafe_code)]

mod database;
mod git;
mod ledger;
mod log;
mod proposals;
mod snapshots;
mod source;
mod staging;
mod state;
pub mod tree;

pub use ledger::{Account, Admission, CallId, Ledger, OpenTurn, Permit, Statement, View};
pub use log::{Line, Log};
pub use proposals::Proposals;
pub use snapshots::{Snapshot, Snapshots};
pub use source::{Source, Sources};
pub use staging::Staging;
pub use state::{State, make_once, open_lock};
