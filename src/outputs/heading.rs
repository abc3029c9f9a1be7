//! What issues and pull requests have in common: a title, its prefix, and labels.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::proposal::read_arguments;
use super::rules::{MAX_TITLE_CHARS, Rules, body_schema};
use crate::workflow::Key;
use crate::workflow::yaml::{self, Map, Node};

pub const KEYS: &[Key] = &[
    Key::served("title-prefix", "what each title starts with"),
    Key::served("labels", "the labels that each gets"),
];

/// The workflow's part.
#[derive(Clone)]
pub struct Heading {
    title_prefix: String,
    pub labels: Vec<String>,
}

/// The agent's part.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {
    pub body: String,
    /// Without the workflow's prefix.
    pub title: String,
}

impl Heading {
    pub fn read(settings: Map) -> yaml::Result<Self> {
        let text = |node: &Node| Ok(node.text()?.to_owned());
        let labels = settings.read("labels", Node::list)?.unwrap_or_default();
        Ok(Self {
            title_prefix: settings.read("title-prefix", text)?.unwrap_or_default(),
            labels: labels.iter().map(text).collect::<yaml::Result<_>>()?,
        })
    }

    pub fn clean(&self, text: &Text, rules: &Rules) -> Result<Text> {
        let body = rules.body(&text.body)?;
        Ok(Text { body, title: rules.title(&self.title_prefix, &text.title)? })
    }

    /// The title as it is posted.
    pub fn title(&self, text: &Text) -> String {
        format!("{}{}", self.title_prefix, text.title)
    }

    /// Lines for a dry run.
    pub fn details(&self) -> impl Iterator<Item = String> {
        self.labels.iter().map(|label| format!("label {}", label.escape_debug()))
    }
}

impl Text {
    /// The JSON Schema of a tool that takes a title and a body.
    pub fn schema() -> Value {
        let title = json!({"type": "string", "maxLength": MAX_TITLE_CHARS});
        let properties = json!({"body": body_schema(), "title": title});
        json!({"type": "object", "properties": properties, "required": ["title", "body"]})
    }

    /// Other arguments are ignored, since gh-aw's tools of the same names take more.
    pub fn of_arguments(arguments: Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Arguments {
            body: String,
            title: Option<String>,
        }
        let Arguments { body, title } = read_arguments(arguments)?;
        Ok(Self { body, title: title.context("`title` is required")? })
    }
}
