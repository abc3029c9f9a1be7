//! `reply-to-pull-request-review-comment`: one more comment in a review's thread.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Post, quoted};
use crate::outputs::items::{self, Action, On, schema};
use crate::outputs::keys;
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::{Rules, body_schema};
use crate::outputs::target::{Number, Sort, Target};
use crate::outputs::writer::{Applied, Item, Writer};
use crate::workflow::Section;

pub const KIND: Kind = Kind {
    key: "reply-to-pull-request-review-comment",
    tool: "reply_to_pull_request_review_comment",
    plural: "replies to review comments",
    about: "the agent may propose replies to review comments",
    sections: &[&SECTION],
    max: 10,
    uses_event: true,
    read: |reading| {
        let target = Target::read(reading.own, Sort::PullRequest)?;
        Replying.open(reading, target, "pull_request_number")
    },
};

static SECTION: Section = Section {
    path: "safe-outputs.reply-to-pull-request-review-comment",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, keys::FOOTER],
};

struct Replying;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    comment_id: Number,
    body: String,
}

struct Reply {
    target: Target,
    number: u64,
    comment: u64,
    body: String,
}

impl Action for Replying {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let properties = json!({"comment_id": {"type": "integer"}, "body": body_schema()});
        (
            format!("a reply to a review comment of {item}"),
            schema(properties, &["comment_id", "body"]),
        )
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        items::clean(&mut asked.body, rules)?;
        let number = on.pull_request()?;
        Ok(Box::new(Reply {
            target: on.target,
            number,
            comment: asked.comment_id.0,
            body: rules.with_footer(&asked.body)?,
        }))
    }
}

impl Post for Reply {
    fn summary(&self) -> String {
        format!("reply to review comment {} on #{}", self.comment, self.number)
    }

    fn details(&self) -> Vec<String> {
        quoted(&self.body).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let Self { target, number, .. } = self;
        if let Some(why) = target.obstacle(writer, *number)? {
            return Ok(Applied::Skipped(why));
        }
        let (path, body) = (format!("pulls/{number}/comments"), stamp.mark(&self.body));
        let list = writer.get(&path);
        let reply = |writer: &mut Writer| {
            let comment = writer.github.find(&list, |it: &Item| it.id == self.comment)?;
            let comment =
                comment.with_context(|| format!("#{number} has no such review comment"))?;
            // GitHub takes a reply only to the first comment of a thread.
            let first = comment.rest["in_reply_to_id"].as_u64().unwrap_or(comment.id);
            Ok(writer.post(&format!("{path}/{first}/replies"), json!({"body": body})))
        };
        Ok(writer.post_once(&list, &body, reply)?.into())
    }
}
