//! What a pull request gets once it is open: labels, reviewers, assignees and auto-merge.
//!
//! Each takes a request of its own, which a crash may have prevented on an earlier attempt. So a
//! rerun makes those that the pull request's events do not show, and thereby undoes nothing that a
//! person has done since.

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::github::Error;
use crate::outputs::reading::{Reading, texts};
use crate::outputs::writer::{Item, Posted, Writer};
use crate::workflow::yaml::{self, Node};

/// gh-aw's word for GitHub's own reviewer, and that one's login.
const COPILOT: [&str; 2] = ["copilot", "copilot-pull-request-reviewer[bot]"];
const AUTO_MERGE: &str = "mutation($id: ID!, $method: PullRequestMergeMethod) {
    enablePullRequestAutoMerge(input: {pullRequestId: $id, mergeMethod: $method}) { clientMutationId }
}";

#[derive(Clone)]
pub struct Finish {
    reviewers: Vec<String>,
    teams: Vec<String>,
    assignees: Vec<String>,
    /// The method, as GraphQL names it.
    auto_merge: Option<&'static str>,
}

impl Finish {
    pub fn read(reading: &mut Reading) -> yaml::Result<Self> {
        let own = reading.own;
        let names = |key| own.read(key, texts).map(Option::unwrap_or_default);
        let mut assignees = names("assignees")?;
        for name in assignees.extract_if(.., |name| name.eq_ignore_ascii_case(COPILOT[0])) {
            reading.close(&format!("assignees.{name}"), "no work is handed to another agent");
        }
        let method = |node: &Node| match node.boolean() {
            Ok(is_on) => Ok(is_on.then_some("SQUASH")),
            Err(_) => node
                .choice(&[("squash", "SQUASH"), ("merge", "MERGE"), ("rebase", "REBASE")])
                .map(Some),
        };
        Ok(Self {
            reviewers: names("reviewers")?,
            teams: names("team-reviewers")?,
            assignees,
            auto_merge: own.read("auto-merge", method)?.flatten(),
        })
    }

    /// Lines for a dry run.
    pub fn details(&self) -> impl Iterator<Item = String> {
        let people =
            [("reviewer", &self.reviewers), ("team", &self.teams), ("assignee", &self.assignees)];
        let people = people.into_iter().flat_map(|(role, names)| {
            names.iter().map(move |name| format!("{role} {}", name.escape_debug()))
        });
        people.chain(self.auto_merge.map(|method| format!("auto-merge {}", method.to_lowercase())))
    }

    /// `warning` is the marked text of a review, for a pull request that touches protected files.
    /// As in gh-aw, a person or a merge that GitHub turns down is no failure.
    pub fn send(
        &self,
        writer: &mut Writer,
        Posted { item, is_new }: &Posted,
        labels: &[String],
        warning: Option<String>,
    ) -> Result<()> {
        let number = item.number.ok_or(Error::Garbled)?;
        let is_complete =
            item.has_labels(labels) && warning.is_none() && self.details().next().is_none();
        if is_complete || item.state == "closed" {
            return Ok(());
        }
        let events = writer.get(&format!("issues/{number}/events"));
        let events: Vec<Value> = if *is_new { Vec::new() } else { writer.github.all(&events)? };
        let shows = |start: &str| {
            events.iter().any(|it| it["event"].as_str().is_some_and(|it| it.starts_with(start)))
        };

        if let Some(body) = &warning {
            // GitHub lets nobody request changes on a pull request of their own.
            let (path, review) =
                (format!("pulls/{number}/reviews"), json!({"event": "COMMENT", "body": body}));
            let sent = writer.post_once(&writer.get(&path), body, |it| Ok(it.post(&path, review)));
            sent.with_context(|| format!("{} is open, but has no review", item.html_url))?;
        }
        if !item.has_labels(labels) && !shows("unlabeled") {
            let request =
                writer.post(&format!("issues/{number}/labels"), json!({"labels": labels}));
            let sent = writer.send::<IgnoredAny>(&request);
            sent.with_context(|| format!("{} is open, but has no labels", item.html_url))?;
        }
        if !shows("review_request") {
            self.request_reviews(writer, item, number);
        }
        if !shows("assigned") {
            self.assign(writer, item);
        }
        // The events of all methods start alike, as `auto_squash_enabled` does.
        match self.auto_merge.filter(|_| !shows("auto_")) {
            Some(_) if warning.is_some() => {
                tracing::warn!("{} gets no auto-merge: it changes protected files", item.html_url)
            }
            Some(method) => {
                let sent =
                    writer.graphql(AUTO_MERGE, json!({"id": item.node_id, "method": method}));
                warn_of(sent, item, "auto-merge");
            }
            None => {}
        }
        Ok(())
    }

    pub fn assign(&self, writer: &mut Writer, item: &Item) {
        if let Some(number) = item.number.filter(|_| !self.assignees.is_empty()) {
            let path = format!("issues/{number}/assignees");
            let sent = writer.send(&writer.post(&path, json!({"assignees": self.assignees})));
            warn_of(sent, item, "its assignees");
        }
    }

    /// GitHub refuses a whole request over one name, so Copilot, which a repository may lack, is
    /// asked apart.
    fn request_reviews(&self, writer: &mut Writer, item: &Item, number: u64) {
        let (copilot, people): (Vec<_>, Vec<_>) =
            self.reviewers.iter().partition(|name| name.eq_ignore_ascii_case(COPILOT[0]));
        let people = (people.len() + self.teams.len() > 0)
            .then(|| json!({"reviewers": people, "team_reviewers": self.teams}));
        for asked in
            people.into_iter().chain(copilot.first().map(|_| json!({"reviewers": [COPILOT[1]]})))
        {
            let request = writer.post(&format!("pulls/{number}/requested_reviewers"), asked);
            warn_of(writer.send(&request), item, "its reviewers");
        }
    }
}

fn warn_of(sent: Result<Value>, item: &Item, what: &str) {
    if let Err(error) = sent {
        tracing::warn!("{} is open, but without {what}: {error:#}", item.html_url);
    }
}
