//! What GitHub says of a repository and its history.

use serde::Deserialize;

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

pub fn is_commit_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether git would take `name` for a branch or tag, and not for an expression.
pub fn is_ref_name(name: &str) -> bool {
    let special = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    let plain = |part: &str| !part.is_empty() && !part.starts_with('.');
    name.len() <= 255
        && name.split('/').all(plain)
        && !(name.contains(special) || name.contains("..") || name.contains("@{"))
}
