//! Which repositories an owner has, and the ID that GitHub keeps for each through every rename.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::StatusCode;
use serde::Deserialize;

use super::client::{Client, Error};
use super::request::{Cursor, Request};
use crate::values::RepoName;

/// A page has up to a hundred repositories.
const MAX_PAGES: usize = 1000;

/// Repositories with their IDs.
pub type Ids = BTreeMap<RepoName, u64>;

#[derive(Deserialize)]
struct Listed {
    id: u64,
    full_name: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Page {
    Plain(Vec<Listed>),
    OfInstallation { repositories: Vec<Listed> },
}

impl Client {
    /// All repositories of an organisation or a user that the token can see.
    pub fn repos_of(&self, owner: &str) -> Result<Ids> {
        // In the order of creation, a rename or a new repository moves none to another page.
        let oldest_first =
            |path| Request::api(path).query("sort", "created").query("direction", "asc");
        match self.list(owner, oldest_first(format!("orgs/{owner}/repos"))) {
            Err(error) if has_status(&error, StatusCode::NOT_FOUND) => {}
            listed => return listed,
        }
        // A user's list has only public repositories. Private ones are in the token's own list,
        // which is at another path for an installation than for a person.
        let mut repos = self.list(owner, oldest_first(format!("users/{owner}/repos")))?;
        if self.token().is_some() {
            let own = oldest_first("user/repos".into()).query("affiliation", "owner,collaborator");
            repos.extend(match self.list(owner, own) {
                Err(error) if has_status(&error, StatusCode::FORBIDDEN) => {
                    self.list(owner, Request::api("installation/repositories".into()))?
                }
                listed => listed?,
            });
        }
        Ok(repos)
    }

    /// The ID of the repository that has this name, or had it last. `None` if the token sees none.
    /// With a `timeout` there is just one attempt.
    pub fn id_of(&self, repo: &RepoName, timeout: Option<Duration>) -> Result<Option<u64>> {
        let request = Request::get(repo, "");
        let answer = match timeout {
            Some(timeout) => self.fetch_once::<Listed>(&request, timeout),
            None => self.fetch(&request),
        };
        match answer {
            Ok(page) => Ok(Some(page.value.id)),
            Err(Error::Moved(Some(id))) => Ok(Some(id)),
            Err(error) if error.is_out_of_sight() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn list(&self, owner: &str, list: Request) -> Result<Ids> {
        let list = list.query("per_page", 100);
        let (mut repos, mut cursor) = (Ids::new(), Cursor::default());
        for _ in 0..MAX_PAGES {
            let page = self.fetch(&list.at(&cursor))?;
            let (Page::Plain(listed) | Page::OfInstallation { repositories: listed }) = page.value;
            for Listed { id, full_name } in listed {
                // A name that Pinhole would refuse can be in no request either.
                let name = full_name.parse::<RepoName>().ok();
                repos.extend(name.filter(|name| name.owner() == owner).zip(Some(id)));
            }
            let Some(next) = page.next else { return Ok(repos) };
            cursor = next;
        }
        bail!("GitHub's list goes on past {MAX_PAGES} pages")
    }
}

fn has_status(error: &anyhow::Error, wanted: StatusCode) -> bool {
    matches!(error.downcast_ref(), Some(Error::Status { status, .. }) if *status == wanted)
}
