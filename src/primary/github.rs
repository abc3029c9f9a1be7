//! Starts the primary agent's GitHub tools, and tells them which repositories are metered.

use anyhow::Result;
use url::Url;

use crate::broker::Run;
use crate::event::Recorder;
use crate::github;
use crate::workflow::{GithubAccess, Settings};

pub fn start(
    access: GithubAccess,
    _settings: &Settings,
    run: &Run,
    api: Option<&Url>,
    _secrets: &mut Vec<String>,
    recorder: &Recorder,
) -> Result<github::Reads> {
    let mut reads = access.0;
    let metered = run.metered_repos()?;
    let is_metered =
        |repo: &mut _| metered.contains(repo) || run.workflow.metered_as(repo).is_some();
    for repo in reads.repos.extract_if(.., is_metered) {
        tracing::warn!("{repo} is metered, so tools.github does not reach it");
    }
    let mut agents = run.workflow.entries.iter().flat_map(|entry| &entry.agent);
    if agents.any(|agent| agent.github.is_some()) && github::Token::is_shared() {
        tracing::warn!(
            "the agent and its enclaves read GitHub with one token, whose rate limit is a \
                     channel; set GH_TOKEN apart from GITHUB_TOKEN"
        );
    }
    let client = github::Client::new(api, github::Token::Job)?;
    Ok(github::Reads::new(client, reads, recorder.clone()))
}
