//! Checks a pull request and its branch on GitHub, and adds a commit to that branch.
//!
//! The commit's message ends with the proposal's ID, by which a rerun finds it.

use std::any::Any;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Manner;
use crate::github::{Error, Repository, is_commit_id, is_ref_name};
use crate::outputs::kinds::changes::{Checked, holds};
use crate::outputs::kinds::{Post, quoted};
use crate::outputs::patch::Remote;
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Item, Writer};

/// GitHub lists no more of a pull request's commits, so past this a rerun could miss its own.
const MAX_COMMITS: u64 = 250;
/// The largest diff that is shown in an issue.
const MAX_SHOWN_BYTES: usize = 50_000;

pub(super) struct Push {
    pub manner: Manner,
    pub number: u64,
    /// The subject of each proposal that the commit stands for.
    pub titles: Vec<String>,
    pub changes: Checked,
    pub rules: Rules,
}

#[derive(Deserialize)]
struct Pull {
    html_url: String,
    state: String,
    commits: u64,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    #[serde(rename = "ref")]
    branch: String,
    /// `None` if it was a fork that has been deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Branch {
    name: String,
    protected: bool,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

impl Post for Push {
    fn summary(&self) -> String {
        let instead = if self.changes.policy().is_some() { "issue in place of a " } else { "" };
        format!("{instead}commit \"{}\" for #{}", self.subject(), self.number)
    }

    fn details(&self) -> Vec<String> {
        quoted(&self.message()).chain(self.changes.details()).collect()
    }

    /// Each patch holds all that has changed since its commit, so the later stands for both.
    fn absorb(&mut self, later: &dyn Any) -> bool {
        let follows = |later: &&Self| {
            later.number == self.number && later.changes.patch.commit == self.changes.patch.commit
        };
        let later = later.downcast_ref::<Self>().filter(follows);
        let Some(later) = later.filter(|later| !later.changes.patch.diff.is_empty()) else {
            return false;
        };
        self.titles.extend(later.titles.clone());
        self.changes = later.changes.clone();
        true
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        if let Some(skipped) = self.changes.skipped()? {
            return Ok(skipped);
        }
        if let Err(why) = self.manner.target.fetch(writer, self.number)? {
            return Ok(Applied::Skipped(why));
        }
        if self.changes.policy().is_some() {
            return self.open_issue(writer, stamp);
        }
        let pull: Pull = writer.send(&writer.get(&format!("pulls/{}", self.number)))?;
        let trailer = format!("Pinhole-Proposal: {}", stamp.id);
        let is_ours = |commit: &Value| {
            commit["commit"]["message"]
                .as_str()
                .is_some_and(|it| it.lines().any(|it| it == trailer))
        };
        let commits = writer.get(&format!("pulls/{}/commits", self.number));
        if writer.github.find(&commits, is_ours)?.is_some() {
            return Ok(Applied::AlreadyPosted(pull.html_url));
        }
        let side = format!("pinhole/{}", stamp.id);
        let body =
            stamp.mark(&format!("These changes for #{} conflict with its branch.", self.number));
        let head = format!("{}:{side}", writer.repo.owner());
        let fallbacks = writer.get("pulls").query("state", "all").query("head", head);
        if self.manner.falls_back
            && let Some(item) = writer.github.find(&fallbacks, |it: &Item| it.is_ours(&body))?
        {
            return Ok(Applied::AlreadyPosted(item.html_url));
        }

        let Some(Branch { name, commit: Commit { sha: tip }, .. }) = self.branch(writer, &pull)?
        else {
            return Ok(Applied::Skipped(format!("the branch of #{} is gone", self.number)));
        };
        let start = self.start(writer, &name)?;
        let remote = Remote::new(&writer.github.client, &writer.repo)?;
        if let Some(tree) = self.changes.tree(&remote, &tip)? {
            if remote.tree_of(&tip)? == tree {
                return Ok(Applied::AlreadySo(pull.html_url));
            }
            let message = format!("{}\n\n{trailer}", self.message());
            let commit = remote.extend(&tip, &tree, &name, &message)?;
            return Ok(Applied::Posted(format!("{}/commits/{commit}", pull.html_url)));
        }
        let conflict = format!("the changes conflict with what branch {name} holds by now");
        ensure!(self.manner.falls_back, conflict);
        let posted = writer.post_once(&fallbacks, &body, |writer| {
            let tree = self.changes.tree(&remote, start)?.context(conflict.clone())?;
            tracing::warn!("opening a pull request, since {conflict}");
            remote.create(start, &tree, &side, &self.message())?;
            let title = &self.titles[0];
            let pull =
                json!({"title": title, "body": body, "head": side, "base": name, "draft": true});
            Ok(writer.post("pulls", pull))
        })?;
        Ok(posted.into())
    }
}

impl Push {
    fn subject(&self) -> String {
        format!("{}{}", self.titles[0], self.manner.suffix)
    }

    /// The dash keeps the end of one title and the start of the next from closing an issue.
    fn message(&self) -> String {
        self.titles[1..].iter().fold(self.subject(), |message, it| format!("{message}\n\n- {it}"))
    }

    /// The pull request's branch, if it may be pushed to. `None` if it is gone and that is allowed.
    fn branch(&self, writer: &mut Writer, pull: &Pull) -> Result<Option<Branch>> {
        let (number, name) = (self.number, &pull.head.branch);
        let Some(repo) = pull.head.repo.as_ref().filter(|it| it.full_name == writer.repo) else {
            bail!("the branch of #{number} is in a fork, to which Pinhole does not push");
        };
        ensure!(is_ref_name(name), Error::Garbled);
        let branch: Branch = match writer.send(&writer.get(&format!("branches/{name}"))) {
            Err(error) if error.downcast_ref().is_some_and(Error::is_not_found) => {
                ensure!(self.manner.ignores_missing_branch, "the branch of #{number} is gone");
                return Ok(None);
            }
            branch => branch?,
        };
        ensure!(branch.name == *name && is_commit_id(&branch.commit.sha), Error::Garbled);
        ensure!(pull.state == "open", "#{number} is closed");
        ensure!(*name != repo.default_branch, "the branch of #{number} is the default one");
        ensure!(!branch.protected, "the branch of #{number} is protected");
        ensure!(pull.commits < MAX_COMMITS, "#{number} has {MAX_COMMITS} commits or more");
        Ok(Some(branch))
    }

    /// The commit of `branch` that the agent's work starts at.
    fn start(&self, writer: &mut Writer, branch: &str) -> Result<&str> {
        for (commit, _) in self.changes.patch.bases() {
            if holds(writer, branch, commit)? {
                return Ok(commit);
            }
        }
        bail!(
            "the changes start at commit {}, which branch {branch} does not hold; fetch that \
             branch before the run, so that the agent can check it out",
            self.changes.patch.commit
        )
    }

    /// Shows the changes in an issue, and pushes nothing.
    fn open_issue(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let diff: String = self.changes.patch.lines().map(|line| line + "\n").collect();
        let longest = diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest + 1));
        let shown =
            Some(format!("{fence}diff\n{diff}{fence}")).filter(|it| it.len() <= MAX_SHOWN_BYTES);
        let shown = shown.and_then(|it| self.rules.body(&it).ok());
        let body = stamp.mark(&self.rules.with_footer(&format!(
            "{}\n\nThese changes are meant for #{}, and were not pushed. {}",
            self.changes.warning(),
            self.number,
            shown.map_or("`pinhole apply --dry-run` shows them.".into(), |it| format!("\n\n{it}"))
        ))?);
        let list = writer.get("issues").query("state", "all").query("since", stamp.earliest()?);
        let issue = json!({"title": self.titles[0], "body": body});
        Ok(writer.post_once(&list, &body, |writer| Ok(writer.post("issues", issue)))?.into())
    }
}
