//! `add-comment`: a comment on an issue or a pull request.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, Start, quoted};
use crate::outputs::keys;
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::rules::{Rules, body_schema};
use crate::outputs::target::{Sort, Target};
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::Section;

pub const KIND: Kind = Kind {
    key: "add-comment",
    tool: "add_comment",
    plural: "comments",
    about: "the agent may propose comments on issues and pull requests",
    sections: &[&SECTION],
    max: 1,
    uses_event: true,
    read: |reading| Ok(Some(Box::new(Settings(Target::read(reading.own, Sort::Either)?)))),
};

static SECTION: Section =
    Section { path: "safe-outputs.add-comment", keys: &[keys::COMMON, keys::REPOS, keys::TARGET] };

struct Settings(Target);

#[derive(Deserialize)]
struct Arguments {
    body: String,
    item_number: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Stored {
    body: String,
    /// What it is on, if the agent said.
    #[serde(skip_serializing_if = "Option::is_none")]
    item_number: Option<u64>,
}

struct Comment {
    body: String,
    item: u64,
    target: Target,
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let item = self.0.describe("item_number");
        let properties =
            json!({"body": body_schema(), "item_number": {"type": "integer", "minimum": 1}});
        let schema = json!({"type": "object", "properties": properties, "required": ["body"]});
        (format!("a comment on {item}"), schema)
    }

    fn begin(&mut self, _: &Start, rules: &Rules) -> Result<()> {
        self.0.warn(KIND.key, rules);
        Ok(())
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let Arguments { body: written, item_number } = read_arguments(arguments)?;
        let body = clean(&written, rules)?;
        self.0.item(item_number, rules)?;
        let was_cleaned = body != written;
        Ok(Proposed {
            content: Content::new(Stored { body, item_number })?,
            was_cleaned,
            note: None,
        })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let Stored { body, item_number } = content.read()?;
        let body = clean(&body, rules)?;
        let item = self.0.require(item_number, rules)?;
        Ok(Box::new(Comment { body: rules.with_footer(&body)?, item, target: self.0.clone() }))
    }
}

impl Post for Comment {
    fn summary(&self) -> String {
        format!("comment on #{}", self.item)
    }

    fn details(&self) -> Vec<String> {
        quoted(&self.body).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        if let Some(why) = self.target.obstacle(writer, self.item)? {
            return Ok(Applied::Skipped(why));
        }
        let (path, body) = (format!("issues/{}/comments", self.item), stamp.mark(&self.body));
        let list = writer.get(&path).query("since", stamp.earliest()?);
        let post = |writer: &mut Writer| Ok(writer.post(&path, json!({"body": body})));
        Ok(writer.post_once(&list, &body, post)?.into())
    }
}

fn clean(body: &str, rules: &Rules) -> Result<String> {
    let body = rules.body(body)?;
    ensure!(!body.trim().is_empty(), "nothing is left of `body` once it is cleaned");
    Ok(body)
}
