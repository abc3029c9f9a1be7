//! Chooses the repository and the token for each write.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;

use super::journal::Journal;
use super::writer::Writer;
use crate::github::{Client, Paced, Server, Token};
use crate::values::RepoName;

/// Hands out a writer for each place. They share one pace, since GitHub's limits are shared too.
pub struct Writers {
    api_url: Option<Url>,
    /// The workflow's own repository.
    own: Option<String>,
    /// The client with the job's own token, once it has been needed.
    job: Option<Client>,
    writer: Option<Writer>,
}

/// Where a write goes, and as whom.
#[derive(Clone, Default, PartialEq)]
pub struct Place {
    /// `None` is the workflow's own repository.
    pub repo: Option<RepoName>,
    /// The workflow's `github-token`, or why it cannot be had. `None` is the job's own token.
    pub token: Option<Result<String, String>>,
}

impl Writers {
    /// Nothing is needed until a writer is, so a run that is all staged needs no token.
    pub fn new(api_url: Option<&Url>) -> Self {
        let own = std::env::var("GITHUB_REPOSITORY").ok();
        Self { api_url: api_url.cloned(), own, job: None, writer: None }
    }

    /// Writers for `acme/app` on a mock, with `token` in the place of the job's own.
    #[cfg(test)]
    pub fn example(api_url: &str, token: &str) -> Self {
        let api: Url = api_url.parse().unwrap();
        let client = Client::with_token(api.clone(), Some(token.into())).unwrap();
        Self { api_url: Some(api), own: Some("acme/app".into()), job: Some(client), writer: None }
    }

    pub(super) fn at(&mut self, place: &Place) -> Result<&mut Writer> {
        let repo = match (&place.repo, &self.own) {
            (Some(repo), _) => repo.clone(),
            (None, own) => {
                let own =
                    own.as_ref().context("set GITHUB_REPOSITORY to the owner/name to write to")?;
                own.parse().map_err(|message| anyhow!("GITHUB_REPOSITORY: {message}"))?
            }
        };
        let client = match &place.token {
            Some(token) => {
                let token =
                    token.as_deref().map_err(|why| anyhow!("`github-token`: {why}"))?.trim();
                ensure!(
                    !token.is_empty(),
                    "the workflow's `github-token` is empty; set its secret"
                );
                Client::with_token(Server::new(self.api_url.as_ref()).api()?, Some(token.into()))?
            }
            None => match &mut self.job {
                Some(client) => client.clone(),
                job => job.insert(Client::new(self.api_url.as_ref(), Token::Job)?).clone(),
            },
        };
        ensure!(client.token().is_some(), "set GITHUB_TOKEN to a token that may write to {repo}");
        let writer = match self.writer.take() {
            Some(mut writer) => {
                writer.github.client = client;
                Writer { repo, login: None, ..writer }
            }
            None => Writer {
                github: Paced::new(client)?,
                repo,
                journal: Journal::default(),
                login: None,
                events: HashMap::new(),
            },
        };
        Ok(self.writer.insert(writer))
    }
}
