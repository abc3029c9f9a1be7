//! `close-issue` and `close-pull-request`: a last comment, and then the closing.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, quoted};
use crate::github::Request;
use crate::outputs::items::{self, Action, Change, On, Seen, schema};
use crate::outputs::keys;
use crate::outputs::reading::Reading;
use crate::outputs::rules::{Rules, body_schema};
use crate::outputs::target::{Number, Sort};
use crate::outputs::writer::{Item, Writer};
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub const ISSUE: Kind = Kind {
    key: "close-issue",
    tool: "close_issue",
    plural: "closings of issues",
    about: "the agent may propose to close issues",
    sections: &[&OF_ISSUE],
    max: 1,
    uses_event: true,
    read: |reading| read(reading, Sort::Issue),
};

pub const PULL_REQUEST: Kind = Kind {
    key: "close-pull-request",
    tool: "close_pull_request",
    plural: "closings of pull requests",
    about: "the agent may propose to close pull requests, unmerged",
    sections: &[&OF_PULL_REQUEST],
    max: 1,
    uses_event: true,
    read: |reading| read(reading, Sort::PullRequest),
};

static OF_ISSUE: Section = Section {
    path: "safe-outputs.close-issue",
    keys: &[
        keys::COMMON,
        keys::REPOS,
        keys::TARGET,
        items::OLD_PREFIX,
        items::INTENT,
        BOTH,
        ISSUES,
    ],
};

static OF_PULL_REQUEST: Section = Section {
    path: "safe-outputs.close-pull-request",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, items::OLD_PREFIX, BOTH],
};

const BOTH: &[Key] = &[Key::served("allow-body", "`false` drops the agent's closing comment")];
const ISSUES: &[Key] =
    &[Key::served("state-reason", "the reason, or a list of those that the agent may give")];

const REASONS: [&str; 3] = ["completed", "not_planned", "duplicate"];
const EVENTS: [&str; 2] = ["closed", "reopened"];
const AS_DUPLICATE: &str = "mutation Duplicate($id: ID!, $original: ID!) { closeIssue(input: {
    issueId: $id, stateReason: DUPLICATE, duplicateIssueId: $original }) { clientMutationId } }";

struct Settings {
    /// The first is the default. A pull request is closed without one.
    reasons: Vec<&'static str>,
    allows_body: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    body: Option<String>,
    state_reason: Option<String>,
    /// An issue of the same repository: the closing leaves a mark on that one too.
    duplicate_of: Option<Number>,
}

struct Closing {
    comment: Option<String>,
    reason: Option<&'static str>,
    original: Option<u64>,
    rules: Rules,
}

fn read(reading: &mut Reading, sort: Sort) -> yaml::Result<Option<Box<dyn Output>>> {
    let (reasons, argument) = match sort {
        Sort::Issue => (items::read_choices(reading, "state-reason", &REASONS)?, "issue_number"),
        _ => (Vec::new(), "pull_request_number"),
    };
    let allows_body = reading.own.read("allow-body", Node::boolean)?.unwrap_or(true);
    let target = items::read_target(reading, sort)?;
    Settings { reasons, allows_body }.open(reading, target, argument)
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let mut properties = json!({});
        if self.allows_body {
            properties["body"] = body_schema();
        }
        if self.reasons.len() > 1 {
            properties["state_reason"] = json!({"type": "string", "enum": self.reasons});
        }
        if self.reasons.contains(&"duplicate") {
            let purpose = "The number of the issue that it repeats, in the same repository";
            properties["duplicate_of"] = json!({"type": "integer", "description": purpose});
        }
        let comment = if self.allows_body { ", with `body` as a last comment" } else { "" };
        (format!("closing {item}{comment}"), schema(properties, &[]))
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        asked.body.take_if(|body| !self.allows_body || body.trim().is_empty());
        asked.body.as_mut().map(|body| items::clean(body, rules)).transpose()?;
        let original = asked.duplicate_of.map(|Number(number)| number);
        let reason = match asked.state_reason.as_deref().or(original.map(|_| "duplicate")) {
            Some(given) => {
                ensure!(!self.reasons.is_empty(), "a pull request is closed without a reason");
                Some(items::choose("state_reason", given, &self.reasons)?)
            }
            None => self.reasons.first().copied(),
        };
        let is_duplicate = reason == Some("duplicate")
            && original.is_none_or(|it| format!("#{it}") != on.item.to_string());
        ensure!(
            original.is_none() || is_duplicate,
            "`duplicate_of` names another issue, and goes with the reason `duplicate`"
        );
        asked.body.as_ref().map(|body| rules.with_footer(body)).transpose()?;
        Ok(on.change(Closing {
            comment: asked.body.clone(),
            reason,
            original,
            rules: rules.clone(),
        }))
    }
}

impl Change for Closing {
    fn summary(&self) -> String {
        "closing of".into()
    }

    fn details(&self) -> Vec<String> {
        let of = self.original.map(|number| format!(" of #{number}")).unwrap_or_default();
        let reason = self.reason.map(|reason| format!("reason {reason}{of}"));
        let comment = self.comment.as_ref().and_then(|it| self.rules.with_footer(it).ok());
        quoted(&comment.unwrap_or_default()).chain(reason).collect()
    }

    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        let mut writes = Vec::new();
        // The comment goes first. So after a closing it is not missing, even if it was deleted.
        if let Some(comment) = self.comment.as_ref().filter(|_| !seen.has_happened(&EVENTS, None)) {
            let body = seen.stamp.mark(&self.rules.as_posted(comment, writer)?);
            let path = format!("{}/comments", seen.path);
            let list = writer.get(&path).query("since", seen.stamp.earliest()?);
            if writer.find_ours(&list, &body)?.is_none() {
                writes.push(writer.post(&path, json!({"body": body})));
            }
        }
        if !seen.needs(seen.item.state == "closed", &EVENTS, None) {
            return Ok(writes);
        }
        writes.push(match (self.original, self.reason) {
            (Some(number), _) => {
                let original: Item = writer.send(&writer.get(&format!("issues/{number}")))?;
                ensure!(original.pull_request.is_none(), "`duplicate_of` is a pull request");
                let ids = json!({"id": seen.item.node_id, "original": original.node_id});
                Request::graphql(AS_DUPLICATE, ids)
            }
            (None, Some(reason)) => {
                writer.patch(&seen.path, json!({"state": "closed", "state_reason": reason}))
            }
            (None, None) => writer.patch(&seen.path, json!({"state": "closed"})),
        });
        Ok(writes)
    }
}
