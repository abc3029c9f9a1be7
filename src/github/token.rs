//! The one place that chooses a GitHub token.
//!
//! Guarantees that a token is handed out only for the [`Server`] that the operator named. To
//! list and to stage, a GitHub App comes first wherever it is installed.

use anyhow::Result;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::app::{self, Permission};
use super::server::{Server, repo_at, site};
use crate::git;

/// What a token is wanted for, which decides the variable that wins when both are set.
#[derive(Clone, Copy, Debug)]
pub enum Token {
    /// `GH_TOKEN`, which sees the private repositories: for staging and an enclave's reads.
    Staging,
    /// `GITHUB_TOKEN`, the job's own: for the primary agent's reads and for `apply`.
    Job,
}

impl Token {
    /// The token with which git fetches the repository at `url`. It is asked for before each
    /// fetch, from a thread that may block. With `None`, git uses the operator's own credentials.
    pub fn for_repo(self, server: &Server, url: &Url) -> Result<Option<SecretString>> {
        if !server.owns(url) {
            return Ok(None);
        }
        if let (Self::Staging, Some(repo)) = (self, repo_at(url.as_str()))
            && let Some(token) = app::token(server, repo.owner(), Permission::Contents)?
        {
            return Ok(Some(token));
        }
        Ok(self.variable().map(|token| token.trim().into()))
    }

    /// The token with which the repositories of `owner` are listed. It may block.
    pub(super) fn for_listing(server: &Server, owner: &str) -> Result<Option<SecretString>> {
        match app::token(server, owner, Permission::Metadata)? {
            Some(token) => Ok(Some(token)),
            None => Ok(Self::Staging.find(&site(&server.api()?))),
        }
    }

    /// The token for the API of `site`. With neither variable, asks git what it keeps for `site`.
    pub(super) fn find(self, site: &Url) -> Option<SecretString> {
        Some(self.variable().or_else(|| git::stored_password(site))?.trim().into())
    }

    /// Whether a client with `token` shares this one's rate limit.
    pub fn is(self, token: Option<&SecretString>) -> bool {
        self.variable().is_none_or(|own| token.is_some_and(|it| it.expose_secret() == own.trim()))
    }

    fn variable(self) -> Option<String> {
        let names = match self {
            Self::Staging => ["GH_TOKEN", "GITHUB_TOKEN"],
            Self::Job => ["GITHUB_TOKEN", "GH_TOKEN"],
        };
        let mut values = names.into_iter().filter_map(|name| std::env::var(name).ok());
        values.find(|value| !value.trim().is_empty())
    }
}
