//! YAML as a tree in which every node knows its place, so that every error can name it.

mod edit;
mod parse;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::Location;

pub use parse::parse;

/// A fault at a place in the file.
#[derive(Debug, thiserror::Error)]
#[error("{}{line}:{column}: {message}", file.as_ref().map(|file| format!("{file}:")).unwrap_or_default())]
pub struct Misread {
    /// Set for an imported file.
    file: Option<Arc<str>>,
    line: u64,
    column: u64,
    message: String,
}

pub type Result<T> = std::result::Result<T, Misread>;

#[derive(Clone, Debug)]
pub struct Node {
    content: Content,
    at: Location,
    /// Whether it is the value of an expression, and so perhaps a stranger's text.
    is_evaluated: bool,
    file: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    /// An expression without a value, and the reason.
    Unevaluated(String),
}

/// The members of a map node.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    pub node: &'a Node,
    members: &'a [(Node, Node)],
}

fn misread(at: Location, message: String) -> Misread {
    Misread { file: None, line: at.line().max(1), column: at.column().max(1), message }
}

impl Misread {
    /// The error for a user. `workflow` is the file that it is in, unless it names another.
    pub fn in_file(mut self, workflow: &str) -> anyhow::Error {
        self.file.get_or_insert_with(|| workflow.into());
        anyhow::anyhow!("{self}")
    }
}

impl Node {
    pub fn error(&self, message: impl fmt::Display) -> Misread {
        let message = match &self.content {
            Content::Unevaluated(reason) => reason.clone(),
            _ => message.to_string(),
        };
        Misread { file: self.file.clone(), ..misread(self.at, message) }
    }

    pub fn scalar(&self) -> Option<&Value> {
        match &self.content {
            Content::Scalar(value) => Some(value),
            _ => None,
        }
    }

    /// A Boolean, which an expression may have left as text.
    pub fn boolean(&self) -> Result<bool> {
        let value = self.scalar().and_then(|it| it.as_bool().or_else(|| it.as_str()?.parse().ok()));
        value.ok_or_else(|| self.error("expected true or false"))
    }

    pub fn is_false(&self) -> bool {
        self.boolean().is_ok_and(|value| !value)
    }

    /// Why this value, or an item of this list, is an expression that could not be evaluated.
    pub fn unevaluated(&self) -> Option<&str> {
        self.items().iter().find_map(|item| match &item.content {
            Content::Unevaluated(reason) => Some(reason.as_str()),
            _ => None,
        })
    }

    /// Any scalar, as text: an argument may well be a number.
    pub fn word(&self) -> Result<String> {
        let value = self.scalar().filter(|value| !value.is_null());
        let value = value.ok_or_else(|| self.error("expected text"))?;
        Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    /// A list, or one item by itself. A key without a value has none.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            Content::Scalar(Value::Null) => &[],
            _ => std::slice::from_ref(self),
        }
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
        match &self.content {
            Content::Scalar(Value::String(text)) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.error("this text is not UTF-8; save the file in that encoding"))
            }
            Content::Scalar(_) | Content::Unevaluated(_) => Ok(()),
            Content::List(items) => items.iter().try_for_each(Self::check_encoding),
            Content::Map(members) => {
                members.iter().try_for_each(|(_, value)| value.check_encoding())
            }
        }
    }

    /// The keys of all the maps in this node.
    pub fn count_keys(&self) -> usize {
        match &self.content {
            Content::Scalar(_) | Content::Unevaluated(_) => 0,
            Content::List(items) => items.iter().map(Self::count_keys).sum(),
            Content::Map(members) => members.iter().map(|(_, value)| 1 + value.count_keys()).sum(),
        }
    }

    pub fn number(&self, most: u64) -> Result<u64> {
        let value = self.scalar().unwrap_or(&Value::Null);
        crate::values::whole_number(value, most).map_err(|message| self.error(message))
    }

    pub fn list(&self) -> Result<&[Node]> {
        match &self.content {
            Content::List(items) => Ok(items),
            _ => Err(self.error("expected a list; start each item with `- `")),
        }
    }

    /// A key without a value reads as an empty map.
    pub fn map(&self) -> Result<Map<'_>> {
        match &self.content {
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

    /// A map without members, to read where an absent one stands for its defaults.
    pub fn emptied(self) -> Self {
        Self { members: &[], ..self }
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
