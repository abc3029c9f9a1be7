//! Adds a commit to the branch of a pull request, or opens what takes its place.
//!
//! The commit's message ends with the proposal's ID, by which a rerun finds it.

use std::any::Any;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::Manner;
use super::pull::Pull;
use crate::github::Request;
use crate::outputs::kinds::branch::Branch;
use crate::outputs::kinds::changes::Checked;
use crate::outputs::kinds::{Post, fallback, quoted};
use crate::outputs::patch::Remote;
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Writer};

pub(super) struct Push {
    pub manner: Manner,
    pub number: u64,
    /// The subject of each proposal that the commit stands for.
    pub titles: Vec<String>,
    pub changes: Checked,
    pub rules: Rules,
}

/// The pull request that takes changes which conflict.
struct Side {
    head: String,
    body: String,
    /// Lists the pull requests from `head`.
    list: Request,
}

impl Post for Push {
    fn summary(&self) -> String {
        let instead = if self.is_held_back() { "issue in place of a " } else { "" };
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
        let pull = Pull::fetch(writer, self.number)?;
        if let Some(applied) = self.earlier(writer, stamp, &pull)? {
            return Ok(applied);
        }
        let Some(branch) = pull.branch(writer)? else {
            let gone = format!("the branch of #{} is gone", self.number);
            ensure!(self.manner.ignores_missing_branch, gone);
            return Ok(Applied::Skipped(gone));
        };
        let start = self.start(writer, &branch)?;
        let remote = Remote::new(&writer.github.client, &writer.repo)?;
        let (name, tip) = (&branch.name, branch.tip());
        let conflict = || format!("the changes conflict with what branch {name} holds by now");
        let (parent, tree) = match self.changes.tree(&remote, tip)? {
            Some(tree) => (tip, tree),
            None => {
                ensure!(self.manner.falls_back || self.is_held_back(), conflict());
                (start, self.changes.tree(&remote, start)?.with_context(conflict)?)
            }
        };

        if remote.tree_of(parent)? == tree {
            Ok(Applied::AlreadySo(pull.html_url))
        } else if self.is_held_back() {
            let (warning, number) = (self.changes.warning(), self.number);
            let above =
                format!("{warning}\n\nThese changes to {parent}, for #{number}, were not pushed.");
            let body = fallback::with_diff(&remote, (parent, &tree), [&above, ""], &self.rules)?;
            Ok(fallback::open(writer, stamp, &self.titles[0], &body, &[])?.into())
        } else if pull.is_rewritten(writer, stamp)? {
            Ok(Applied::Skipped(format!("branch {name} has been force-pushed since the proposal")))
        } else if parent == tip {
            let message = format!("{}\n\n{}", self.message(), trailer(stamp));
            let commit = remote.extend(tip, &tree, name, &message)?;
            Ok(Applied::Posted(format!("{}/commits/{commit}", pull.html_url)))
        } else {
            tracing::warn!("opening a pull request, since {}", conflict());
            let Side { head, body, list } = self.side(writer, stamp);
            let posted = writer.post_once(&list, &body, |writer| {
                remote.create(parent, &tree, &head, &self.message())?;
                let title = &self.titles[0];
                let pull =
                    json!({"title": title, "body": body, "head": head, "base": name, "draft": true});
                Ok(writer.post("pulls", pull))
            })?;
            Ok(posted.into())
        }
    }
}

impl Push {
    fn is_held_back(&self) -> bool {
        self.changes.policy().is_some()
    }

    fn subject(&self) -> String {
        format!("{}{}", self.titles[0], self.manner.suffix)
    }

    /// The dash keeps the end of one title and the start of the next from closing an issue.
    fn message(&self) -> String {
        self.titles[1..].iter().fold(self.subject(), |message, it| format!("{message}\n\n- {it}"))
    }

    fn side(&self, writer: &Writer, stamp: &Stamp) -> Side {
        let head = format!("pinhole/{}", stamp.id);
        let body = format!("These changes for #{} conflict with its branch.", self.number);
        let from = format!("{}:{head}", writer.repo.owner());
        let list = writer.get("pulls").query("state", "all").query("head", from);
        Side { head, body: stamp.mark(&body), list }
    }

    /// The issue, commit or pull request that an earlier `apply` made of the proposal.
    fn earlier(&self, writer: &mut Writer, stamp: &Stamp, pull: &Pull) -> Result<Option<Applied>> {
        if self.is_held_back() {
            return fallback::earlier(writer, stamp);
        }
        let trailer = trailer(stamp);
        let is_ours = |commit: &Value| {
            let message = commit["commit"]["message"].as_str().unwrap_or_default();
            message.lines().any(|line| line == trailer)
        };
        let commits = writer.get(&format!("pulls/{}/commits", self.number));
        if writer.github.find(&commits, is_ours)?.is_some() {
            return Ok(Some(Applied::AlreadyPosted(pull.html_url.clone())));
        }
        if !self.manner.falls_back {
            return Ok(None);
        }
        let Side { body, list, .. } = self.side(writer, stamp);
        let side = writer.find_ours(&list, &body)?;
        Ok(side.map(|item| Applied::AlreadyPosted(item.html_url)))
    }

    /// The commit of `branch` that the agent's work starts at.
    fn start(&self, writer: &mut Writer, branch: &Branch) -> Result<&str> {
        for (commit, _) in self.changes.patch.bases() {
            if branch.holds(writer, commit)? {
                return Ok(commit);
            }
        }
        bail!(
            "the changes start at commit {}, which branch {} does not hold; fetch that branch \
             before the run, so that the agent can check it out",
            self.changes.patch.commit,
            branch.name
        )
    }
}

fn trailer(stamp: &Stamp) -> String {
    format!("Pinhole-Proposal: {}", stamp.id)
}
