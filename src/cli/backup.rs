//! `pinhole backup` and `pinhole recover`.

use std::path::Path;

use anyhow::Result;

use super::options::Common;
use super::output::say;
use crate::store::{self, Ledger};

pub fn backup(common: &Common, folder: &Path) -> Result<bool> {
    store::backup(&*common.state()?, folder)?;
    say!("{} now holds the ledger, the private log and the proposals.", folder.display())?;
    say!("It is as private as the state directory, and works as one with --state.")?;
    Ok(true)
}

pub fn recover(common: &Common) -> Result<bool> {
    match Ledger::recover(&*common.state()?)? {
        0 => say!("The private log has no call that the ledger lacks."),
        1 => say!("Entered 1 call from the private log."),
        calls => say!("Entered {calls} calls from the private log."),
    }?;
    Ok(true)
}
