//! The kinds of output: what an agent can propose to write to GitHub.
//!
//! Each kind is one file, which reads its settings, describes its tool, checks a proposal and posts
//! it. To add one, write that file and put it in [`ALL`].

mod assignees;
mod branch;
mod changes;
mod close;
mod comment;
mod discussion;
mod fallback;
mod hide;
mod issue;
mod issue_type;
mod labels;
mod pull_request;
mod push;
mod report;
mod review;
mod review_reply;
mod reviewers;
mod sub_issue;
mod update;

use std::any::Any;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::proposal::{Content, Stamp};
use super::reading::Reading;
use super::rules::Rules;
use super::tally::Named;
use super::writer::{Applied, Writer};
use crate::store::State;
use crate::workflow::{Section, yaml};

pub use report::{KINDS as REPORTS, Report, Reports};

pub static ALL: &[Kind] = &[
    comment::KIND,
    issue::KIND,
    pull_request::KIND,
    push::KIND,
    labels::ADD,
    labels::REMOVE,
    update::ISSUE,
    update::PULL_REQUEST,
    close::ISSUE,
    close::PULL_REQUEST,
    hide::KIND,
    review::COMMENT,
    review::SUBMIT,
    review_reply::KIND,
    reviewers::KIND,
    assignees::ASSIGN,
    assignees::UNASSIGN,
    issue_type::KIND,
    sub_issue::KIND,
    discussion::KIND,
    report::NOOP,
    report::MISSING_TOOL,
    report::REPORT_MISSING_TOOL,
    report::MISSING_DATA,
    report::REPORT_MISSING_DATA,
    report::INCOMPLETE,
];

pub struct Kind {
    /// Its key under `safe-outputs`.
    pub key: &'static str,
    /// The name of its tool, under which its proposals are also stored.
    pub tool: &'static str,
    /// What `check` calls its writes.
    pub plural: &'static str,
    /// What its key does, for the manual.
    pub about: &'static str,
    /// The keys of its own map, and then those of each map inside that.
    pub sections: &'static [&'static Section],
    /// Its `max`, if the workflow gives none.
    pub max: usize,
    /// Whether it needs [`Rules::triggering`].
    pub uses_event: bool,
    /// Reads its own settings. `None` if one of them closes it, which it must then have listed.
    pub read: Read,
}

type Read = fn(&mut Reading) -> yaml::Result<Option<Box<dyn Output>>>;

/// A kind, with the settings that a workflow gave it.
pub trait Output: Send {
    /// The end of the sentence "Proposes …", and the JSON Schema of the tool's arguments.
    fn describe(&self) -> (String, Value);

    /// Whether its tool reports on the task, and so asks for no write.
    fn is_report(&self) -> bool {
        false
    }

    /// Called once, before the agent starts.
    fn begin(&mut self, _run: &Start, _rules: &Rules) -> Result<()> {
        Ok(())
    }

    /// Checks what the agent asks for, so that it hears of a refusal while it can still act on it.
    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed>;

    /// Checks a stored proposal again, in full: `apply` does not trust the machine that stored it.
    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>>;

    /// The names in a proposal, for a kind whose `max` bounds those too.
    fn named(&self, _content: &Content, _rules: &Rules) -> Result<Option<Named>> {
        Ok(None)
    }

    /// What each `apply` does after the proposals, even if there are none.
    fn chore(&self) -> Option<Box<dyn Post>> {
        None
    }
}

/// A proposal that has passed every check that needs no network.
pub trait Post: Any {
    /// One line, which can follow "Would post".
    fn summary(&self) -> String;

    /// The lines that show what would be posted.
    fn details(&self) -> Vec<String>;

    /// False if `apply` only prints it.
    fn writes(&self, _stamp: &Stamp) -> bool {
        true
    }

    /// Takes in a later proposal for the same repository, so that both are sent as one. Returns
    /// whether it did.
    fn absorb(&mut self, _later: &dyn Any) -> bool {
        false
    }

    /// Posts it, unless GitHub has it already. The writer has the right repository and token.
    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied>;
}

/// Where a run takes place.
pub struct Start<'a> {
    pub state: &'a State,
    pub workspace: &'a Path,
    /// The workflow's file, and those that it imports.
    pub workflow_files: &'a [PathBuf],
}

/// A proposal that is ready to be stored.
pub struct Proposed {
    pub content: Content,
    /// Whether cleaning changed the body.
    pub was_cleaned: bool,
    /// One more sentence for the agent.
    pub note: Option<String>,
}

/// A body as [`Post::details`] shows it.
pub(super) fn quoted(body: &str) -> impl Iterator<Item = String> {
    body.lines().map(|line| format!("│ {line}"))
}
