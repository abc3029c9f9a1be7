//! Checks a run's proposals again, against the workflow that the run began with.

use std::any::Any;
use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::Export;
use super::allowed::{Allowed, Open};
use super::conclusion::{Ending, Notice};
use super::detection::Detection;
use super::kinds::{self, Post, Reports};
use super::mentions::Directory;
use super::proposal::{Proposal, Stamp};
use super::rules::{self, Rules};
use super::step::Step;
use super::tally::Tally;
use super::writers::{Place, Writers};
use crate::values::RepoName;
use crate::workflow::{Settings, Unserved, Workflow};

pub struct Plan {
    /// Each proposal or why it is refused, among the steps that Pinhole takes of its own accord.
    pub steps: Vec<Result<Step>>,
    /// What must clear the steps before any is posted, if the workflow asks for that.
    pub detection: Option<Detection>,
}

/// A `github-token`, or why it cannot be had, which matters only once something is sent.
type Token = Option<Result<String, String>>;

struct Planner {
    workflow: Workflow,
    allowed: Allowed,
    rules: Rules,
    /// By the key of the map under `safe-outputs` that they are for.
    tokens: HashMap<&'static str, Token>,
    run: Stamp,
    withheld: Option<&'static str>,
}

impl Plan {
    /// Asks GitHub nothing, and so defuses the mentions that only its lists would allow.
    pub fn new(export: Export) -> Result<Self> {
        Self::with(export, None, None)
    }

    /// `lists` is for asking GitHub who may be mentioned.
    pub fn for_posting(export: Export, lists: Writers) -> Result<Self> {
        Self::with(export, Some(lists), None)
    }

    /// `event` stands in for that of the environment.
    pub(super) fn with(
        export: Export,
        lists: Option<Writers>,
        event: Option<Value>,
    ) -> Result<Self> {
        let (workflow, settings) = export.recorded()?;
        let mut allowed = Allowed::read(&settings, &mut Unserved::default())?;
        let detection =
            allowed.detector.take().map(|it| Detection::new(it, &settings)).transpose()?;
        let mut secrets = Vec::new();
        // The token of a closed kind is a secret too.
        let keys = kinds::ALL.iter().map(|kind| kind.key).chain(["", "mentions"]);
        let tokens = HashMap::from_iter(keys.map(|key| (key, token(&settings, key, &mut secrets))));
        let event = event.map_or_else(|| rules::event(&settings, &allowed), Ok)?;
        let directory = lists.map(|lists| Directory::new(lists, tokens["mentions"].clone()));
        let has_failed = allowed.conclusion.requires_success && export.status != Some(0);
        let planner = Planner {
            workflow,
            rules: Rules::new(&settings, &allowed, secrets, event)?.for_applying(directory),
            run: Stamp::of_run(&format!("{} {}", settings.id, export.run), &export.proposals),
            withheld: has_failed.then_some("the workflow requires that the agent succeeds"),
            allowed,
            tokens,
        };
        Ok(Self { steps: planner.steps(export.proposals, export.status), detection })
    }
}

impl Planner {
    fn steps(&self, proposals: Vec<Proposal>, status: Option<u8>) -> Vec<Result<Step>> {
        let (mut counts, mut tally) = (HashMap::new(), Tally::default());
        let proposed = Vec::from_iter(proposals.into_iter().map(|proposal| {
            let open = self.allowed.get(&proposal.kind)?;
            let count = counts.entry(open.kind.tool).or_insert(0);
            open.check_count(std::mem::replace(count, *count + 1))?;
            let counted = tally.add(open, &proposal, &self.rules);
            self.proposed(open, proposal).and_then(|step| counted.map(|_| step))
        }));
        let chores = self.allowed.open.iter().filter_map(|open| {
            let (stamp, repo) =
                (self.run.derive(open.kind.key), open.repos.choose(None, None).ok()?);
            Some(self.step(open.output.chore()?, stamp, repo, open.kind.key, open.is_staged))
        });

        // A run that was recorded without its end has no conclusion.
        let conclusion = &self.allowed.conclusion;
        let ending = status.map(|status| ending(status, &proposed));
        let rules = self.rules.of_proposal(None, &conclusion.footer);
        let own = |Notice { purpose, repo, post }| {
            self.step(post, self.run.derive(purpose), repo, "", conclusion.is_staged)
        };
        let before = ending.as_ref().and_then(|_| conclusion.before(&rules)).map(own);
        let after = ending.iter().flat_map(|ending| conclusion.after(ending, &rules)).map(own);
        before.into_iter().chain(proposed).chain(chores).chain(after).collect()
    }

    fn proposed(&self, open: &Open, proposal: Proposal) -> Result<Step> {
        let Proposal { mut stamp, repo, content, .. } = proposal;
        stamp.run = self.run.run.clone();
        let repo = open.repos.choose(repo.as_ref(), self.rules.own_repo.as_ref())?;
        let mut rules = self.rules.of_proposal(repo, &open.footer);
        if open.is_staged || self.is_metered(rules.other_repo.as_ref()) {
            rules = rules.for_applying(None);
        }
        let post = open.output.check(content, &rules)?;
        let step = self.step(post, stamp, rules.other_repo, open.kind.key, open.is_staged)?;
        Ok(Step { tool: Some(open.kind.tool), withheld: self.withheld, ..step })
    }

    fn step(
        &self,
        post: Box<dyn Post>,
        stamp: Stamp,
        repo: Option<RepoName>,
        key: &str,
        is_staged: bool,
    ) -> Result<Step> {
        let repo = self.rules.unless_own(repo);
        let heading = ["staged-title", "staged-description"].into_iter().filter(|_| is_staged);
        let operation = [("operation", if key.is_empty() { "status" } else { key })];
        let heading = heading.map(|template| self.rules.message(template, "", &operation));
        let heading = heading.collect::<Result<Vec<_>>>()?;
        let lines = heading.iter().flat_map(|text| text.lines()).map(str::to_owned);
        Ok(Step {
            stamp,
            post,
            is_metered: self.is_metered(repo.as_ref()),
            place: Place { repo, token: self.tokens[key].clone() },
            tool: None,
            staged: is_staged.then(|| lines.collect()),
            withheld: None,
        })
    }

    fn is_metered(&self, repo: Option<&RepoName>) -> bool {
        repo.is_some_and(|repo| self.workflow.metered_as(repo).is_some())
    }
}

fn ending(status: u8, proposed: &[Result<Step>]) -> Ending {
    let public =
        proposed.iter().flatten().filter(|it| it.staged.is_none() && it.withheld.is_none());
    let reports = public.filter_map(|step| (&*step.post as &dyn Any).downcast_ref::<Reports>());
    let reports = reports.flat_map(|reports| &reports.all);
    Ending { status, has_proposals: !proposed.is_empty(), reports: reports.cloned().collect() }
}

/// The `github-token` of the map at `key` under `safe-outputs`, or else that of all outputs.
fn token(settings: &Settings, key: &str, secrets: &mut Vec<String>) -> Token {
    let token = settings.read(|root| {
        let paths =
            [format!("safe-outputs.{key}.github-token"), "safe-outputs.github-token".into()];
        let node = paths.iter().find_map(|path| root.node.at_path(path));
        node.map(|node| settings.reveal(node, secrets)).transpose()
    });
    token.map_err(|error| format!("{error:#}")).transpose()
}
