//! The issue or pull request that an output acts on: `target`, and the filters beside it.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::reading::{text, texts};
use super::rules::Rules;
use super::writer::{Item, Writer};
use crate::workflow::yaml::{self, Map, Node};

#[derive(Clone)]
pub struct Target {
    which: Which,
    sort: Sort,
    pub required_labels: Vec<String>,
    pub required_title_prefix: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Which {
    /// The one that the workflow runs for.
    Triggering,
    Number(u64),
    Any,
}

/// What a target may be. GitHub numbers both from one sequence, and serves both under `issues`.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Issue,
    PullRequest,
    Either,
}

/// An item's number as a tool takes it: `12`, `"12"` or `"#12"`.
#[derive(Clone, Copy, Serialize)]
pub struct Number(pub u64);

impl Target {
    /// Reads the keys of [`keys::TARGET`](super::keys::TARGET).
    pub fn read(own: Map, sort: Sort) -> yaml::Result<Self> {
        Ok(Self {
            which: own.read("target", Which::read)?.unwrap_or(Which::Triggering),
            sort,
            required_labels: own.read("required-labels", texts)?.unwrap_or_default(),
            required_title_prefix: own.read("required-title-prefix", text)?,
        })
    }

    /// Whether the agent chooses the item.
    pub fn is_any(&self) -> bool {
        self.which == Which::Any
    }

    /// The item, for the description of a tool that takes its number as `argument`.
    pub fn describe(&self, argument: &str) -> String {
        let noun = self.sort.noun();
        let mut words = match self.which {
            Which::Triggering => format!("the {noun} that started this run"),
            Which::Number(number) => format!("#{number}"),
            Which::Any => format!("the {noun} `{argument}`"),
        };
        if !self.required_labels.is_empty() {
            words += &format!(", if it has the labels {:?}", self.required_labels);
        }
        let prefix = self.required_title_prefix.iter();
        words.extend(prefix.map(|prefix| format!(", if its title starts with {prefix:?}")));
        words
    }

    /// Tells the operator, before the agent starts, if `apply` will need an event that is not here.
    pub fn warn(&self, key: &str, rules: &Rules) {
        if self.which == Which::Triggering && self.triggering(rules).is_none() {
            let needed = if self.sort == Sort::PullRequest { "a pull request" } else { "an issue" };
            tracing::warn!(
                "`{key}` has no `target`, so `apply` will need {needed} in GITHUB_EVENT_PATH"
            );
        }
    }

    /// The item that a proposal acts on. `None` if that is the triggering one, and there is no
    /// event here, which is no reason to refuse the proposal: `apply` may have one.
    pub fn item(&self, asked: Option<u64>, rules: &Rules) -> Result<Option<u64>> {
        let allowed = match self.which {
            Which::Triggering => self.triggering(rules),
            Which::Number(number) => Some(number),
            Which::Any => {
                let number = asked.or(self.triggering(rules)).filter(|&number| number > 0);
                Some(number.with_context(|| format!("give the {}'s number", self.sort.noun()))?)
            }
        };
        match (allowed, asked) {
            (Some(allowed), Some(asked)) if asked != allowed => {
                bail!("the workflow allows this only on #{allowed}, not on #{asked}")
            }
            _ => Ok(allowed),
        }
    }

    /// As [`Self::item`], for `apply`, which must know.
    pub fn require(&self, asked: Option<u64>, rules: &Rules) -> Result<u64> {
        self.item(asked, rules)?.with_context(|| {
            format!(
                "it goes to the {} in GITHUB_EVENT_PATH, and there is none; set that, or give the \
                 output a `target`",
                self.sort.noun()
            )
        })
    }

    /// Reads the item from GitHub. The inner error says why it is to be skipped.
    pub fn fetch(&self, writer: &mut Writer, number: u64) -> Result<Result<Item, String>> {
        let item: Item = writer.send(&writer.get(&format!("issues/{number}")))?;
        Ok(self.filter(&item).map(|()| item))
    }

    /// Says why an item, as `issues/NUMBER` gave it, is to be skipped.
    pub fn filter(&self, item: &Item) -> Result<(), String> {
        let (number, is_pull_request) = (item.number.unwrap_or(0), item.pull_request.is_some());
        let prefix = self.required_title_prefix.as_deref().unwrap_or_default();
        if self.sort != Sort::Either && is_pull_request != (self.sort == Sort::PullRequest) {
            Err(format!("#{number} is no {}", self.sort.noun()))
        } else if !item.has_labels(&self.required_labels) {
            Err(format!("#{number} lacks one of `required-labels`"))
        } else if !item.title.starts_with(prefix) {
            Err(format!("the title of #{number} does not start with `required-title-prefix`"))
        } else {
            Ok(())
        }
    }

    /// Why the item is to be skipped, if it is. GitHub is asked only if the answer can matter.
    pub fn obstacle(&self, writer: &mut Writer, number: u64) -> Result<Option<String>> {
        let has_filter = !self.required_labels.is_empty() || self.required_title_prefix.is_some();
        if self.sort == Sort::Either && !has_filter {
            return Ok(None);
        }
        Ok(self.fetch(writer, number)?.err())
    }

    fn triggering(&self, rules: &Rules) -> Option<u64> {
        let is_pull_request = rules.is_for_pull_request();
        let fits = self.sort == Sort::Either || is_pull_request == (self.sort == Sort::PullRequest);
        rules.triggering.filter(|_| fits)
    }
}

impl Which {
    fn read(node: &Node) -> yaml::Result<Self> {
        let number = match node.text() {
            Ok("triggering") => return Ok(Self::Triggering),
            Ok("*") => return Ok(Self::Any),
            Ok(text) => text.parse().ok(),
            // An expression over a member that this event lacks.
            Err(_) if node.scalar().is_some_and(|it| it == "") => return Ok(Self::Triggering),
            Err(_) => node.scalar().and_then(Value::as_u64),
        };
        let target = number.filter(|&number| number > 0).map(Self::Number);
        target.ok_or_else(|| node.error("expected `triggering`, \"*\" or an issue's number"))
    }
}

impl Sort {
    fn noun(self) -> &'static str {
        match self {
            Self::Issue => "issue",
            Self::PullRequest => "pull request",
            Self::Either => "issue or pull request",
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let written = || value.as_str()?.trim().trim_start_matches('#').parse().ok();
        let number = value.as_u64().or_else(written).filter(|&number| number > 0);
        number.map(Self).ok_or_else(|| de::Error::custom("expected a number, such as 12"))
    }
}
