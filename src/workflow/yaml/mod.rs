//! YAML as a tree in which every node knows its place, so that every error can name it.

mod parse;

use std::fmt;

use serde_json::Value;
use serde_saphyr::{Location, Spanned};

pub use parse::parse;

/// A fault at a place in the file.
#[derive(Debug, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Misread {
    line: u64,
    column: u64,
    message: String,
}

pub type Result<T> = std::result::Result<T, Misread>;

#[derive(Debug)]
pub struct Node(Spanned<Content>);

#[derive(Debug)]
enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// The members of a map node.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    pub node: &'a Node,
    members: &'a [(Node, Node)],
}

fn misread(at: Location, message: String) -> Misread {
    Misread { line: at.line().max(1), column: at.column().max(1), message }
}

impl Node {
    pub fn error(&self, message: impl fmt::Display) -> Misread {
        misread(self.0.referenced, message.to_string())
    }

    pub fn scalar(&self) -> Option<&Value> {
        match &self.0.value {
            Content::Scalar(value) => Some(value),
            Content::List(_) | Content::Map(_) => None,
        }
    }

    pub fn is_false(&self) -> bool {
        self.scalar() == Some(&Value::Bool(false))
    }

    /// Why this value, or an item of this list, is an expression that could not be evaluated.
    pub fn unevaluated(&self) -> Option<&str> {
        let mut items = self.list().unwrap_or(std::slice::from_ref(self)).iter();
        let is_expression = |item: &Node| item.as_str().is_some_and(|text| text.contains("${{"));
        items.any(is_expression).then_some("its expression cannot be evaluated")
    }

    fn as_str(&self) -> Option<&str> {
        self.scalar().and_then(Value::as_str)
    }

    pub fn text(&self) -> Result<&str> {
        let text = self.as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| match self.scalar() {
            Some(Value::Null | Value::String(_)) => self.error("expected text, and there is none"),
            _ => self.error("expected text; quote it if it looks like a number"),
        })
    }

    /// Refuses text, at any depth, in which decoding the file replaced bytes that are not UTF-8.
    pub fn check_encoding(&self) -> Result<()> {
        match &self.0.value {
            Content::Scalar(Value::String(text)) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.error("this text is not UTF-8; save the file in that encoding"))
            }
            Content::Scalar(_) => Ok(()),
            Content::List(items) => items.iter().try_for_each(Self::check_encoding),
            Content::Map(members) => {
                members.iter().try_for_each(|(_, value)| value.check_encoding())
            }
        }
    }

    pub fn number(&self, most: u64) -> Result<u64> {
        let value = self.scalar().unwrap_or(&Value::Null);
        crate::values::whole_number(value, most).map_err(|message| self.error(message))
    }

    pub fn list(&self) -> Result<&[Node]> {
        match &self.0.value {
            Content::List(items) => Ok(items),
            _ => Err(self.error("expected a list; start each item with `- `")),
        }
    }

    /// A key without a value reads as an empty map.
    pub fn map(&self) -> Result<Map<'_>> {
        match &self.0.value {
            Content::Map(members) => Ok(Map { node: self, members }),
            Content::Scalar(Value::Null) => Ok(Map { node: self, members: &[] }),
            _ => Err(self.error("expected a map of `key: value` lines")),
        }
    }

    /// The value that this node names among `choices`.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let written = self.as_str().unwrap_or_default();
        let found = choices.iter().find(|(name, _)| *name == written);
        found.map(|(_, value)| *value).ok_or_else(|| {
            // Only a close match is suggested, since a distant one could be the loosest
            // sensitivity.
            let is_near = |name: &&str| strsim::levenshtein(&written.to_lowercase(), name) <= 3;
            let guess = Some(nearest(written, &names)).filter(is_near);
            let guess = guess.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            self.error(format!("expected one of {}{guess}", names.join(", ")))
        })
    }
}

impl<'a> Map<'a> {
    pub fn members(self) -> impl Iterator<Item = (&'a str, &'a Node)> {
        self.members.iter().filter_map(|(key, value)| Some((key.as_str()?, value)))
    }

    /// As [`Self::members`], and with the keys that are not text, such as `1`.
    pub fn entries(self) -> impl Iterator<Item = (String, &'a Node)> {
        let name = |key: &Node| match key.scalar() {
            Some(Value::String(name)) => name.clone(),
            other => other.map_or_else(|| "?".into(), Value::to_string),
        };
        self.members.iter().map(move |(key, value)| (name(key), value))
    }

    /// The key itself, for an error about it.
    pub fn key(self, name: &str) -> Option<&'a Node> {
        self.members.iter().map(|(key, _)| key).find(|key| key.as_str() == Some(name))
    }

    pub fn get(self, name: &str) -> Option<&'a Node> {
        self.members().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn require(self, name: &str) -> Result<&'a Node> {
        self.get(name).ok_or_else(|| self.node.error(format!("`{name}` is missing; add it here")))
    }

    /// Reads an optional member.
    pub fn read<T>(
        self,
        name: &str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// The keys that are not `known`, fit to be shown.
    pub fn others(self, known: &[&str]) -> Vec<String> {
        let others = self.members().filter(|(key, _)| !known.contains(key));
        others.map(|(key, _)| key.escape_debug().to_string()).collect()
    }

    /// Refuses any other key.
    pub fn only(self, valid: &[&str]) -> Result<Self> {
        for (key, _) in self.members {
            let written = key.as_str().unwrap_or_default();
            if !valid.contains(&written) {
                let (shown, nearest) = (written.escape_debug(), nearest(written, valid));
                return Err(key.error(format!("unknown key `{shown}`; did you mean `{nearest}`?")));
            }
        }
        Ok(self)
    }
}

fn nearest<'a>(written: &str, valid: &[&'a str]) -> &'a str {
    let written: String = written.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&written, name);
    valid.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}
