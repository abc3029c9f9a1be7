//! Starts the primary agent's GitHub tools, and tells them which repositories are metered.

use anyhow::{Result, ensure};
use url::Url;

use crate::broker::Run;
use crate::catalog;
use crate::event::Recorder;
use crate::github::{Client, Metered, Reads, Server, Token};
use crate::workflow::{GithubAccess, Reach, Settings};

/// `None`, with a warning, if the tools would have nothing to read or no token to read it with.
pub fn start(
    mut access: GithubAccess,
    settings: &Settings,
    run: &Run,
    api: Option<&Url>,
    secrets: &mut Vec<String>,
    recorder: &Recorder,
) -> Result<Option<Reads>> {
    let recorded = run.broker.with_ledger(|ledger| catalog::recorded_ids(ledger))?;
    let metered = Metered::new((*run.workflow).clone(), run.metered_repos()?, &recorded);
    access.repos.retain(|reach| {
        let Reach::Matching(pattern) = reach else { return true };
        let is_metered = pattern.exact().is_some_and(|repo| metered.has_name(&repo));
        if is_metered {
            tracing::warn!("{pattern} is metered, so tools.github does not reach it");
        }
        !is_metered
    });
    if access.repos.is_empty() {
        tracing::warn!("tools.github has no repository; set allowed-repos or GITHUB_REPOSITORY");
        return Ok(None);
    }
    let client = match own_token(settings, secrets) {
        Ok(Some(token)) => Client::with_token(Server::new(api).api()?, Some(token.into()))?,
        Ok(None) => Client::new(api, Token::Job)?,
        Err(fault) => {
            tracing::warn!("tools.github is closed, for want of its github-token: {fault:#}");
            return Ok(None);
        }
    };
    let mut agents = run.workflow.entries.iter().flat_map(|entry| &entry.agent);
    if agents.any(|agent| agent.github.is_some()) && Token::Staging.is(client.token()) {
        tracing::warn!(
            "the agent and its enclaves read GitHub with one token, whose rate limit is a \
             channel; set GH_TOKEN apart from GITHUB_TOKEN"
        );
    }
    Ok(Some(Reads::new(client, access, metered, recorder.clone())))
}

fn own_token(settings: &Settings, secrets: &mut Vec<String>) -> Result<Option<String>> {
    let Some(token) = GithubAccess::token(settings, secrets)? else { return Ok(None) };
    let token = token.trim().to_owned();
    ensure!(!token.is_empty(), "it is empty");
    // It is a secret even where the workflow did not take it from `secrets`.
    secrets.push(token.clone());
    Ok(Some(token))
}
