//! The keys of gh-aw's that say what the primary agent may do. They are read apart from `enclaves`,
//! so that a mistake in them stops no call.

pub(super) mod ecosystems;
mod files;
mod imports;
mod load;
mod markdown;
mod merge;
mod parameters;
mod prompt;
mod record;
#[cfg(test)]
mod tests;
mod top_level;
mod values;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

pub use self::record::{Record, Sources};

use super::expression::{self, Contexts, Unknown, to_text};
use super::yaml::{self, Map, Node};
use super::{Primary, Section, Unserved, scalars};
use crate::values::RepoName;

pub static SECTIONS: [&Section; 4] =
    [&top_level::TOP, &imports::LIST, &imports::ITEM, &top_level::TOOLS];

/// A workflow's front matter, with its imports merged in and its expressions evaluated.
pub struct Settings {
    /// What errors call the workflow.
    file: String,
    root: Node,
    contexts: Contexts,
    /// What reading the imports and the top-level keys has found.
    unserved: Unserved,
    /// Why gh-aw's list of ecosystems could not be had.
    pub(super) ecosystem_fault: Option<String>,
    /// Why the prompt could not be made, though nothing is wrong with the workflow.
    prompt_fault: Option<String>,
    /// The workflow's `name`, or else its ID.
    pub name: String,
    /// The name of the workflow's file without its extension, which gh-aw calls the workflow's ID.
    pub id: String,
    /// Whether gh-aw's defaults hold for absent keys, as they do when `run` starts the engine.
    pub has_defaults: bool,
    /// False if a top-level key or an unread import closes everything.
    pub is_open: bool,
    /// The repository that the workflow runs for.
    pub repository: Option<RepoName>,
    /// The front matter as it was read.
    pub text: String,
    pub record: Record,
    /// The local files that the workflow imports.
    pub imported: Vec<PathBuf>,
}

impl Settings {
    /// Reads top-level keys. An error names the file and the place.
    pub fn read<T>(&self, read: impl FnOnce(Map) -> yaml::Result<T>) -> Result<T> {
        self.root.map().and_then(read).map_err(|error| error.in_file(&self.file))
    }

    pub fn primary(&self, unserved: &mut Unserved) -> Result<Primary> {
        self.unserved.0.iter().for_each(|row| unserved.add(&row.key, row.effect, &row.reason));
        self.read(|root| Primary::read(root, self, unserved))
    }

    /// Whether the file says nothing, or has what looks like a misspelt `enclaves`.
    pub fn lacks_enclaves_by_mistake(&self) -> bool {
        let keys = self.root.map().into_iter().flat_map(Map::entries).map(|(key, _)| key);
        let distances = keys.map(|key| strsim::levenshtein(&key.to_lowercase(), "enclaves"));
        distances.min().is_none_or(|distance| distance <= 2)
    }

    /// The Markdown of the imports and of the workflow, with expressions and conditions evaluated.
    pub fn prompt(&self) -> Result<String> {
        let fault = self.prompt_fault.as_deref().unwrap_or("a run with a command has no prompt");
        self.record.prompt.clone().context(fault.to_owned())
    }

    /// The event in `GITHUB_EVENT_PATH`, or null if that is not set.
    pub fn event(&self) -> Result<&Value> {
        if self.contexts.variable("GITHUB_EVENT_PATH").is_none_or(str::is_empty) {
            return Ok(&Value::Null);
        }
        Ok(self.contexts.event()?)
    }

    /// The workflow's `env` without `excluded-env`. One without a value is left out, and listed.
    pub fn variables(&self, unserved: &mut Unserved) -> Vec<(String, String)> {
        let is_excluded = self.exclusions(unserved);
        let variable = |(name, value): (&String, &expression::Result<_>)| {
            let value = value
                .as_ref()
                .inspect_err(|why| unserved.close(&format!("env.{name}"), &why.to_string()));
            Some((name.clone(), to_text(value.ok()?)))
        };
        self.contexts
            .env
            .iter()
            .filter(|(name, _)| !is_excluded(name))
            .filter_map(variable)
            .collect()
    }

    /// Tells whether `excluded-env` keeps a variable from the engine. If it cannot be read, it keeps all.
    pub(super) fn exclusions(&self, unserved: &mut Unserved) -> impl Fn(&str) -> bool + use<> {
        let names = self.root.at_path("excluded-env").map_or(Ok(Vec::new()), scalars::names).ok();
        // These are left over from a list that is written in some other way, whose names would be missed.
        let names =
            names.filter(|names| !names.iter().any(|it| it.contains(['[', ']', '"', ',', ' '])));
        if names.is_none() {
            unserved.close("excluded-env", "it cannot be read, which closes env and engine.env");
        }
        move |name| names.as_ref().is_none_or(|names| names.iter().any(|it| it == name))
    }

    /// Evaluates the expressions in a value that may name secrets: a `github-token`, or how to reach
    /// one of `mcp-servers`. Returns the text, and adds each secret in it to `secrets`.
    pub fn reveal(&self, node: &Node, secrets: &mut Vec<String>) -> yaml::Result<String> {
        if node.is_evaluated() {
            return node.word();
        }
        self.reveal_text(&node.word()?, secrets).map_err(|why| node.error(why))
    }

    /// As [`Self::reveal`], for the text of such a value.
    pub fn reveal_text(&self, text: &str, secrets: &mut Vec<String>) -> Result<String> {
        let mut look_up =
            |context: &str, name: &str| self.contexts.look_up_secret(context, name, secrets);
        let value = expression::fill(text, |source| expression::evaluate(source, &mut look_up));
        value.map(|value| to_text(&value)).map_err(|why| anyhow!(why))
    }

    /// One of the `vars` that gh-aw reads unasked. It is empty if it is not set.
    pub(super) fn optional_var(&self, name: &str) -> expression::Result<String> {
        let has_vars = self.contexts.variable("PINHOLE_VARS").is_some_and(|json| !json.is_empty());
        let value = self.contexts.look_up("vars", name).map(|value| to_text(&value));
        if has_vars { value } else { Ok(value.unwrap_or_default()) }
    }

    /// Why such a value could not be evaluated even with all of its secrets set.
    pub(super) fn obstacle(&self, text: &str) -> Option<Unknown> {
        let mut look_up = |context: &str, name: &str| match self.contexts.is_secret(context, name) {
            true => Ok("secret".into()),
            false => self.contexts.look_up(context, name),
        };
        expression::fill(text, |source| expression::evaluate(source, &mut look_up)).err()
    }
}
