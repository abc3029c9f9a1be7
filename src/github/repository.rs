//! What GitHub says of a repository, its files and its history.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::client::Error;
use super::request::Request;
use crate::values::RepoName;

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: RepoName,
    pub private: bool,
    pub default_branch: String,
}

/// GitHub's comparison of a commit with a branch.
#[derive(Deserialize)]
pub struct Comparison {
    status: String,
}

impl Repository {
    /// Whether the API URL of a repository is this one's.
    pub fn is_at(&self, url: &str) -> bool {
        url.to_ascii_lowercase().ends_with(&format!("/repos/{}", self.full_name))
    }
}

impl Comparison {
    pub fn request(repo: &RepoName, branch: &str, commit: &str) -> Request {
        Request::get(repo, &format!("compare/{branch}...{commit}")).query("per_page", 1)
    }

    /// GitHub serves the commits of every fork under each repository of the network, so a commit
    /// is known to be a repository's own only once a branch holds it.
    pub fn is_on_branch(&self) -> bool {
        matches!(self.status.as_str(), "behind" | "identical")
    }
}

/// The bytes of a file, from these two members of GitHub's answer. It leaves a large file out.
pub fn file_content(encoding: &str, content: &str) -> Result<Vec<u8>> {
    ensure!(encoding == "base64", "the file is larger than 1 MB");
    Ok(BASE64_STANDARD.decode(content.replace('\n', "")).map_err(|_| Error::Garbled)?)
}
