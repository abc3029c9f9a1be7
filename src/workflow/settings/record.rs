//! All that settings take from outside the workflow's own front matter. It is stored with a run, so
//! that `apply` reads the same settings on another machine, after the files have changed.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::values::RepoName;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    /// The workflow's path in its repository.
    pub file: String,
    /// The prompt, if `run` started the workflow's engine. Only then do gh-aw's defaults hold.
    pub prompt: Option<String>,
    /// The imports that are written in the Markdown, and not under `imports`.
    pub included: Vec<String>,
    /// The text of each imported file, by its path.
    pub imports: BTreeMap<String, String>,
    /// The value of each expression that has one. None is a secret.
    pub values: BTreeMap<String, Value>,
    /// The domains of each ecosystem that is named.
    pub ecosystems: BTreeMap<String, Vec<String>>,
}

/// What reading a workflow needs from GitHub, and from the modules above this one.
pub trait Sources {
    /// The text of a file at a commit, or `None` if it has no such file.
    fn fetch(&self, repo: &RepoName, commit: &str, path: &str) -> Result<Option<String>>;

    /// The operator's copy of gh-aw's list of ecosystems, if there is one.
    fn own_ecosystems(&self) -> Result<Option<String>>;

    /// That list, from gh-aw's repository.
    fn published_ecosystems(&self) -> Result<String>;

    /// A stranger's Markdown without mentions, links and hidden text.
    fn defuse(&self, text: &str) -> String;
}

impl Record {
    /// Whether nothing was recorded, as by the first release and in an export of its format.
    pub fn is_absent(&self) -> bool {
        self.file.is_empty()
    }

    /// Whether the front matter says everything by itself.
    pub fn is_empty(&self) -> bool {
        *self == Self { file: self.file.clone(), ..Self::default() }
    }
}
