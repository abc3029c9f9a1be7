//! A pull request on GitHub, and whether its branch may be pushed to.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use crate::github::Repository;
use crate::outputs::kinds::branch::Branch;
use crate::outputs::proposal::Stamp;
use crate::outputs::writer::Writer;

/// GitHub lists no more of a pull request's commits, so past this a rerun could miss its own.
const MAX_COMMITS: u64 = 250;

#[derive(Deserialize)]
pub struct Pull {
    #[serde(skip)]
    number: u64,
    pub html_url: String,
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
struct Event {
    event: String,
    created_at: String,
}

impl Pull {
    pub fn fetch(writer: &mut Writer, number: u64) -> Result<Self> {
        Ok(Self { number, ..writer.send(&writer.get(&format!("pulls/{number}")))? })
    }

    /// Its branch, if that may be pushed to. `None` if it is gone.
    pub fn branch(&self, writer: &mut Writer) -> Result<Option<Branch>> {
        let (number, name) = (self.number, &self.head.branch);
        let Some(repo) = self.head.repo.as_ref().filter(|it| it.full_name == writer.repo) else {
            bail!("the branch of #{number} is in a fork, to which Pinhole does not push");
        };
        let Some(branch) = Branch::fetch(writer, name)? else { return Ok(None) };
        ensure!(self.state == "open", "#{number} is closed");
        ensure!(*name != repo.default_branch, "the branch of #{number} is the default one");
        ensure!(!branch.protected, "the branch of #{number} is protected");
        ensure!(self.commits < MAX_COMMITS, "#{number} has {MAX_COMMITS} commits or more");
        Ok(Some(branch))
    }

    /// Whether somebody has force-pushed since the proposal, perhaps to remove its very commit.
    pub fn is_rewritten(&self, writer: &mut Writer, stamp: &Stamp) -> Result<bool> {
        let events = writer.get(&format!("issues/{}/events", self.number));
        let rewrites = |it: &Event| {
            let time = it.created_at.parse::<Timestamp>().ok();
            it.event == "head_ref_force_pushed" && time.is_none_or(|time| stamp.precedes(time))
        };
        Ok(writer.github.find(&events, rewrites)?.is_some())
    }
}
