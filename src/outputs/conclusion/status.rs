//! The comment that tells the triggering item how the run ended.
//!
//! gh-aw posts `run-started` and later writes the outcome over it. Pinhole writes only in `apply`,
//! so it posts what gh-aw leaves behind: the outcome, or both with `append-only-comments`.

use anyhow::Result;
use serde_json::json;

use super::{Ending, Notice, TIMED_OUT};
use crate::outputs::journal::Journal;
use crate::outputs::kinds::{Post, quoted};
use crate::outputs::marks::Marks;
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Item, Writer};
use crate::workflow::Settings;
use crate::workflow::yaml::{self, Map};

const COMMANDS: [&str; 3] = ["slash_command", "command", "label_command"];
const STARTED: &str = "[{workflow_name}]({run_url}) has started on this {event_type}.";
const SUCCESS: &str = "[{workflow_name}]({run_url}) has finished.";
const FAILURE: &str = "[{workflow_name}]({run_url}) {status}.";
/// A tool, a part of the URL of what it makes, the key of its template, and the default. The URL
/// tells a pull request or a commit from what was posted in its place.
const LINKS: [[&str; 4]; 3] = [
    ["create_issue", "/issues/", "issue-created", "New issue: {item_url}"],
    ["create_pull_request", "/pull/", "pull-request-created", "New pull request: {item_url}"],
    ["push_to_pull_request_branch", "/commits/", "commit-pushed", "New commit: {commit_url}"],
];

#[derive(Clone)]
pub struct StatusComment {
    marks: Marks,
    on_issues: bool,
    on_pull_requests: bool,
    is_append_only: bool,
}

struct Comment {
    settings: StatusComment,
    item: u64,
    /// `None` for the comment about the start.
    ending: Option<Ending>,
    rules: Rules,
}

impl StatusComment {
    pub fn read(root: Map, all: Map, settings: &Settings) -> yaml::Result<Option<Self>> {
        let on = root.get("on");
        let triggers = on.and_then(|on| on.map().ok());
        let is_command = on.is_some_and(|on| on.text().is_ok_and(|text| text.starts_with('/')))
            || triggers.is_some_and(|it| COMMANDS.iter().any(|key| it.get(key).is_some()));
        let asked = triggers.and_then(|triggers| triggers.get("status-comment"));
        let places = asked.and_then(|node| node.map().ok());
        // Whatever is not plainly true, such as an expression without a value, posts nothing.
        let is_on = |map: Option<Map>, key, default| {
            map.and_then(|map| map.get(key)).map_or(default, |node| node.boolean().unwrap_or(false))
        };
        let messages = all.get("messages").and_then(|node| node.map().ok());
        let is_asked = places.is_some()
            || is_on(triggers, "status-comment", is_command && settings.has_defaults);
        let is_allowed = [Some(all), messages].map(|map| is_on(map, "activation-comments", true));
        Ok((is_asked && is_allowed == [true; 2]).then(|| Self {
            marks: Marks::of(settings),
            on_issues: is_on(places, "issues", true),
            on_pull_requests: is_on(places, "pull-requests", true),
            is_append_only: is_on(messages, "append-only-comments", false),
        }))
    }

    pub fn started(&self, rules: &Rules) -> Option<Notice> {
        self.notice("started", None, rules).filter(|_| self.is_append_only)
    }

    pub fn ended(&self, ending: &Ending, rules: &Rules) -> Option<Notice> {
        self.notice("ended", Some(ending.clone()), rules)
    }

    fn notice(
        &self,
        purpose: &'static str,
        ending: Option<Ending>,
        rules: &Rules,
    ) -> Option<Notice> {
        let is_wanted =
            if rules.is_for_pull_request() { self.on_pull_requests } else { self.on_issues };
        let item = rules.triggering.filter(|_| is_wanted)?;
        let post = Box::new(Comment { settings: self.clone(), item, ending, rules: rules.clone() });
        Some(Notice { purpose, repo: None, post })
    }
}

impl Comment {
    /// How the run failed, if it did.
    fn failure(&self, journal: &Journal) -> Option<&'static str> {
        match self.ending.as_ref()?.status {
            _ if journal.has_failed => Some("failed to deliver outputs"),
            0 => None,
            TIMED_OUT => Some("timed out"),
            _ => Some("failed"),
        }
    }

    fn text(&self, journal: &Journal) -> Result<String> {
        let rules = &self.rules;
        let Some(ending) = &self.ending else {
            return rules.with_footer(&rules.message("run-started", STARTED, &[])?);
        };
        let mut parts = vec![match self.failure(journal) {
            Some(status) => rules.message("run-failure", FAILURE, &[("status", status)])?,
            None => rules.message("run-success", SUCCESS, &[])?,
        }];
        for (tool, url) in &journal.made {
            let link = LINKS.iter().find(|[its, part, ..]| its == tool && url.contains(part));
            let Some([_, _, key, default]) = link else { continue };
            let last =
                url.rsplit('/').next().and_then(|it| it.split('#').next()).unwrap_or_default();
            let values = [
                ("item_url", &**url),
                ("item_number", last),
                ("commit_url", url),
                ("commit_sha", last),
                ("short_sha", last.get(..7).unwrap_or(last)),
            ];
            parts.push(rules.message(key, default, &values)?);
        }
        rules.with_footer(&rules.with_reports(&parts.join("\n\n"), &ending.reports)?)
    }
}

impl Post for Comment {
    fn summary(&self) -> String {
        format!("status comment on #{}", self.item)
    }

    fn details(&self) -> Vec<String> {
        quoted(&self.text(&Journal::default()).unwrap_or_default()).collect()
    }

    /// The outcome changes when a second `apply` delivers what the first could not.
    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let outcome = self.failure(&writer.journal).filter(|_| self.settings.is_append_only);
        let stamp = stamp.derive(outcome.unwrap_or_default());
        let role = if writer.journal.has_failed { "undelivered" } else { "status" };
        let body = self.settings.marks.with_role(role).mark(&stamp, &self.text(&writer.journal)?);
        let posted = writer.comment_once(self.item, &stamp, &body)?;
        // Only the hidden lines are compared: a later `apply` may know less, such as no commit's ID.
        let is_current =
            posted.item.body.iter().any(|old| old.lines().take(2).eq(body.lines().take(2)));
        if posted.is_new || is_current || self.settings.is_append_only {
            return Ok(posted.into());
        }
        let path = format!("issues/comments/{}", posted.item.id);
        let edited: Item = writer.send(&writer.patch(&path, json!({"body": body})))?;
        Ok(Applied::Changed(edited.html_url))
    }
}
