//! A workflow's front matter, as typed policy.

#![forbid(unsafe_code)]

mod agent;
mod enclaves;
mod network;
mod primary;
mod safe_outputs;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

pub use agent::{Agent, GithubReads, GithubTool, Integrity};
pub use enclaves::Entry;
pub use network::Network;
pub use primary::{McpServer, Primary, Transport};
pub use safe_outputs::{Output, SafeOutputs, Target};

use crate::disclosure::{Kind, Sensitivity};
use crate::input;
use crate::values::RepoName;

const MAX_WORKFLOW_BYTES: usize = 1 << 20;

/// What the operator allows.
#[derive(Clone, Debug)]
pub struct Workflow {
    /// The file's name, for messages.
    pub name: String,
    /// The front matter as it was read.
    pub text: String,
    /// At most one of each kind.
    pub entries: Vec<Entry>,
}

impl Workflow {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &input::prose(path, MAX_WORKFLOW_BYTES)?)
    }

    /// Reads a Markdown workflow or plain YAML. Errors start with `name:line:column`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let text = front_matter(text);
        let entries = yaml::parse(text).and_then(|root| enclaves::read(&root));
        let entries = entries.map_err(|error| anyhow!("{name}:{error}"))?;
        Ok(Self { name: name.to_owned(), text: text.to_owned(), entries })
    }

    /// The keys that say what the primary agent may do, read apart so that a mistake in them stops no call.
    pub fn primary(&self) -> Result<Primary> {
        let own = std::env::var("GITHUB_REPOSITORY").ok().and_then(|repo| repo.parse().ok());
        let primary = yaml::parse(&self.text).and_then(|root| Primary::read(root.map()?, own));
        primary.map_err(|error| anyhow!("{}:{error}", self.name))
    }

    pub fn require_enclaves(&self) -> Result<()> {
        ensure!(
            !self.entries.is_empty(),
            "{}:1:1: there is no `enclaves` list; `pinhole init` prints one",
            self.name
        );
        Ok(())
    }

    pub fn require(&self, kind: Kind) -> Result<&Entry> {
        let entry = self.entries.iter().find(|entry| entry.kind() == kind);
        entry.ok_or_else(|| anyhow!("the workflow has no `{kind}` entry under `enclaves`"))
    }

    /// Every repository once, in the workflow's order.
    pub fn repos(&self) -> indexmap::IndexMap<RepoName, Sensitivity> {
        self.entries.iter().flat_map(|entry| entry.repos.clone()).collect()
    }
}

/// Cuts off a Markdown body. The opening `---` is YAML too and stays, so positions are the file's.
fn front_matter(text: &str) -> &str {
    let mut end = 0;
    let mut opened = false;
    for line in text.split_inclusive(['\n', '\r']) {
        match line.trim_end() {
            "---" | "..." if opened => break,
            "" => {}
            content => opened |= !content.starts_with(['#', '%']),
        }
        end += line.len();
    }
    &text[..end]
}
