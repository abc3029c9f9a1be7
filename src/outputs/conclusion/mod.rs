//! What `apply` says about the run itself: a status comment, and an issue if the run failed.

mod failure;
mod status;

use self::failure::FailureIssue;
use self::status::StatusComment;
use super::kinds::{Post, Report};
use super::messages::Footer;
use super::rules::Rules;
use crate::values::RepoName;
use crate::workflow::Settings;
use crate::workflow::yaml::{self, Map, Node};

/// The exit status of an agent that ran out of time.
const TIMED_OUT: u8 = 124;

#[derive(Default)]
pub struct Conclusion {
    pub status_comment: Option<StatusComment>,
    pub failure_issue: Option<FailureIssue>,
    /// Whether the proposals of an agent that failed are skipped.
    pub requires_success: bool,
    pub is_staged: bool,
    pub footer: Footer,
}

/// How a run ended.
#[derive(Clone)]
pub struct Ending {
    /// The agent's exit status.
    pub status: u8,
    pub has_proposals: bool,
    /// Those that may be published.
    pub reports: Vec<Report>,
}

/// A post of Pinhole's own.
pub struct Notice {
    /// It sets the post's marker apart from those of the run's other notices.
    pub purpose: &'static str,
    pub repo: Option<RepoName>,
    pub post: Box<dyn Post>,
}

impl Conclusion {
    pub fn read(root: Map, all: Map, settings: &Settings) -> yaml::Result<Self> {
        let is_on = |key| Ok(all.read(key, Node::boolean)?.unwrap_or(false));
        Ok(Self {
            status_comment: StatusComment::read(root, all, settings)?,
            failure_issue: FailureIssue::read(all, settings)?,
            requires_success: is_on("require-agent-success")?,
            is_staged: is_on("staged")?,
            footer: Footer::read(None, all, settings)?,
        })
    }

    /// What is posted before the proposals.
    pub fn before(&self, rules: &Rules) -> Option<Notice> {
        self.status_comment.as_ref()?.started(rules)
    }

    /// What is posted after them.
    pub fn after(&self, ending: &Ending, rules: &Rules) -> impl Iterator<Item = Notice> + use<> {
        let issue = self.failure_issue.as_ref().and_then(|issue| issue.notice(ending, rules));
        let comment = self.status_comment.as_ref().and_then(|it| it.ended(ending, rules));
        issue.into_iter().chain(comment)
    }
}
