//! Asks GitHub for lists and IDs, and remembers the answers. While GitHub cannot be reached, the
//! last answers count: an outage must not keep an owner from removing a caller.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::github::{Client, Ids, Server};
use crate::parallel::{self, NETWORK_THREADS};
use crate::values::RepoName;

/// With more names of one owner than this, reading its list takes fewer requests than asking for
/// each, unless it has thousands.
const MANY_NAMES: usize = 32;

pub struct Directory {
    server: Server,
    /// By owner.
    lists: HashMap<String, Ids>,
    /// `None` for a name that GitHub was asked about, and has never known.
    ids: HashMap<RepoName, Option<u64>>,
}

impl Directory {
    pub fn new(server: Server) -> Self {
        Self { server, lists: HashMap::new(), ids: HashMap::new() }
    }

    /// The owner's repositories.
    pub fn list(&mut self, owner: &str) -> Result<Ids> {
        let listed =
            Client::for_listing(&self.server, owner).and_then(|client| client.repos_of(owner));
        match listed.with_context(|| format!("cannot list the repositories of {owner}")) {
            Ok(listed) => {
                self.ids.extend(listed.iter().map(|(name, id)| (name.clone(), Some(*id))));
                self.lists.insert(owner.to_owned(), listed.clone());
                Ok(listed)
            }
            Err(fault) => {
                let Some(earlier) = self.lists.get(owner) else { return Err(fault) };
                tracing::warn!("{fault:#}; going on with the last list");
                Ok(earlier.clone())
            }
        }
    }

    /// The last ID that GitHub gave for this name.
    pub fn id(&self, name: &RepoName) -> Option<u64> {
        *self.ids.get(name)?
    }

    /// Asks for the IDs of `names`, and stops at the first fault. That is an error only if GitHub
    /// has never answered for one of them.
    pub fn look_up(&mut self, names: &[RepoName], timeout: Option<Duration>) -> Result<()> {
        let asked = self.ask(names, timeout);
        if names.iter().all(|name| self.ids.contains_key(name)) { Ok(()) } else { asked }
    }

    fn ask(&mut self, names: &[RepoName], timeout: Option<Duration>) -> Result<()> {
        let mut by_owner: BTreeMap<&str, Vec<&RepoName>> = BTreeMap::new();
        names.iter().for_each(|name| by_owner.entry(name.owner()).or_default().push(name));
        for (owner, mut names) in by_owner {
            if names.len() > MANY_NAMES {
                let listed = self.list(owner)?;
                names.retain(|name| !listed.contains_key(name));
            }
            let client = Client::for_listing(&self.server, owner)?;
            for some in names.chunks(NETWORK_THREADS) {
                let ask = |name| client.id_of(name, timeout);
                for (&name, id) in some.iter().zip(parallel::map(some.to_vec(), some.len(), ask)) {
                    let id = id.with_context(|| format!("cannot look up {name} on GitHub"))?;
                    self.ids.insert(name.clone(), id.or(self.id(name)));
                }
            }
        }
        Ok(())
    }
}
