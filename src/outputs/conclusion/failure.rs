//! `report-failure-as-issue`: an issue that gathers the workflow's failed runs.

use anyhow::Result;

use super::{Ending, Notice, TIMED_OUT};
use crate::outputs::kinds::{Post, quoted};
use crate::outputs::marks::Marks;
use crate::outputs::proposal::Stamp;
use crate::outputs::reading::{flag, texts};
use crate::outputs::rules::Rules;
use crate::outputs::tracking::Tracking;
use crate::outputs::writer::{Applied, Writer};
use crate::values::RepoName;
use crate::workflow::Settings;
use crate::workflow::yaml::{self, Map};

const TEXT: &str = "A run of [{workflow_name}]({run_url}) failed: `{causes}`.";

pub struct FailureIssue {
    tracking: Tracking,
    pub repo: Option<RepoName>,
    /// gh-aw's names for the causes to report, and with a `!` for those to leave out.
    categories: Vec<String>,
}

struct Failure {
    tracking: Tracking,
    causes: String,
    ending: Ending,
    rules: Rules,
}

impl FailureIssue {
    pub fn read(all: Map, settings: &Settings) -> yaml::Result<Option<Self>> {
        let (is_on, categories) = match all.get("report-failure-as-issue") {
            Some(node) if node.list().is_ok() => (true, texts(node)?),
            Some(node) => (flag(node)?, Vec::new()),
            None => (settings.has_defaults, Vec::new()),
        };
        let repo =
            all.read("failure-issue-repo", |it| it.text()?.parse().map_err(|why| it.error(why)))?;
        let tracking = Tracking {
            marks: Marks::of(settings).with_role("failure"),
            title: format!("[aw] {:.200} failed", settings.name),
            labels: Vec::new(),
        };
        Ok(is_on.then_some(Self { tracking, repo, categories }))
    }

    pub fn notice(&self, ending: &Ending, rules: &Rules) -> Option<Notice> {
        let of_agent = match ending.status {
            0 => (!ending.has_proposals).then_some("missing_safe_outputs"),
            TIMED_OUT => Some("timed_out"),
            _ => Some("agent_failure"),
        };
        let reported = ending.reports.iter().filter_map(|report| report.failure);
        let mut causes = Vec::from_iter(of_agent.into_iter().chain(reported));
        causes.sort_unstable();
        causes.dedup();
        causes.retain(|cause| self.wants(cause));
        let post = Failure {
            tracking: self.tracking.clone(),
            causes: causes.join("`, `"),
            ending: ending.clone(),
            rules: rules.clone(),
        };
        let notice = Notice { purpose: "failure", repo: self.repo.clone(), post: Box::new(post) };
        (!causes.is_empty()).then_some(notice)
    }

    fn wants(&self, cause: &str) -> bool {
        let mut named = self.categories.iter().filter(|it| !it.starts_with('!')).peekable();
        (named.peek().is_none() || named.any(|it| it == cause))
            && !self.categories.contains(&format!("!{cause}"))
    }
}

impl Failure {
    /// `key` names the template that ends it.
    fn text(&self, key: &str) -> Result<String> {
        let text = self.rules.own_words(TEXT, &[("causes", &self.causes)])?;
        let text = self.rules.with_reports(&text, &self.ending.reports)?;
        Ok(format!("{text}\n\n{}", self.rules.message(key, "", &[])?).trim_end().into())
    }
}

impl Post for Failure {
    fn summary(&self) -> String {
        format!("report \"{}\"", self.tracking.title)
    }

    fn details(&self) -> Vec<String> {
        quoted(&self.text("agent-failure-issue").unwrap_or_default()).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let bodies = [&*self.text("agent-failure-issue")?, &self.text("agent-failure-comment")?];
        Ok(self.tracking.add(writer, stamp, bodies)?.into())
    }
}
