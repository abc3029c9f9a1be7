//! What the kinds of output share that act on one issue or pull request, which is called an item.

mod body;
mod change;
mod names;
pub mod review;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub use body::{Operation, Rewrite, check_whole};
pub use change::{Change, Seen, is};
pub use names::Names;

use super::kinds::{Output, Post, Proposed, Start};
use super::proposal::{Content, read_arguments};
use super::reading::{Reading, flag, text};
use super::rules::Rules;
use super::target::{Number, Sort, Target};
use crate::workflow::{Key, yaml};

/// gh-aw's tools differ in what they call the item's number, and models mix the names up.
const NUMBER_NAMES: [&str; 6] =
    ["item_number", "issue_number", "pull_request_number", "pull_number", "pr_number", "pr"];
/// Arguments of gh-aw's tools that describe a write, and do not change it.
const REMARKS: [&str; 4] = ["secrecy", "integrity", "rationale", "confidence"];

/// For a kind that calls [`Action::open`] and to which gh-aw gives this key.
pub const INTENT: &[Key] = &[Key::served(
    "issue-intent",
    "`true` closes the output, since no change is sent to GitHub as a suggestion",
)];

/// For a kind that calls [`read_target`].
pub const OLD_PREFIX: &[Key] =
    &[Key::served("title-prefix", "the older name of `required-title-prefix`")];

/// A kind of output, less the choice of the item.
pub trait Action: Send + Sized + 'static {
    /// The tool's other arguments, which are also what is stored.
    type Asked: Serialize + DeserializeOwned;

    /// As [`Output::describe`], given the words for the item.
    fn describe(&self, item: &str) -> (String, Value);

    /// Checks `asked`, and cleans it in place. The same checks thus serve the agent and `apply`.
    fn check(&self, asked: &mut Self::Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>>;

    /// Makes it an output, whose tool takes the item's number as `argument`.
    fn open(
        self,
        reading: &mut Reading,
        target: Target,
        argument: &'static str,
    ) -> yaml::Result<Option<Box<dyn Output>>> {
        if reading.own.read("issue-intent", flag)? == Some(true) {
            reading.close("issue-intent", "no change is sent as a suggestion, so none is offered");
            return Ok(None);
        }
        Ok(Some(Box::new(OnItem { action: self, path: reading.path.clone(), target, argument })))
    }
}

/// The item that one proposal acts on.
#[derive(Clone)]
pub struct On {
    pub target: Target,
    pub number: u64,
}

struct OnItem<A> {
    action: A,
    path: String,
    target: Target,
    argument: &'static str,
}

impl<A: Action> OnItem<A> {
    /// Parts the item's number from the other arguments.
    fn split(&self, arguments: Value) -> Result<(Option<u64>, A::Asked)> {
        let mut arguments = without_remarks(arguments)?;
        let mut number = None;
        for name in NUMBER_NAMES.into_iter().chain([self.argument]) {
            if let Some(Number(given)) = read_arguments(arguments.remove(name).into())? {
                ensure!(*number.get_or_insert(given) == given, "give only `{}`", self.argument);
            }
        }
        Ok((number, read_arguments(arguments.into())?))
    }
}

impl<A: Action> Output for OnItem<A> {
    fn describe(&self) -> (String, Value) {
        let (what, mut schema) = self.action.describe(&self.target.describe(self.argument));
        schema["properties"][self.argument] = json!({"type": "integer", "minimum": 1});
        (what, schema)
    }

    fn begin(&mut self, _: &Start, rules: &Rules) -> Result<()> {
        self.target.warn(&self.path, rules);
        Ok(())
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let written = arguments["body"].clone();
        let (asked_number, mut asked) = self.split(arguments)?;
        // The item may be unknown until `apply`. What is made for it here is only for the checks.
        let number = self.target.item(asked_number, rules)?.unwrap_or_default();
        self.action.check(&mut asked, On { target: self.target.clone(), number }, rules)?;
        let mut stored = serde_json::to_value(asked)?;
        stored["item_number"] = asked_number.into();
        let was_cleaned = stored["body"].is_string() && stored["body"] != written;
        Ok(Proposed { content: Content::new(without_remarks(stored)?)?, was_cleaned, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let (number, mut asked) = self.split(content.read()?)?;
        let on = On { target: self.target.clone(), number: self.target.require(number, rules)? };
        self.action.check(&mut asked, on, rules)
    }
}

/// The members of an object that ask for something.
pub fn without_remarks(object: Value) -> Result<Map<String, Value>> {
    let mut members: Map<String, Value> = read_arguments(object)?;
    members.retain(|name, value| !value.is_null() && !REMARKS.contains(&name.as_str()));
    ensure!(
        members.remove("suggest").is_none_or(|suggest| suggest == false),
        "a change cannot be left as a suggestion here; propose it outright, or not at all"
    );
    Ok(members)
}

/// As [`Target::read`], and with [`OLD_PREFIX`]. Where both prefixes are given, both hold.
pub fn read_target(reading: &Reading, sort: Sort) -> yaml::Result<Target> {
    let mut target = Target::read(reading.own, sort)?;
    if let Some(node) = reading.own.get("title-prefix") {
        let (old, new) = (text(node)?, target.required_title_prefix.get_or_insert_default());
        if old.starts_with(&*new) {
            *new = old;
        } else if !new.starts_with(&old) {
            return Err(node.error("no title starts with both this and `required-title-prefix`"));
        }
    }
    Ok(target)
}

/// The JSON Schema of a tool's arguments.
pub fn schema(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// The one of `allowed` that the agent gave as `argument`, in any letter case.
pub fn choose<'a>(argument: &str, given: &str, allowed: &[&'a str]) -> Result<&'a str> {
    let found = allowed.iter().copied().find(|choice| choice.eq_ignore_ascii_case(given));
    found.ok_or_else(|| anyhow::anyhow!("`{argument}` must be one of: {}", allowed.join(", ")))
}

/// Reads a key that keeps some of `all`, by a list or by naming one. An absent key keeps them all.
pub fn read_choices(
    reading: &Reading,
    key: &str,
    all: &[&'static str],
) -> yaml::Result<Vec<&'static str>> {
    let Some(node) = reading.own.get(key) else { return Ok(all.to_vec()) };
    let names = super::reading::texts(node)?;
    if names.is_empty() {
        return Err(node.error(format!("expected at least one of: {}", all.join(", "))));
    }
    names.iter().map(|name| choose(key, name, all).map_err(|why| node.error(why))).collect()
}

/// Cleans a body that must say something.
pub fn clean(body: &mut String, rules: &Rules) -> Result<()> {
    *body = rules.body(body)?;
    ensure!(!body.trim().is_empty(), "nothing is left of `body` once it is cleaned");
    Ok(())
}
