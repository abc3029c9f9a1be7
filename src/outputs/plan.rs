//! Checks a run's proposals again, against the workflow that the run began with.

use std::collections::HashMap;

use anyhow::Result;

use super::Export;
use super::allowed::Allowed;
use super::kinds::Post;
use super::proposal::{Proposal, Stamp};
use super::rules::Rules;
use super::writer::{Applied, Place, Writers};
use crate::workflow::{Settings, Unserved};

/// Each proposal, or why it is refused.
pub struct Plan(pub Vec<Result<Step>>);

/// A proposal that is ready to be posted.
pub struct Step {
    stamp: Stamp,
    post: Box<dyn Post>,
    place: Place,
    pub is_staged: bool,
}

impl Plan {
    pub fn new(export: Export) -> Result<Self> {
        let settings = export.settings()?;
        let allowed = Allowed::read(&settings, &mut Unserved::default())?;
        let mut secrets = Vec::new();
        let tokens = allowed.open.iter().map(|open| open.kind);
        let tokens: HashMap<_, _> =
            tokens.map(|kind| (kind.key, token(&settings, kind.key, &mut secrets))).collect();
        let rules = Rules::new(&settings, &allowed, secrets)?;
        let (own, mut counts) = (settings.repository.as_ref(), HashMap::new());
        let run = Stamp::of_run(&export.run.to_string(), &export.proposals);
        let step = |Proposal { mut stamp, kind, repo, content }| {
            stamp.run = run.run.clone();
            let open = allowed.get(&kind)?;
            let count = counts.entry(kind).or_insert(0);
            open.check_count(std::mem::replace(count, *count + 1))?;
            let rules = rules.of_proposal(open.repos.choose(repo.as_ref(), own)?, own);
            let post = open.output.check(content, &rules)?;
            let place = Place { repo: rules.other_repo, token: tokens[open.kind.key].clone() };
            Ok(Step { stamp, post, place, is_staged: open.is_staged })
        };
        Ok(Self(export.proposals.into_iter().map(step).collect()))
    }
}

/// The workflow's `github-token` for a kind. A fault in it matters only once something is sent.
fn token(
    settings: &Settings,
    key: &str,
    secrets: &mut Vec<String>,
) -> Option<Result<String, String>> {
    let token = settings.read(|root| {
        let all = root.require("safe-outputs").and_then(|all| all.map()).ok();
        let own = all.and_then(|all| all.get(key)?.map().ok());
        let node = [own, all].into_iter().flatten().find_map(|map| map.get("github-token"));
        node.map(|node| settings.reveal(node, secrets)).transpose()
    });
    token.map_err(|error| format!("{error:#}")).transpose()
}

impl Step {
    /// Lets each step take in the later ones that are sent with it.
    pub fn join(steps: Vec<Self>) -> Vec<Self> {
        let mut joined: Vec<Self> = Vec::new();
        for step in steps {
            let mut alike = joined
                .iter_mut()
                .filter(|it| it.place == step.place && it.is_staged == step.is_staged);
            if !alike.any(|earlier| earlier.post.absorb(&*step.post)) {
                joined.push(step);
            }
        }
        joined
    }

    /// One line.
    pub fn summary(&self) -> String {
        let elsewhere = self.place.repo.as_ref().map(|repo| format!(" in {repo}"));
        self.post.summary() + &elsewhere.unwrap_or_default()
    }

    /// The lines that show what would be posted.
    pub fn details(&self) -> Vec<String> {
        self.post.details()
    }

    pub fn apply(&self, writers: &mut Writers) -> Result<Applied> {
        if self.is_staged {
            return Ok(Applied::Staged);
        }
        self.post.send(writers.at(&self.place)?, &self.stamp)
    }

    /// Fails if [`Self::apply`] would find no repository or no token.
    pub fn prepare(&self, writers: &mut Writers) -> Result<()> {
        if self.is_staged { Ok(()) } else { writers.at(&self.place).map(drop) }
    }
}
