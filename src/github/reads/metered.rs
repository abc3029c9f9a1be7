//! The repositories that an agent may learn of only through an enclave.
//!
//! They are known by name, and by GitHub's ID, which stays the same through a rename. All of it is
//! gathered before the agent starts, so that no read waits for the ledger while an enclave runs.

use std::collections::HashSet;

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::github::{Client, Error, Request};
use crate::values::RepoName;
use crate::workflow::Workflow;

#[derive(Default)]
pub struct Metered {
    workflow: Workflow,
    names: Vec<RepoName>,
    ids: HashSet<u64>,
    /// The names that came without an ID, as a sealed repository's does.
    unidentified: Vec<RepoName>,
    found_ids: OnceCell<HashSet<u64>>,
}

impl Metered {
    /// `of_run` are metered in this run, perhaps by an earlier workflow. `recorded` has each name
    /// that the ledger knows, beside an ID that it has had.
    pub fn new(workflow: Workflow, of_run: Vec<RepoName>, recorded: &[(RepoName, u64)]) -> Self {
        let named = workflow.repos().into_keys().filter(|name| workflow.metered_as(name).is_some());
        let mut names: Vec<_> = named.cloned().chain(of_run).collect();
        names.sort();
        names.dedup();
        let mut metered = Self { workflow, names, ..Self::default() };
        let repos = metered.workflow.repos();
        let present = repos.iter().filter_map(|(name, repo)| Some((*name, repo.id?)));
        let (closed, open): (Vec<_>, Vec<_>) =
            present.partition(|(name, _)| metered.has_name(name));
        // Naming a repository afresh in the workflow overrides what held under its earlier names.
        let is_reopened = |id: &u64| open.iter().any(|(_, open)| open == id);
        let earlier =
            recorded.iter().filter(|(name, id)| metered.has_name(name) && !is_reopened(id));
        let ids = earlier.map(|(_, id)| *id).chain(closed.iter().map(|(_, id)| *id)).collect();
        let has_id = |name: &&RepoName| closed.iter().any(|(known, _)| known == name);
        let unidentified = metered.names.iter().filter(|name| !has_id(name)).cloned().collect();
        (metered.ids, metered.unidentified) = (ids, unidentified);
        metered
    }

    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.workflow.patterns().next().is_none()
    }

    pub fn has_name(&self, repo: &RepoName) -> bool {
        self.names.contains(repo) || self.workflow.metered_as(repo).is_some()
    }

    /// Whether a repository, as GitHub's answers describe one, is known to be metered.
    pub(super) fn has(&self, repository: &Value) -> bool {
        let name = repository["full_name"].as_str().and_then(|name| name.parse().ok());
        let is_found = |id| self.found_ids.get().is_some_and(|ids| ids.contains(&id));
        name.is_some_and(|name| self.has_name(&name))
            || repository["id"].as_u64().is_some_and(|id| self.ids.contains(&id) || is_found(id))
    }

    /// Asks GitHub, once, for the IDs that are missing. What the token cannot see under its old
    /// name, it cannot read under a new one.
    pub(super) async fn identify(&self, client: &Client) -> Result<(), Error> {
        let find = async || {
            let mut ids = HashSet::new();
            for name in &self.unidentified {
                match client.send::<Value>(&Request::get(name, "")).await {
                    Ok(page) => ids.extend(page.value["id"].as_u64()),
                    Err(Error::Moved(Some(id))) => ids.extend([id]),
                    Err(error) if error.is_out_of_sight() => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(ids)
        };
        self.found_ids.get_or_try_init(find).await.map(drop)
    }
}
