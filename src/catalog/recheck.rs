//! Notices a name that has passed to another repository since the workflow was loaded.
//!
//! git fetches by name. Without this check, a service that refreshes its snapshots would serve the
//! other repository, which may be sealed, under the rules of the first.

use std::collections::HashSet;

use super::directory::Directory;
use crate::store::Sources;
use crate::values::RepoName;
use crate::workflow::Workflow;

/// The repositories fetched from GitHub for which it no longer gives the ID that they were loaded
/// with. Each is logged. It blocks while it asks GitHub.
pub fn unconfirmed(sources: &Sources, workflow: &Workflow) -> HashSet<RepoName> {
    let mut repos = workflow.repos();
    repos.retain(|&name, repo| {
        repo.id.is_some()
            && !repo.is_sealed()
            && sources.name_on_github(name).as_ref() == Some(name)
    });
    let names: Vec<RepoName> = repos.keys().copied().cloned().collect();
    let mut directory = Directory::new(sources.server().clone());
    let asked = directory.look_up(&names, None);
    repos.retain(|name, repo| directory.id(name) != repo.id);
    match asked {
        Err(fault) => {
            tracing::warn!("cannot refresh {} of the repositories: {fault:#}", repos.len())
        }
        Ok(()) => repos.keys().for_each(|name| {
            tracing::warn!(
                "cannot refresh {name}: on GitHub it is gone, or is now another repository; reload \
                 the workflow"
            );
        }),
    }
    repos.into_keys().cloned().collect()
}
