//! `pinhole init` prints a starter workflow, and writes the scripts of its named questions.

mod questions;

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;

use super::options::Common;
use super::{choices, output};
use crate::disclosure::Sensitivity;
use crate::values::RepoPattern;

const QUESTIONS_ONLY: &str = "    \
    # Only the named questions below may run. Remove this to accept an agent's own scripts too.
    questions-only: true
";

const SERVICE: &str = r#"service:
  jobs: 1
  refresh: 1h
  # Nobody may ask until they are listed. Remove the [] when you add the first caller.
  callers: []
    # A caller with a token. `pinhole token` makes one, and prints its hash.
    # - name: laptop
    #   token-sha256: HASH
    #   repos: [REPO]
    #   ask: [depends-on, licence]
    # A GitHub Actions workflow, which needs no secret. `gh api repos/OWNER/NAME --jq .id` prints
    # the ID of the repository that it runs in.
    # - name: triage
    #   oidc:
    #     issuer: https://token.actions.githubusercontent.com
    #     audience: https://pinhole.acme.example
    #     claims: { repository_id: "4711", ref: refs/heads/main }
    #   repos: [REPO]
    #   ask: [depends-on, uses-symbol, has-line]
    #   approve: [has-line] # each of these waits for `pinhole approve`
    #   cap: 32/30d # this caller's share of each repository
"#;

#[derive(clap::Args)]
pub struct Args {
    /// The repositories that an agent may ask about, or patterns such as 'acme/svc-*'
    #[arg(required = true, value_name = "OWNER/NAME")]
    repos: Vec<RepoPattern>,
    /// The sensitivity to start them with
    #[arg(long, value_parser = choices::sensitivity(), default_value_t)]
    sensitivity: Sensitivity,
    /// Allow only a starter set of named questions, and write their scripts and tests into
    /// questions/, in the folder of --workflow or else the current one
    #[arg(long)]
    questions: bool,
    /// Make it a workflow for the owner's service, with caps and the files of --questions
    #[arg(long)]
    service: bool,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let mut yaml = self.enclaves();
        if self.questions || self.service {
            let beside = common.workflow.as_deref().and_then(Path::parent);
            questions::write(&beside.unwrap_or(Path::new("")).join("questions"))?;
            yaml += questions::DEFINITIONS;
        }
        if self.service {
            yaml += &SERVICE.replace("REPO", &spelling(&self.repos[0]));
        }
        // The last line is a comment to YAML, so the file may be named .yml as well as .md.
        output::data(format_args!(
            "---\n{yaml}---\n\n# `pinhole check --workflow FILE` shows what the settings above allow"
        ))?;
        Ok(true)
    }

    fn enclaves(&self) -> String {
        let repos = IndexSet::<_>::from_iter(self.repos.iter().map(spelling));
        let repos: String = repos.iter().map(|repo| self.repository(repo)).collect();
        let questions_only = if self.questions { QUESTIONS_ONLY } else { "" };
        format!(
            "\
enclaves:
  - script:
    # Bits per run: sealed 0, confidential 8, internal 64; public and trusted are unmetered.
    repos:
{repos}    timeout: 30
    # Tell the agent why a call was refused. A reason never depends on a repository's content.
    explain: true
{questions_only}"
        )
    }

    fn repository(&self, repo: &str) -> String {
        let mut item = format!("      - repo: {repo}\n        sensitivity: {}\n", self.sensitivity);
        let cap = match self.sensitivity {
            Sensitivity::Confidential => Some(64),
            Sensitivity::Internal => Some(256),
            Sensitivity::Sealed | Sensitivity::Public | Sensitivity::Trusted => None,
        };
        if let Some(bits) = cap.filter(|_| self.service) {
            item += &format!("        cap: {bits}/30d # bits, for all callers and runs together\n");
        }
        if self.questions || self.service {
            item += "        # history: true # changed-within needs it\n";
        }
        item
    }
}

/// The repository as a workflow spells it. A pattern is quoted, since `*` is special in YAML.
fn spelling(repo: &RepoPattern) -> String {
    repo.exact().map_or_else(|| format!("\"{repo}\""), |name| name.to_string())
}
