//! `report-failure-as-issue`: an issue that gathers the workflow's failed runs.

use anyhow::Result;

use super::{Ending, Notice, TIMED_OUT};
use crate::outputs::kinds::{Post, quoted};
use crate::outputs::marks::Marks;
use crate::outputs::proposal::Stamp;
use crate::outputs::reading::texts;
use crate::outputs::rules::Rules;
use crate::outputs::tracking::Tracking;
use crate::outputs::writer::{Applied, Writer};
use crate::values::RepoName;
use crate::workflow::Settings;
use crate::workflow::yaml::{self, Map, Node};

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
            Some(node) if node.list().is_ok() => (!node.items().is_empty(), texts(node)?),
            Some(node) => (node.boolean()?, Vec::new()),
            None => (settings.has_defaults, Vec::new()),
        };
        let repo = all.read("failure-issue-repo", |node| read_repo(node, settings))?.flatten();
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

/// Whoever starts a run may choose an expression's value. So, as in gh-aw, that counts only if it
/// is a repository of the workflow's own owner.
fn read_repo(node: &Node, settings: &Settings) -> yaml::Result<Option<RepoName>> {
    let repo = node.text().and_then(|text| text.parse::<RepoName>().map_err(|why| node.error(why)));
    if !node.is_evaluated() {
        return repo.map(Some);
    }
    let owner = settings.repository.as_ref().map(RepoName::owner);
    Ok(repo.ok().filter(|repo| Some(repo.owner()) == owner))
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

#[test]
fn an_expression_sends_the_issue_to_no_other_owner() {
    let (settings, root) =
        (Settings::example("name: a", true).unwrap(), yaml::parse("a: b/c").unwrap());
    let read = |node: &Node| read_repo(node, &settings).unwrap().map(|repo| repo.to_string());
    let written = root.at_path("a").unwrap();
    assert_eq!(read(written).as_deref(), Some("b/c"));
    for (value, expected) in [("acme/ops", Some("acme/ops")), ("b/c", None), ("", None)] {
        assert_eq!(read(&written.with_result(&value.into())).as_deref(), expected);
    }
}
