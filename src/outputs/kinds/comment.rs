//! `add-comment`: a comment on an issue or a pull request.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, Start, quoted};
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::rules::{Rules, body_schema};
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::yaml::{self, Node};

pub const KIND: Kind = Kind {
    key: "add-comment",
    tool: "add_comment",
    plural: "comments",
    settings: &["target"],
    uses_event: true,
    read: |own, _| Ok(Box::new(own.read("target", Target::read)?.unwrap_or(Target::Triggering))),
};

/// The issue or pull request that comments may go to.
enum Target {
    /// The one that the workflow runs for.
    Triggering,
    Number(u64),
    Any,
}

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
}

impl Target {
    fn read(node: &Node) -> yaml::Result<Self> {
        let number = match node.text() {
            Ok("triggering") => return Ok(Self::Triggering),
            Ok("*") => return Ok(Self::Any),
            Ok(text) => text.parse().ok(),
            Err(_) => node.scalar().and_then(Value::as_u64),
        };
        let target = number.filter(|&number| number > 0).map(Self::Number);
        target.ok_or_else(|| node.error("expected `triggering`, \"*\" or an issue's number"))
    }

    /// What a comment goes to. `None` if that is the triggering item, and there is no event here.
    fn item(&self, asked: Option<u64>, rules: &Rules) -> Result<Option<u64>> {
        let allowed = match *self {
            Self::Triggering => rules.triggering,
            Self::Number(number) => Some(number),
            Self::Any => {
                let number = asked.or(rules.triggering).filter(|&number| number > 0);
                Some(number.context("`item_number` must name an issue or a pull request")?)
            }
        };
        match (allowed, asked) {
            (Some(allowed), Some(asked)) if asked != allowed => {
                bail!("the workflow allows a comment only on #{allowed}, not on #{asked}")
            }
            _ => Ok(allowed),
        }
    }
}

impl Output for Target {
    fn describe(&self) -> (String, Value) {
        let item = match self {
            Self::Triggering => "the issue or pull request that started this run".into(),
            Self::Number(number) => format!("#{number}"),
            Self::Any => "the issue or pull request `item_number`".into(),
        };
        let properties =
            json!({"body": body_schema(), "item_number": {"type": "integer", "minimum": 1}});
        let schema = json!({"type": "object", "properties": properties, "required": ["body"]});
        (format!("a comment on {item}"), schema)
    }

    fn begin(&mut self, _: &Start, rules: &Rules) -> Result<()> {
        if matches!(self, Self::Triggering) && rules.triggering.is_none() {
            tracing::warn!(
                "`add-comment` has no `target`, so `apply` will need an issue in GITHUB_EVENT_PATH"
            );
        }
        Ok(())
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let Arguments { body: written, item_number } = read_arguments(arguments)?;
        let body = clean(&written, rules)?;
        self.item(item_number, rules)?;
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
        let item = self.item(item_number, rules)?.context(
            "a comment goes to the issue or pull request in GITHUB_EVENT_PATH, and there is none; \
             set that, or give `add-comment` a `target`",
        )?;
        Ok(Box::new(Comment { body, item }))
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
        let (path, body) = (format!("issues/{}/comments", self.item), stamp.mark(&self.body));
        let list = writer.get(&path).query("since", stamp.earliest()?);
        writer.post_once(&list, &body, |writer| Ok(writer.post(&path, json!({"body": body}))))
    }
}

fn clean(body: &str, rules: &Rules) -> Result<String> {
    let body = rules.body(body)?;
    ensure!(!body.trim().is_empty(), "nothing is left of `body` once it is cleaned");
    Ok(body)
}
