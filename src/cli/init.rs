use anyhow::Result;
use indexmap::IndexSet;

use super::{choices, output};
use crate::disclosure::Sensitivity;
use crate::values::RepoName;

#[derive(clap::Args)]
pub struct Args {
    /// The repositories that an agent may ask about
    #[arg(required = true, value_name = "OWNER/NAME")]
    repos: Vec<RepoName>,
    /// The sensitivity to start them with
    #[arg(long, value_parser = choices::sensitivity(), default_value_t)]
    sensitivity: Sensitivity,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let item =
            |repo| format!("      - repo: {repo}\n        sensitivity: {}\n", self.sensitivity);
        let repos: String = IndexSet::<_>::from_iter(&self.repos).into_iter().map(item).collect();
        output::data(format_args!(
            "\
---
enclaves:
  - script:
    # Bits per run: sealed 0, confidential 8, internal 64; public and trusted are unmetered.
    repos:
{repos}    timeout: 30
---

Pinhole reads only the front matter above. `pinhole check --workflow FILE` shows what it allows."
        ))?;
        Ok(true)
    }
}
