//! Turning patterns into repositories.
//!
//! Guarantees that each repository has one set of rules in all entries: those of its exact name, or
//! else the strictest of those that apply. Nothing here asks GitHub.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use crate::github::Ids;
use crate::values::{Cap, RepoName, RepoPattern};
use crate::workflow::{Repo, Workflow};

/// By ID, the names that a repository is known to have had.
pub type Names = HashMap<u64, BTreeSet<RepoName>>;

/// Adds to each entry what its patterns match in `listed`.
pub fn expand(workflow: &mut Workflow, listed: &Ids, names: &Names) -> Result<()> {
    let matches_nothing = |pattern: &RepoPattern| !listed.keys().any(|name| pattern.matches(name));
    if let Some((pattern, _)) = workflow.patterns().find(|(pattern, _)| matches_nothing(pattern)) {
        bail!(
            "{}: {pattern} matches no repository that GitHub lists for {}; check the pattern, and \
             that GH_TOKEN or the GitHub App can see them",
            workflow.name,
            pattern.owner()
        );
    }
    let decide = |(name, id): (&RepoName, &u64)| {
        Some((name.clone(), decide(workflow, name, names.get(id).into_iter().flatten())?))
    };
    let decided: Vec<_> = listed.iter().filter_map(decide).collect();

    for entry in &mut workflow.entries {
        for (name, repo) in &decided {
            // A sealed pattern must not let this entry serve what an exact name opens in the other.
            let serves = |(pattern, own): &(RepoPattern, Repo)| {
                pattern.matches(name) && (repo.is_sealed() || !own.is_sealed())
            };
            if !entry.repos.contains_key(name) && entry.patterns.iter().any(serves) {
                entry.add(name.clone(), repo.clone());
            }
        }
    }
    workflow.check_repos()
}

/// The rules for a listed repository, or `None` if the workflow neither names nor matches it. Under
/// a pattern, the rules for its other names apply too, so that a rename loosens nothing.
fn decide<'a>(
    workflow: &Workflow,
    name: &'a RepoName,
    other_names: impl Iterator<Item = &'a RepoName>,
) -> Option<Repo> {
    if let Some(exact) = workflow.repo(name) {
        return Some(exact.clone());
    }
    let rules_for = |name| workflow.rules_for(name).into_iter().map(move |rules| (name, rules));
    let mut all: Vec<_> = rules_for(name).collect();
    if all.is_empty() {
        return None;
    }
    all.extend(other_names.flat_map(rules_for));
    let (source, strictest) = all.iter().min_by_key(|(_, rules)| looseness(rules))?;
    if *source != name {
        tracing::warn!(
            "{name} was {source}, and keeps those stricter rules until {} names it exactly",
            workflow.name
        );
    }
    // A cap holds even if a rule without one has the smaller budget.
    let caps = all.iter().filter_map(|(_, rules)| rules.cap.as_ref());
    let cap = strictest.cap.as_ref().or_else(|| caps.min_by_key(|cap| yearly(cap)));
    Some(Repo { cap: cap.cloned(), ..(*strictest).clone() })
}

/// The budget decides, then the sensitivity, then the cap.
fn looseness(repo: &Repo) -> impl Ord + use<> {
    let cap = repo.cap.as_ref().map_or(u64::MAX, yearly);
    (repo.budget().unwrap_or(u32::MAX), Reverse(repo.sensitivity), cap)
}

fn yearly(cap: &Cap) -> u64 {
    cap.most_within(std::time::Duration::from_secs(365 * 86_400))
}
