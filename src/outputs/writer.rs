//! Posts to GitHub so that a repeated `apply` posts nothing twice.
//!
//! GitHub has no way to make a write happen once. So each post starts with a marker, and before
//! posting, the writer looks for that among what is there.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::github::{Client, Error, Paced, Request};
use crate::values::RepoName;

pub struct Writer {
    pub(super) github: Paced,
    pub(super) repo: RepoName,
}

pub struct Applied {
    pub item: Item,
    /// False if an earlier `apply` had posted it.
    pub is_new: bool,
}

/// A comment, an issue or a pull request on GitHub.
#[derive(Deserialize)]
pub struct Item {
    pub html_url: String,
    pub(super) number: Option<u64>,
    pub(super) labels: Option<Vec<Value>>,
    body: Option<String>,
    #[serde(default)]
    user: Value,
    #[serde(default)]
    author_association: Value,
}

impl Writer {
    pub fn new(client: Client, repo: RepoName) -> Result<Self> {
        ensure!(client.token().is_some(), "set GITHUB_TOKEN to a token that may write to {repo}");
        Ok(Self { github: Paced::new(client)?, repo })
    }

    pub(super) fn get(&self, path: &str) -> Request {
        Request::get(&self.repo, path)
    }

    pub(super) fn post(&self, path: &str, content: Value) -> Request {
        Request::post(&self.repo, path, content)
    }

    /// Sends the request that `prepare` makes, unless `list` already has an item with this `body`,
    /// whose first line is the marker.
    pub(super) fn post_once(
        &mut self,
        list: &Request,
        body: &str,
        prepare: impl FnOnce(&mut Self) -> Result<Request>,
    ) -> Result<Applied> {
        if let Some(item) = self.github.find(list, |item: &Item| item.is_ours(body))? {
            return Ok(Applied { item, is_new: false });
        }
        let request = prepare(self)?;
        let item = match self.github.send(&request) {
            Ok(page) => page.value,
            // GitHub may have carried it out, or may still do so. Look again, but do not resend.
            Err(error) if error.downcast_ref().is_some_and(Error::is_fault) => {
                self.github.find(list, |item: &Item| item.is_ours(body))?.ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        Ok(Applied { item, is_new: true })
    }
}

impl Item {
    pub(super) fn has_labels(&self, labels: &[String]) -> bool {
        labels.iter().all(|label| self.labels.iter().flatten().any(|has| has["name"] == *label))
    }

    /// Our post may have been edited since, so the marker alone can be enough. But a stranger can
    /// read a marker in a public export and post it first, so it counts only from an insider.
    fn is_ours(&self, ours: &str) -> bool {
        let (body, marker) = (self.body.as_deref().unwrap_or_default(), ours.lines().next());
        let is_insider = self.user["type"] == "Bot"
            || ["OWNER", "MEMBER", "COLLABORATOR"]
                .iter()
                .any(|&role| self.author_association == role);
        body.trim_end() == ours.trim_end()
            || (is_insider && marker.is_some_and(|marker| body.starts_with(marker)))
    }
}
