//! YAML as a tree in which every node knows its place, so that every error can name it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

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

pub fn parse(text: &str) -> Result<Node> {
    let mut options = serde_saphyr::Options::default();
    // `on` and `no` are words, as in YAML 1.2 and on GitHub.
    options.strict_booleans = true;
    options.with_snippet = false;
    // One anchor may serve a whole list of repositories. What aliases expand to is still bounded.
    if let Some(budget) = &mut options.budget {
        budget.enforce_alias_anchor_ratio = false;
        budget.max_merge_keys = budget.max_aliases;
    }
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message = message.split(" at line ").next().unwrap_or_default();
        let hint = if text.contains('\u{a0}') {
            "; replace its no-break spaces with ordinary ones"
        } else {
            ""
        };
        misread(
            error.location().unwrap_or(Location::UNKNOWN),
            format!("not valid YAML: {message}{hint}"),
        )
    })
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

    fn as_str(&self) -> Option<&str> {
        self.scalar().and_then(Value::as_str)
    }

    pub fn text(&self) -> Result<&str> {
        let text = self.as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| self.error("expected text; quote it if it looks like a number"))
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
            // A far guess could be the loosest sensitivity.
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

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> std::result::Result<Content, E> {
            Ok(Content::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> std::result::Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> std::result::Result<Content, A::Error> {
        let items = std::iter::from_fn(|| access.next_element().transpose());
        items.collect::<std::result::Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> std::result::Result<Content, A::Error> {
        let members = std::iter::from_fn(|| access.next_entry().transpose());
        members.collect::<std::result::Result<_, _>>().map(Content::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anchor_may_be_used_for_every_repository_of_a_fleet() {
        let uses = "- {<<: *shared, about: *word}\n".repeat(12_000);
        let root = parse(&format!("- &shared {{sensitivity: &word internal}}\n{uses}")).unwrap();
        let last = root.list().unwrap()[12_000].map().unwrap();
        for key in ["sensitivity", "about"] {
            assert_eq!(last.require(key).unwrap().text().unwrap(), "internal");
        }
    }

    #[test]
    fn aliases_cannot_make_a_small_file_huge() {
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(10));
        let nested = format!("- &a0 x\n{}", String::from_iter((0..12).map(level)));
        let wide = format!("- &a {}\n{}", "x".repeat(500_000), "- *a\n".repeat(40_000));
        assert!(parse(&nested).is_err() && parse(&wide).is_err());
    }
}
