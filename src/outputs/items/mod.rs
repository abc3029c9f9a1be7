//! What the kinds of output share that act on one issue or pull request, which is called an item.

mod body;
mod change;
mod names;
mod parts;
pub mod review;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use body::{Operation, Rewrite, check_whole};
pub use change::{Change, Seen, is};
pub use names::Names;
pub use parts::*;

use super::journal::Reference;
use super::kinds::{Output, Post, Proposed, Start};
use super::proposal::{Content, Stamp, read_arguments};
use super::reading::Reading;
use super::rules::Rules;
use super::tally::Named;
use super::target::{Number, Target};
use super::writer::{Applied, Writer};
use crate::workflow::Key;
use crate::workflow::yaml::{self, Node};

/// gh-aw's tools differ in what they call the item's number, and models mix the names up.
const NUMBER_NAMES: [&str; 6] =
    ["item_number", "issue_number", "pull_request_number", "pull_number", "pr_number", "pr"];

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

    /// The labels or people in `asked`, and the most of them that one item may get in a run.
    fn names(&self, _asked: Self::Asked) -> Option<(Vec<String>, usize)> {
        None
    }

    /// Makes it an output, whose tool takes the item's number as `argument`.
    fn open(
        self,
        reading: &mut Reading,
        target: Target,
        argument: &'static str,
    ) -> yaml::Result<Option<Box<dyn Output>>> {
        if reading.own.read("issue-intent", Node::boolean)? == Some(true) {
            reading.close("issue-intent", "no change is sent as a suggestion, so none is offered");
            return Ok(None);
        }
        let (path, has_defaults) = (reading.path.clone(), reading.settings.has_defaults);
        Ok(Some(Box::new(OnItem { action: self, path, target, argument, has_defaults })))
    }
}

/// The item that one proposal acts on.
#[derive(Clone)]
pub struct On {
    pub target: Target,
    pub item: Reference,
}

/// A proposal for the triggering item, in a run that is for none.
struct Idle(String);

struct OnItem<A> {
    action: A,
    path: String,
    target: Target,
    argument: &'static str,
    has_defaults: bool,
}

impl On {
    /// The number of a pull request. Only issues have temporary IDs.
    pub fn pull_request(&self) -> Result<u64> {
        let Reference::Number(Number(number)) = self.item else {
            bail!("{} is no pull request", self.item)
        };
        Ok(number)
    }
}

impl<A: Action> OnItem<A> {
    /// `None` if it is the triggering item, and there is none here.
    fn on(&self, asked: Option<Reference>, rules: &Rules) -> Result<Option<On>> {
        let allowed =
            |asked| anyhow::Ok(self.target.item(asked, rules)?.map(Number).map(Reference::Number));
        let item = match asked {
            None => allowed(None)?,
            Some(Reference::Number(Number(number))) => allowed(Some(number))?,
            Some(Reference::Temporary(_)) => {
                ensure!(self.target.is_any(), "the workflow's `target` allows no new issue");
                asked
            }
        };
        Ok(item.map(|item| On { target: self.target.clone(), item }))
    }

    /// Parts the item's number from the other arguments.
    fn split(&self, arguments: Value) -> Result<(Option<Reference>, A::Asked)> {
        let mut arguments = without_remarks(arguments)?;
        let mut number = None;
        for name in NUMBER_NAMES.into_iter().chain([self.argument]) {
            if let Some(given) = arguments.remove(name) {
                ensure!(
                    *number.get_or_insert(given.clone()) == given,
                    "give only `{}`",
                    self.argument
                );
            }
        }
        Ok((read_arguments(number.into())?, read_arguments(arguments.into())?))
    }
}

impl<A: Action> Output for OnItem<A> {
    fn describe(&self) -> (String, Value) {
        let (what, mut schema) = self.action.describe(&self.target.describe(self.argument));
        schema["properties"][self.argument] = number_schema();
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
        let unknown = On { target: self.target.clone(), item: Reference::Number(Number(0)) };
        self.action.check(
            &mut asked,
            self.on(asked_number.clone(), rules)?.unwrap_or(unknown),
            rules,
        )?;
        let mut stored = serde_json::to_value(asked)?;
        stored["item_number"] = json!(asked_number);
        let was_cleaned = stored["body"].is_string() && stored["body"] != written;
        Ok(Proposed { content: Content::new(without_remarks(stored)?)?, was_cleaned, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let (number, mut asked) = self.split(content.read()?)?;
        let Some(on) = self.on(number, rules)? else {
            return without_item(&self.path, &self.target, self.has_defaults, rules);
        };
        self.action.check(&mut asked, on, rules)
    }

    fn named(&self, content: &Content, rules: &Rules) -> Result<Option<Named>> {
        let (number, asked) = self.split(content.clone().read()?)?;
        let item = self.on(number, rules)?.map(|on| on.item.to_string()).unwrap_or_default();
        Ok(self.action.names(asked).map(|(names, most)| Named { item, names, most }))
    }
}

/// What `apply` makes of a proposal under `path` for the triggering item, if there is none.
pub fn without_item(
    path: &str,
    target: &Target,
    has_defaults: bool,
    rules: &Rules,
) -> Result<Box<dyn Post>> {
    // One workflow of gh-aw's often runs both for an item and on a schedule.
    if !has_defaults || rules.event.is_null() {
        target.require(None, rules)?;
    }
    Ok(Box::new(Idle(path.into())))
}

impl Post for Idle {
    fn summary(&self) -> String {
        format!("proposal under `{}`", self.0)
    }

    fn details(&self) -> Vec<String> {
        Vec::new()
    }

    fn send(&self, _: &mut Writer, _: &Stamp) -> Result<Applied> {
        Ok(Applied::Skipped("the run is for no item that it could go to".into()))
    }
}
