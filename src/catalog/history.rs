//! The names that repositories have had, which the ledger keeps beside GitHub's IDs.

use std::path::PathBuf;

use anyhow::Result;

use super::expand::Names;
use crate::github::Ids;
use crate::store::{Ledger, State};
use crate::values::RepoName;

/// How an identity starts that is GitHub's ID of a repository.
const GITHUB: &str = "github ";

pub struct History {
    /// The state directory, unless it is the default one.
    pub state: Option<PathBuf>,
}

impl History {
    /// From here on, the ledger counts all names of each of these repositories as one.
    pub fn record(&self, ids: &Ids) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let state = State::open(self.state.as_deref())?;
        Ledger::open(&state)?.link(ids.iter().map(|(name, id)| (name.to_string(), identity(*id))))
    }

    /// Every name that was recorded for these repositories. It makes no state directory.
    pub fn names(&self, listed: &Ids) -> Result<Names> {
        let path = self.state.clone().or_else(|| State::default_path().ok());
        let Some(path) = path.filter(|path| State::is_at(path)) else { return Ok(Names::new()) };
        let state = State::open(Some(&path))?;
        let ledger = Ledger::open(&state)?;
        let names_of = |&id: &u64| {
            let names = ledger.names_of(&identity(id))?;
            Ok((id, names.iter().filter_map(|name| name.parse().ok()).collect()))
        };
        listed.values().map(names_of).collect()
    }
}

/// Every name of a repository that the ledger knows, beside each ID that it has had.
pub fn recorded_ids(ledger: &Ledger) -> Result<Vec<(RepoName, u64)>> {
    let read = |(name, identity): (String, String)| {
        Some((name.parse().ok()?, identity.strip_prefix(GITHUB)?.parse().ok()?))
    };
    Ok(ledger.links()?.into_iter().filter_map(read).collect())
}

fn identity(id: u64) -> String {
    format!("{GITHUB}{id}")
}
