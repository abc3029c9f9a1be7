//! `hide-comment`: folds a comment away, under a reason.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed};
use crate::outputs::items::{self, schema};
use crate::outputs::keys;
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::reading::texts;
use crate::outputs::rules::Rules;
use crate::outputs::target::{Sort, Target};
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::yaml::Node;
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "hide-comment",
    tool: "hide_comment",
    plural: "hidden comments",
    about: "the agent may propose to hide comments",
    sections: &[&SECTION],
    max: 5,
    uses_event: true,
    read: |reading| {
        if reading.own.read("allowed-reasons", texts)?.is_some_and(|it| it.is_empty()) {
            reading.close("allowed-reasons", "it allows no reason, so no comment can be hidden");
            return Ok(None);
        }
        Ok(Some(Box::new(Settings {
            target: Target::read(reading.own, Sort::Either)?,
            reasons: items::read_choices(reading, "allowed-reasons", &REASONS)?,
            in_discussions: reading.own.read("discussions", Node::boolean)?.unwrap_or(false),
            has_defaults: reading.settings.has_defaults,
        })))
    },
};

static SECTION: Section = Section {
    path: "safe-outputs.hide-comment",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, OWN],
};

const OWN: &[Key] = &[
    Key::served("allowed-reasons", "the reasons that the agent may give"),
    Key::served("discussions", "`true` allows comments of discussions too"),
];

const REASONS: [&str; 6] = ["SPAM", "ABUSE", "OFF_TOPIC", "OUTDATED", "RESOLVED", "LOW_QUALITY"];
const MAX_ID_BYTES: usize = 200;
const COMMENT: &str = "query Comment($id: ID!) { node(id: $id) {
    ... on Minimizable { isMinimized }
    ... on IssueComment { url issue { number repository { nameWithOwner } } }
    ... on PullRequestReview { url pullRequest { number repository { nameWithOwner } } }
    ... on PullRequestReviewComment { url pullRequest { number repository { nameWithOwner } } }
    ... on DiscussionComment { url discussion { number repository { nameWithOwner } } } } }";

#[derive(Clone)]
struct Settings {
    target: Target,
    reasons: Vec<&'static str>,
    in_discussions: bool,
    has_defaults: bool,
}

#[derive(Serialize, Deserialize)]
struct Asked {
    comment_id: String,
    reason: Option<String>,
}

struct Hiding {
    settings: Settings,
    asked: Asked,
    reason: &'static str,
    /// The item that the comment must be on, if the workflow fixes that.
    number: Option<u64>,
}

impl Settings {
    /// Returns the reason.
    fn judge(&self, asked: &Asked, rules: &Rules) -> Result<&'static str> {
        let id = &asked.comment_id;
        ensure!(
            id.len() <= MAX_ID_BYTES
                && id.starts_with(|first: char| first.is_ascii_uppercase())
                && id.chars().all(|it| it.is_ascii_alphanumeric() || "_-=+/".contains(it))
                && rules.count_secrets(id.as_bytes()) == 0,
            "`comment_id` must be the comment's `node_id`, such as IC_kwDOAbc123"
        );
        items::choose("reason", asked.reason.as_deref().unwrap_or(REASONS[0]), &self.reasons)
    }
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let properties = json!({
            "comment_id": {"type": "string", "description": "The comment's `node_id`, not its number"},
            "reason": {"type": "string", "enum": self.reasons},
        });
        let item = self.target.describe("of your choice").replace('`', "");
        (format!("hiding a comment on {item}"), schema(properties, &["comment_id", "reason"]))
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let asked: Asked = read_arguments(arguments)?;
        self.judge(&asked, rules)?;
        Ok(Proposed { content: Content::new(asked)?, was_cleaned: false, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let asked: Asked = content.read()?;
        let reason = self.judge(&asked, rules)?;
        let discussion =
            rules.event["discussion"]["number"].as_u64().filter(|_| self.in_discussions);
        let mut number = None;
        if !self.target.is_any() {
            number = self.target.item(None, rules)?.or(discussion);
            if number.is_none() {
                return items::without_item(KIND.key, &self.target, self.has_defaults, rules);
            }
        }
        Ok(Box::new(Hiding { settings: self.clone(), asked, reason, number }))
    }
}

impl Post for Hiding {
    fn summary(&self) -> String {
        format!("hiding of comment {} as {}", self.asked.comment_id, self.reason.to_lowercase())
    }

    fn details(&self) -> Vec<String> {
        Vec::new()
    }

    /// A node ID reaches whatever the token does, so GitHub is first asked where it leads.
    fn send(&self, writer: &mut Writer, _: &Stamp) -> Result<Applied> {
        let (id, Settings { target, in_discussions, .. }) =
            (&self.asked.comment_id, &self.settings);
        let comment = writer.graphql(COMMENT, json!({"id": id}))?["node"].take();
        let is_in_discussion = comment["discussion"].is_object();
        let on = ["issue", "pullRequest", "discussion"].map(|member| &comment[member]);
        let is_here =
            |on: &&Value| items::is(&on["repository"]["nameWithOwner"], &writer.repo.to_string());
        let number = on.into_iter().find(is_here).and_then(|on| on["number"].as_u64());
        let number = number.with_context(|| format!("it is no comment in {}", writer.repo))?;
        if let Some(allowed) = self.number {
            ensure!(
                number == allowed,
                "the workflow allows this only on #{allowed}, not on #{number}"
            );
        }
        ensure!(*in_discussions || !is_in_discussion, "it is in a discussion; set `discussions`");
        let url = comment["url"].as_str().unwrap_or_default().to_owned();
        if comment["isMinimized"] == true {
            return Ok(Applied::AlreadySo(url));
        }
        // With a filter this fails for a discussion, which is not among the issues.
        if let Some(why) = target.obstacle(writer, number)? {
            return Ok(Applied::Skipped(why));
        }
        writer.minimize(id, self.reason)?;
        Ok(Applied::Changed(url))
    }
}
