//! What Pinhole does with each of gh-aw's keys, and the list of those that it does not serve.
//!
//! Whoever reads a map of gh-aw's names its keys in a [`Section`], and asks [`Unserved::sort`]
//! before using any. A key that is not named there may be a restriction, so it closes the map.

use std::collections::HashSet;

use serde::Serialize;

use super::yaml::{Map, Node};

/// The keys of one map.
pub struct Section {
    /// Where the map is, for the manual, such as `safe-outputs.add-comment`.
    pub path: &'static str,
    /// In groups, so that several maps can share one.
    pub keys: &'static [&'static [Key]],
}

pub struct Key {
    pub name: &'static str,
    pub treatment: Treatment,
    /// What a served key does, or why another is not served.
    pub text: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    /// It has gh-aw's meaning.
    Served,
    /// It belongs to Actions, or decides nothing about the agent, so it is not listed.
    Unrelated,
    /// It has no effect, and the agent gets nothing more for that.
    Ignored,
    /// It asks for one more thing, which is not offered. The keys beside it still hold.
    NotOffered,
    /// It is a restriction that Pinhole cannot honour, so the map that it is in is closed.
    Closes,
}

impl Key {
    pub const fn served(name: &'static str, text: &'static str) -> Self {
        Self { name, treatment: Treatment::Served, text }
    }

    pub const fn unrelated(name: &'static str, text: &'static str) -> Self {
        Self { name, treatment: Treatment::Unrelated, text }
    }

    pub const fn ignored(name: &'static str, text: &'static str) -> Self {
        Self { name, treatment: Treatment::Ignored, text }
    }

    pub const fn not_offered(name: &'static str, text: &'static str) -> Self {
        Self { name, treatment: Treatment::NotOffered, text }
    }

    pub const fn closes(name: &'static str, text: &'static str) -> Self {
        Self { name, treatment: Treatment::Closes, text }
    }
}

impl Section {
    pub fn keys(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.keys.iter().copied().flatten()
    }
}

/// The keys of a workflow that are not served, each once, in the order in which they were read.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Unserved(pub Vec<Row>, #[serde(skip)] HashSet<(String, Effect)>);

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// A dotted path. An item of a list is named as if it were a key: `network.allowed.python`.
    pub key: String,
    pub effect: Effect,
    #[serde(skip)]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Closed,
    Ignored,
}

impl Unserved {
    /// Lists the keys of `map`, which is at `path`, that are not served. Returns whether what the
    /// map governs may be offered. A map inside it needs a call of its own.
    #[must_use]
    pub fn sort(&mut self, path: &str, map: Map, section: &Section) -> bool {
        let mut is_open = self.sort_keys(path, map, section);
        for key in section.keys().filter(|key| key.treatment == Treatment::Served) {
            if let Some(why) = map.get(key.name).and_then(Node::unevaluated) {
                self.close(&format!("{path}.{}", key.name), &format!("{why}, which closes {path}"));
                is_open = false;
            }
        }
        is_open
    }

    /// As [`Self::sort`], for a map whose keys govern separate things. An expression without a value
    /// is left to the reader of its key, which closes just that thing.
    #[must_use]
    pub fn sort_keys(&mut self, path: &str, map: Map, section: &Section) -> bool {
        let governed =
            if path.is_empty() { "the agent's network, tools and outputs" } else { path };
        let mut is_open = true;
        for (name, value) in map.entries() {
            let key = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let known = section.keys().find(|known| known.name == name);
            let is_near = |it: &&Key| {
                it.name.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(it.name, &name) == 1
            };
            let unknown = || match section.keys().find(is_near) {
                Some(near) => format!("Pinhole does not know it (is it `{}`?)", near.name),
                None => "Pinhole does not know it".into(),
            };
            let obstacle = match known.map(|known| (known.treatment, known.text)) {
                None => Some(unknown()),
                Some((Treatment::Closes, why)) => Some(why.into()),
                Some((Treatment::Ignored, why)) => {
                    self.ignore(&key, why);
                    None
                }
                Some((Treatment::NotOffered, why)) if !value.is_false() => {
                    self.close(&key, why);
                    None
                }
                Some((Treatment::Served | Treatment::NotOffered | Treatment::Unrelated, _)) => None,
            };
            if let Some(why) = obstacle {
                self.close(&key, &format!("{why}, which closes {governed}"));
                is_open = false;
            }
        }
        is_open
    }

    /// As [`Self::sort`], for a node that must be a map. `None` if that is closed.
    pub fn open<'a>(
        &mut self,
        path: &str,
        node: &'a Node,
        section: &Section,
    ) -> super::yaml::Result<Option<Map<'a>>> {
        if let Some(why) = node.unevaluated() {
            self.close(path, why);
            return Ok(None);
        }
        node.map().map(|map| self.sort(path, map, section).then_some(map))
    }

    pub fn close(&mut self, key: &str, reason: &str) {
        self.add(key, Effect::Closed, reason);
    }

    pub fn ignore(&mut self, key: &str, reason: &str) {
        self.add(key, Effect::Ignored, reason);
    }

    pub(super) fn add(&mut self, key: &str, effect: Effect, reason: &str) {
        let key = crate::terminal::clean_line(key);
        if self.1.insert((key.clone(), effect)) {
            self.0.push(Row { key, effect, reason: crate::terminal::clean_line(reason) });
        }
    }

    /// A line for each row.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Row::line)
    }

    /// As [`Self::lines`], but the ignored keys share one line, without their reasons.
    pub fn brief_lines(&self) -> impl Iterator<Item = String> {
        let (ignored, closed): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|row| row.effect == Effect::Ignored);
        let keys = Vec::from_iter(ignored.iter().map(|row| &*row.key)).join(", ");
        let why = "`pinhole check` says why, with --engine if there is no CMD";
        let ignored = format!("these keys are ignored ({why}): {keys}");
        closed.into_iter().map(Row::line).chain((!keys.is_empty()).then_some(ignored))
    }
}

impl Row {
    fn line(&self) -> String {
        let Self { key, effect, reason } = self;
        match effect {
            Effect::Closed => format!("{key} is closed: {reason}"),
            Effect::Ignored => format!("{key} is ignored: {reason}"),
        }
    }
}
