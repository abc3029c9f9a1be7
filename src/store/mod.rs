//! The state directory: the ledger, the private log, proposals and snapshots.

#![forbid(unsafe_code)]

mod backup;
mod database;
mod export;
mod in_use;
mod ledger;
mod log;
mod once;
mod proposals;
mod prune;
pub mod seal;
mod snapshots;
mod source;
mod staging;
#[cfg(test)]
mod staging_tests;
mod state;
mod temp_folder;
pub mod tree;

pub use backup::backup;
#[cfg(test)]
pub use ledger::PRETENDED_TIME;
pub use ledger::{
    Account, Admission, Approval, CallId, Counter, Ledger, MAX_WAITING_APPROVALS, OpenTurn,
    Payment, Permit, Proposal, RunSummary, Statement, View, Waiting, caller_name,
};
pub use log::{Line, Log};
pub use once::make_intact;
pub use proposals::Proposals;
pub use snapshots::{Snapshot, Snapshots};
pub use source::{Source, Sources};
pub use staging::Staging;
pub use state::{State, open_lock, remove_all};
pub use temp_folder::TempFolder;
