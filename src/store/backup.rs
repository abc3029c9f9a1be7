//! A copy of all that a state directory cannot make again.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Ledger, State, database, ledger, log, proposals};

/// Makes `folder` a state directory with the same databases. It is safe beside a live broker,
/// and upgrades no format, so an earlier release can still use both directories.
pub fn backup(state: &State, folder: &Path) -> Result<()> {
    let from = state.path();
    ensure!(
        [ledger::FILE, log::FILE].iter().any(|name| from.join(name).exists()),
        "there is no ledger in {}; name the state directory with --state",
        from.display()
    );
    Ledger::check(state)?;
    let copy = State::open(Some(folder))?;
    // The log first, so that the copy's ledger is never the older of the two.
    let files = [log::FILE, ledger::FILE, proposals::FILE];
    ensure!(
        !files.iter().any(|name| copy.path().join(name).exists()),
        "{} already holds a ledger or a log; name a new directory",
        folder.display()
    );
    for name in files.into_iter().filter(|name| from.join(name).exists()) {
        database::copy(&from.join(name), &copy.path().join(name))?;
    }
    Ok(File::open(copy.path())?.sync_all()?)
}
