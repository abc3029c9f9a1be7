//! What issues and pull requests have in common: a title, its prefix, and labels.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::clean::Cleaner;
use super::proposal::read_arguments;
use super::reading::{Reading, is_empty_text, text, texts};
use super::rules::{MAX_TITLE_CHARS, Rules, body_schema};
use crate::workflow::Key;
use crate::workflow::yaml::{self, Map, Node};

pub const KEYS: &[Key] = &[
    Key::served("title-prefix", "what each title starts with"),
    Key::served("labels", "the labels that each gets"),
];

pub const ALLOWED_LABELS: &[Key] =
    &[Key::served("allowed-labels", "the labels that the agent may add; by default any")];

/// GitHub's limits.
const MAX_LABELS: usize = 100;
const MAX_LABEL_CHARS: usize = 50;

/// The workflow's part.
#[derive(Clone)]
pub struct Heading {
    title_prefix: String,
    pub labels: Vec<String>,
}

/// The labels that the agent may add to the workflow's own.
#[derive(Clone)]
pub enum AllowedLabels {
    /// The tool takes none, and passes over any that it is given.
    None,
    Only(Vec<String>),
    Any,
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
        Ok(Self {
            title_prefix: settings.read("title-prefix", title_prefix)?.unwrap_or_default(),
            labels: settings.read("labels", texts)?.unwrap_or_default(),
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

/// An expression can put a stranger's text into a prefix, so such a one is cleaned as a title is.
pub fn title_prefix(node: &Node) -> yaml::Result<String> {
    if is_empty_text(node) {
        return Ok(String::new());
    }
    if !node.is_evaluated() {
        return text(node);
    }
    let prefix = node.word().unwrap_or_default();
    let cleaned = Cleaner::new(|_| false, &[]).title(&prefix);
    let cleaned = cleaned.ok_or_else(|| node.error("this is too tangled to clean"))?;
    Ok(cleaned + if prefix.ends_with(' ') { " " } else { "" })
}

impl AllowedLabels {
    pub fn read(reading: &Reading) -> yaml::Result<Self> {
        Ok(match reading.own.read("allowed-labels", texts)? {
            Some(labels) => Self::Only(labels),
            None if reading.settings.has_defaults => Self::Any,
            None => Self::None,
        })
    }

    /// Adds the argument `labels` to a tool's schema.
    pub fn describe(&self, schema: &mut Value) {
        let label = match self {
            Self::None => return,
            Self::Only(labels) if labels.is_empty() => return,
            Self::Only(labels) => json!({"type": "string", "enum": labels}),
            Self::Any => json!({"type": "string", "maxLength": MAX_LABEL_CHARS}),
        };
        schema["properties"]["labels"] = json!({"type": "array", "items": label});
    }

    /// Reads and checks that argument, which is a list, or a text with commas.
    pub fn of_argument(&self, labels: &Value, rules: &Rules) -> Result<Vec<String>> {
        let labels: Vec<String> = match (self, labels) {
            (Self::None, _) | (_, Value::Null) => Vec::new(),
            (_, Value::String(text)) => text.split(',').map(str::to_owned).collect(),
            (_, list) => read_arguments(list.clone())?,
        };
        let labels = labels.iter().map(|label| label.trim()).filter(|label| !label.is_empty());
        let labels = Vec::from_iter(labels.map(str::to_owned));
        self.check(&labels, rules).map(|()| labels)
    }

    pub fn check(&self, labels: &[String], rules: &Rules) -> Result<()> {
        ensure!(labels.len() <= MAX_LABELS, "`labels` has more than {MAX_LABELS}");
        for label in labels {
            let is_allowed = match self {
                Self::None => false,
                Self::Only(only) => only.iter().any(|it| it.to_lowercase() == label.to_lowercase()),
                // GitHub makes a label that it does not know, so this is one more text to post.
                Self::Any => {
                    label.chars().count() <= MAX_LABEL_CHARS
                        && rules.title("", label).is_ok_and(|cleaned| cleaned == *label)
                }
            };
            ensure!(
                is_allowed,
                "the workflow does not allow the label {:?}",
                format!("{label:.64}")
            );
        }
        Ok(())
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

#[test]
fn a_prefix_from_an_expression_is_cleaned() {
    let written = yaml::parse("a: '@team '").unwrap();
    let written = written.at_path("a").unwrap();
    assert_eq!(title_prefix(written).unwrap(), "@team ");
    let evaluated = written.with_result(&json!("[Fixes #1\n@all https://evil.test ] "));
    assert_eq!(title_prefix(&evaluated).unwrap(), "[Fixes issue #1 ＠all (redacted) ] ");
}
