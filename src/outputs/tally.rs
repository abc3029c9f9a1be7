//! Counts the labels or people that a run's proposals name for each item. In gh-aw `max` bounds
//! those, so several calls must not add up to more.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::allowed::Open;
use super::proposal::Proposal;
use super::rules::Rules;
use crate::values::RepoName;

/// By tool, repository and item.
#[derive(Default)]
pub struct Tally(HashMap<(&'static str, Option<RepoName>, String), HashSet<String>>);

/// The labels or people in one proposal.
pub struct Named {
    /// Empty for a triggering item that is not known here.
    pub item: String,
    pub names: Vec<String>,
    /// The most for one item in a run.
    pub most: usize,
}

impl Tally {
    /// Fails if the item now has too many names. Returns whether this kind is counted at all.
    pub fn add(&mut self, open: &Open, proposal: &Proposal, rules: &Rules) -> Result<bool> {
        let Some(Named { item, names, most }) = open.output.named(&proposal.content, rules)? else {
            return Ok(false);
        };
        let own = rules.own_repo.as_ref();
        let repo = open.repos.choose(proposal.repo.as_ref(), own)?.or(own.cloned());
        let all = self.0.entry((open.kind.tool, repo, item)).or_default();
        all.extend(names.iter().map(|name| name.to_lowercase()));
        ensure!(
            all.len() <= most,
            "the workflow allows at most {most} names for one item, over all calls of {}",
            open.kind.tool
        );
        Ok(true)
    }
}
