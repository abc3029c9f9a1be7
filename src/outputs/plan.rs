//! Checks a run's proposals again, and posts each of them once.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Export;
use super::proposal::{Kind, Proposal};
use super::rules::Rules;
use crate::github::{Client, Comparison, Error, Paced, Repository, Request};
use crate::values::RepoName;
use crate::workflow::{Output, Workflow};

/// How far the proposing machine's clock may be ahead of GitHub's, in seconds.
const CLOCK_SKEW: i64 = 24 * 3600;

/// Each proposal, or why it is refused.
pub struct Plan(pub Vec<Result<Step>>);

/// A proposal that has passed every check that needs no network.
pub struct Step {
    proposal: Proposal,
    output: Output,
    /// What a comment goes to.
    item: Option<u64>,
    /// What a pull request changes.
    paths: Vec<String>,
}

/// Each holds the URL.
pub enum Applied {
    Now(String),
    Earlier(String),
}

pub struct Writer {
    github: Paced,
    repo: RepoName,
}

/// A comment, an issue or a pull request on GitHub.
#[derive(Deserialize)]
struct Posted {
    html_url: String,
    body: Option<String>,
    number: Option<u64>,
    labels: Option<Vec<Value>>,
    #[serde(default)]
    user: Value,
    #[serde(default)]
    author_association: Value,
}

impl Plan {
    pub fn new(export: Export) -> Result<Self> {
        let workflow = Workflow::parse("the recorded workflow", &export.workflow)?;
        let rules = Rules::here(&workflow, Vec::new())?;
        let mut counts = [0; Kind::ALL.len()];
        let step = |proposal: Proposal| {
            let count = &mut counts[proposal.kind as usize];
            *count += 1;
            rules.check_count(proposal.kind, *count - 1)?;
            Step::new(proposal, &rules)
        };
        Ok(Self(export.proposals.into_iter().map(step).collect()))
    }
}

impl Step {
    fn new(mut proposal: Proposal, rules: &Rules) -> Result<Self> {
        rules.clean(&mut proposal)?;
        let (mut item, mut paths) = (None, Vec::new());
        match proposal.kind {
            Kind::AddComment => {
                item = Some(rules.item(&proposal)?.context(
                    "a comment goes to the issue or pull request in GITHUB_EVENT_PATH, and there \
                     is none; set that, or give `add-comment` a `target`",
                )?);
            }
            Kind::CreateIssue => {}
            Kind::CreatePullRequest => paths = rules.check_patch(&proposal)?,
        }
        Ok(Self { output: rules.output(proposal.kind)?.clone(), proposal, item, paths })
    }

    /// One line.
    pub fn summary(&self) -> String {
        match self.proposal.kind {
            Kind::AddComment => format!("comment on #{}", self.item.unwrap_or_default()),
            Kind::CreateIssue => format!("issue \"{}\"", self.title()),
            Kind::CreatePullRequest => format!("draft pull request \"{}\"", self.title()),
        }
    }

    /// The lines that show what would be posted.
    pub fn details(&self) -> impl Iterator<Item = String> {
        let body = self.proposal.body.lines().map(|line| format!("│ {line}"));
        let labels = self.output.labels.iter().filter(|_| self.item.is_none());
        let labels = labels.map(|label| format!("label {}", label.escape_debug()));
        body.chain(labels)
            .chain(self.paths.iter().map(|path| format!("file {}", path.escape_debug())))
    }

    fn title(&self) -> String {
        let title = self.proposal.title.as_deref().unwrap_or_default();
        format!("{}{title}", self.output.title_prefix)
    }

    fn marker(&self) -> String {
        format!("<!-- pinhole:{} -->", self.proposal.id)
    }

    /// The marker comes first, where no open code fence can show it, and so that the text is not
    /// taken for a command to a bot.
    fn body(&self) -> String {
        format!("{}\n\n{}", self.marker(), self.proposal.body)
    }
}

impl Writer {
    pub fn new(client: Client, repo: RepoName) -> Result<Self> {
        ensure!(client.token().is_some(), "set GITHUB_TOKEN to a token that may write to {repo}");
        Ok(Self { github: Paced::new(client)?, repo })
    }

    pub fn apply(&mut self, step: &Step) -> Result<Applied> {
        let since = Timestamp::from_second(step.proposal.proposed_at.saturating_sub(CLOCK_SKEW))?;
        let branch = format!("pinhole/{}", step.proposal.id);
        let path = match step.proposal.kind {
            Kind::AddComment => format!("issues/{}/comments", step.item.unwrap_or_default()),
            Kind::CreateIssue => "issues".into(),
            Kind::CreatePullRequest => "pulls".into(),
        };
        let (list, owner) = (Request::get(&self.repo, &path), self.repo.as_str().split('/').next());
        let list = match step.proposal.kind {
            Kind::AddComment => list.query("since", since),
            Kind::CreateIssue => list.query("state", "all").query("since", since),
            Kind::CreatePullRequest => list
                .query("state", "all")
                .query("head", format!("{}:{branch}", owner.unwrap_or_default())),
        };
        if let Some(posted) = self.find(&list, step)? {
            return self.label(step, posted).map(Applied::Earlier);
        }

        let (title, body) = (step.title(), step.body());
        let content = match step.proposal.kind {
            Kind::AddComment => json!({"body": body}),
            Kind::CreateIssue => {
                json!({"title": title, "body": body, "labels": step.output.labels})
            }
            Kind::CreatePullRequest => {
                let base = self.push(step, &branch)?;
                json!({"title": title, "body": body, "head": branch, "base": base, "draft": true})
            }
        };
        let posted = match self.github.send(&Request::post(&self.repo, &path, content)) {
            Ok(page) => page.value,
            // It may have been carried out, or may yet be: look, but do not send it again.
            Err(error) if error.downcast_ref().is_some_and(Error::is_fault) => {
                self.find(&list, step)?.ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        self.label(step, posted).map(Applied::Now)
    }

    fn find(&mut self, list: &Request, step: &Step) -> Result<Option<Posted>> {
        let (marker, whole) = (step.marker(), step.body());
        self.github.find(list, |item: &Posted| {
            let body = item.body.as_deref().unwrap_or_default();
            // Ours may have been edited since. A stranger can read the marker in a public export.
            let is_insider = item.user["type"] == "Bot"
                || ["OWNER", "MEMBER", "COLLABORATOR"]
                    .iter()
                    .any(|&role| item.author_association == role);
            body.trim_end() == whole.trim_end() || (is_insider && body.starts_with(&marker))
        })
    }

    /// Returns the branch that the pull request is against.
    fn push(&mut self, step: &Step, branch: &str) -> Result<String> {
        let patch = step.proposal.patch.as_ref().context("the pull request has no patch")?;
        let base = match step.output.base_branch.clone().or(patch.branch.clone()) {
            Some(base) => base,
            None => {
                self.github.send::<Repository>(&Request::get(&self.repo, ""))?.value.default_branch
            }
        };
        // Otherwise the pull request would carry commits that nothing here has checked.
        let is_on_base =
            match self.github.send(&Comparison::request(&self.repo, &base, &patch.commit)) {
                Err(error) if error.downcast_ref().is_some_and(Error::is_not_found) => false,
                comparison => Comparison::is_on_branch(&comparison?.value),
            };
        ensure!(
            is_on_base,
            "the run began at commit {}, which branch {base} of {} does not hold; push it there",
            patch.commit,
            self.repo
        );
        patch.push(&self.github.client, &self.repo, branch, &step.title())?;
        Ok(base)
    }

    /// A pull request gets its labels in a second request, which a crash may have prevented.
    fn label(&mut self, step: &Step, posted: Posted) -> Result<String> {
        let labels = &step.output.labels;
        let is_missing =
            |label: &String| !posted.labels.iter().flatten().any(|has| has["name"] == *label);
        if step.proposal.kind == Kind::CreateIssue
            && posted.labels.is_some()
            && labels.iter().any(is_missing)
        {
            tracing::warn!(
                "{} lacks a label; GitHub drops them without write access",
                posted.html_url
            );
        }
        if step.proposal.kind == Kind::CreatePullRequest && labels.iter().any(is_missing) {
            let path = format!("issues/{}/labels", posted.number.ok_or(Error::Garbled)?);
            let request = Request::post(&self.repo, &path, json!({"labels": labels}));
            let sent = self.github.send::<IgnoredAny>(&request);
            sent.with_context(|| format!("{} is open, but has no labels", posted.html_url))?;
        }
        Ok(posted.html_url)
    }
}
