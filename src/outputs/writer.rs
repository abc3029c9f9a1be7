//! Posts to GitHub so that a repeated `apply` posts nothing twice.
//!
//! GitHub has no way to make a write happen once. So each post starts with a marker, and before
//! posting, the writer looks for that among what is there.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::journal::Journal;
use crate::github::{Error, Paced, Request};
use crate::values::RepoName;

/// Writes to one repository with one token.
pub struct Writer {
    pub(super) github: Paced,
    pub(super) repo: RepoName,
    pub(super) journal: Journal,
    /// The token's account, once it has been needed.
    pub(super) login: Option<String>,
    /// The events of each item that has been looked at, as they were then.
    pub(super) events: HashMap<String, Vec<Value>>,
}

/// What became of a proposal. Each text but that of `Skipped` is a URL.
#[derive(Debug, PartialEq)]
pub enum Applied {
    /// Something new is on GitHub.
    Posted(String),
    /// An earlier `apply` had posted it.
    AlreadyPosted(String),
    /// Something that was there is changed.
    Changed(String),
    /// It was as the proposal asks already.
    AlreadySo(String),
    /// Nothing was written, for this reason, which is no failure.
    Skipped(String),
    /// The workflow asks for a preview only.
    Staged,
    /// It is a report for the operator, which goes nowhere else.
    Reported,
}

pub struct Posted {
    pub item: Item,
    /// False if an earlier `apply` had posted it.
    pub is_new: bool,
}

/// A comment, a review, an issue or a pull request on GitHub.
#[derive(Deserialize)]
pub struct Item {
    pub html_url: String,
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub node_id: String,
    pub number: Option<u64>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub state: String,
    pub labels: Option<Vec<Value>>,
    pub body: Option<String>,
    #[serde(default)]
    pub user: Value,
    #[serde(default)]
    pub author_association: Value,
    /// Present if what was read as an issue is a pull request.
    pub pull_request: Option<Value>,
    /// The other members.
    #[serde(flatten)]
    pub rest: Value,
}

impl Applied {
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Posted(url) | Self::AlreadyPosted(url) => Some(url),
            Self::Changed(url) | Self::AlreadySo(url) => Some(url),
            Self::Skipped(_) | Self::Staged | Self::Reported => None,
        }
    }
}

impl From<Posted> for Applied {
    fn from(Posted { item, is_new }: Posted) -> Self {
        if is_new { Self::Posted(item.html_url) } else { Self::AlreadyPosted(item.html_url) }
    }
}

impl Writer {
    pub(super) fn get(&self, path: &str) -> Request {
        Request::get(&self.repo, path)
    }

    pub(super) fn post(&self, path: &str, content: Value) -> Request {
        Request::post(&self.repo, path, content)
    }

    pub(super) fn patch(&self, path: &str, content: Value) -> Request {
        Request::patch(&self.repo, path, content)
    }

    pub(super) fn delete(&self, path: &str) -> Request {
        Request::delete(&self.repo, path)
    }

    /// An answer without a body reads as null.
    pub(super) fn send<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        Ok(self.github.send(request)?.value)
    }

    /// Returns the answer's `data`. An ID in `variables` can name a node of any repository that
    /// the token reaches, so the caller must know where it leads.
    pub(super) fn graphql(&mut self, query: &'static str, variables: Value) -> Result<Value> {
        Ok(self.send::<Value>(&Request::graphql(query, variables))?["data"].take())
    }

    /// Hides the comment with this node ID. `reason` is one of GitHub's, such as `outdated`.
    pub(super) fn minimize(&mut self, node_id: &str, reason: &str) -> Result<()> {
        let mutation = "mutation($id: ID!, $classifier: ReportedContentClassifiers!) {
            minimizeComment(input: {subjectId: $id, classifier: $classifier}) {
                minimizedComment { isMinimized }
            }
        }";
        let variables = json!({"id": node_id, "classifier": reason.to_ascii_uppercase()});
        self.graphql(mutation, variables).map(drop)
    }

    /// Sends the request that `prepare` makes, unless `list` already has an item with this `body`,
    /// whose first line is the marker.
    pub(super) fn post_once(
        &mut self,
        list: &Request,
        body: &str,
        prepare: impl FnOnce(&mut Self) -> Result<Request>,
    ) -> Result<Posted> {
        if let Some(item) = self.find_ours(list, body)? {
            return Ok(Posted { item, is_new: false });
        }
        let request = prepare(self)?;
        let item = match self.github.send(&request) {
            Ok(page) => page.value,
            // GitHub may have carried it out, or may still do so. Look again, but do not resend.
            Err(error) if error.downcast_ref().is_some_and(Error::is_fault) => {
                self.find_ours(list, body)?.ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        Ok(Posted { item, is_new: true })
    }

    /// The item of `list` that an earlier `apply` posted with this `body`.
    pub(super) fn find_ours(&mut self, list: &Request, body: &str) -> Result<Option<Item>> {
        let items = self.github.all(list)?;
        self.ours_among(items, body)
    }

    /// Our post may have been edited since, or have another footer, so the marker alone can be
    /// enough. But a stranger can read a marker in a public export and post it first, so it counts
    /// only from an insider or from the token's own account.
    pub(super) fn ours_among(&mut self, items: Vec<Item>, body: &str) -> Result<Option<Item>> {
        let marker = body.lines().next().context("the post has no marker")?;
        for item in items {
            let theirs = item.body.as_deref().unwrap_or_default();
            if theirs.starts_with(marker)
                && (theirs.trim_end() == body.trim_end() || !self.is_strangers(&item)?)
            {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    /// Whether the item's author is neither an insider of the repository nor the token's account.
    pub(super) fn is_strangers(&mut self, item: &Item) -> Result<bool> {
        Ok(!item.is_by_insider() && item.user["login"] != self.login()?)
    }
}

impl Item {
    pub(super) fn has_labels(&self, labels: &[String]) -> bool {
        let names = || self.labels.iter().flatten().filter_map(|label| label["name"].as_str());
        labels.iter().all(|label| names().any(|name| name.to_lowercase() == label.to_lowercase()))
    }

    fn is_by_insider(&self) -> bool {
        self.user["type"] == "Bot"
            || ["OWNER", "MEMBER", "COLLABORATOR"]
                .iter()
                .any(|&role| self.author_association == role)
    }
}
