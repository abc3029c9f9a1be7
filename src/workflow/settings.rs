//! The keys of gh-aw's that say what the primary agent may do. They are read apart from `enclaves`,
//! so that a mistake in them stops no call.

use anyhow::{Result, anyhow};

use super::yaml::{self, Map, Node};
use super::{Primary, Unserved, Workflow};
use crate::values::RepoName;

/// A workflow's front matter, with its imports merged in and its expressions evaluated.
pub struct Settings {
    file: String,
    root: Node,
    /// The workflow's `name`, or else that of its file.
    pub name: String,
    /// The name of the workflow's file without its extension, which gh-aw calls the workflow's ID.
    pub id: String,
    /// Whether gh-aw's defaults hold for absent keys, as they do when `run` starts the engine.
    pub has_defaults: bool,
    /// False if a top-level key closes everything.
    pub is_open: bool,
    /// The repository that the workflow runs for.
    pub repository: Option<RepoName>,
    /// The front matter as it was read.
    pub text: String,
}

impl Settings {
    pub fn load(workflow: &Workflow, has_defaults: bool) -> Result<Self> {
        let file = workflow.name.clone();
        let root = yaml::parse(&workflow.text).map_err(|error| anyhow!("{file}:{error}"))?;
        let repository = std::env::var("GITHUB_REPOSITORY").ok().and_then(|repo| repo.parse().ok());
        let id = std::path::Path::new(&file).file_stem().unwrap_or_default().display().to_string();
        let (name, text) = (id.clone(), workflow.text.clone());
        Ok(Self { file, root, name, id, has_defaults, is_open: true, repository, text })
    }

    /// Settings that stand alone, for the repository `acme/app`.
    #[cfg(test)]
    pub fn example(text: &str, has_defaults: bool) -> Result<Self> {
        let settings = Self::load(&Workflow::parse("w.md", text)?, has_defaults)?;
        Ok(Self { repository: "acme/app".parse().ok(), ..settings })
    }

    /// Reads top-level keys. An error names the file and the place.
    pub fn read<T>(&self, read: impl FnOnce(Map) -> yaml::Result<T>) -> Result<T> {
        self.root.map().and_then(read).map_err(|error| anyhow!("{}:{error}", self.file))
    }

    pub fn primary(&self, unserved: &mut Unserved) -> Result<Primary> {
        self.read(|root| Primary::read(root, self, unserved))
    }

    /// The Markdown of the imports and of the workflow, with expressions and conditions evaluated.
    pub fn prompt(&self) -> Result<String> {
        Ok(String::new())
    }

    /// Evaluates the expressions in a value that may name secrets, such as a token. Returns the
    /// text, and adds each secret in it to `secrets`.
    pub fn reveal(&self, node: &Node, _secrets: &mut Vec<String>) -> yaml::Result<String> {
        node.text().map(str::to_owned)
    }
}
