//! Checks that a branch, tag or commit is the repository's own, and may be read.
//!
//! GitHub serves the commits of every fork under each repository of the network, and a fork may be
//! metered. So what the caller wrote is never passed on as it is.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::Reading;
use crate::github::{Comparison, Error};
use crate::toolsets::Origin;
use crate::values::{is_commit_id, is_ref_name};
use crate::workflow::Integrity;

const FILES: &str = "the files at that ref are";

pub struct Revision {
    /// A full name or ID, which GitHub cannot resolve to anything else.
    pub name: String,
    /// The same, but the commit's ID where that is known.
    pub object: String,
    place: Place,
}

#[derive(PartialEq)]
enum Place {
    DefaultBranch,
    OwnRef,
    PullRequest,
}

/// Without a `name`, it is the default branch. Sets the integrity that its commits inherit.
pub async fn resolve(reading: &mut Reading<'_>, name: Option<&str>) -> Result<Revision> {
    let name = name.unwrap_or("HEAD");
    if is_commit_id(name) {
        let place = place_of_commit(reading, name).await?;
        return Ok(Revision { name: name.to_owned(), object: name.to_owned(), place });
    }
    ensure!(is_ref_name(name), "`ref` is not the name of a branch or tag");
    let default = format!("heads/{}", reading.repository().default_branch);
    let candidates = match name.strip_prefix("refs/").unwrap_or(name) {
        "HEAD" => vec![default.clone()],
        full if ["heads/", "tags/", "pull/"].iter().any(|kind| full.starts_with(kind)) => {
            vec![full.to_owned()]
        }
        _ => vec![format!("heads/{name}"), format!("tags/{name}")],
    };
    for candidate in candidates {
        let found = match reading.get(&format!("git/ref/{candidate}")).await {
            Err(error) if error.is_not_found() => continue,
            found => found?,
        };
        let (place, level) = match candidate.split('/').collect::<Vec<_>>()[..] {
            _ if candidate == default => (Place::DefaultBranch, Integrity::Merged),
            ["pull", number, ..] => (Place::PullRequest, of_pull(reading, number).await?),
            _ => (Place::OwnRef, Integrity::Approved),
        };
        reading.demand_level(level, FILES)?;
        reading.inherited = level;
        let (name, object) = (format!("refs/{candidate}"), &found["object"]);
        let id = object["sha"].as_str().filter(|_| object["type"] != "tag");
        return Ok(Revision { object: id.unwrap_or(&name).to_owned(), name, place });
    }
    bail!("no such branch or tag; give a commit with all 40 digits")
}

impl Revision {
    /// A file has no author to judge, so it is trusted less than a commit.
    pub fn check_files(&self, reading: &mut Reading) -> Result<()> {
        let level = match self.place {
            Place::DefaultBranch => Integrity::Merged,
            _ if reading.reads.access.trust.doubts_other_refs => reading.of_anyone(),
            Place::OwnRef => Integrity::Approved,
            Place::PullRequest => of_stranger(reading),
        };
        reading.demand_level(level, FILES)
    }
}

/// Every failure gets the same message. Different ones would tell the agent whether a fork has the
/// commit.
async fn place_of_commit(reading: &mut Reading<'_>, id: &str) -> Result<Place> {
    let repository = reading.repository();
    let request = Comparison::request(&repository.full_name, &repository.default_branch, id);
    let comparison = reading.reads.client.send::<Comparison>(&request).await;
    if comparison.is_ok_and(|page| page.value.is_on_branch()) {
        return Ok(Place::DefaultBranch);
    }
    let pulls = reading.get(&format!("commits/{id}/pulls")).await.unwrap_or_default();
    let mut pulls = pulls.as_array().into_iter().flatten();
    let Some(pull) = pulls.find(|pull| !reading.is_foreign(pull)) else {
        bail!(
            "that commit was not found on the default branch or in a pull request; name a branch \
             or tag"
        );
    };
    reading.inherited = reading.demand(pull, Origin::Author, FILES).await?;
    Ok(Place::PullRequest)
}

async fn of_pull(reading: &mut Reading<'_>, number: &str) -> Result<Integrity> {
    let pull: Result<Value, Error> = reading.get(&format!("pulls/{number}")).await;
    match pull {
        // A ref can outlast its pull request.
        Err(error) if error.is_not_found() => Ok(of_stranger(reading)),
        pull => reading.demand(&pull?, Origin::Author, FILES).await,
    }
}

/// Anyone who can see a repository can open a pull request.
fn of_stranger(reading: &Reading) -> Integrity {
    if reading.repository().private { Integrity::Approved } else { Integrity::None }
}
