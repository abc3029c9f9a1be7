//! Decides which repositories a call may read, and which items of an answer belong to them. Every
//! tool passes through here first.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::arguments::Arguments;
use super::{Reading, Reads};
use crate::github::{Error, Repository, Request};
use crate::toolsets::Subject;
use crate::values::RepoName;
use crate::workflow::Reach;

impl Reads {
    /// What can be decided by a name alone, without a word to GitHub.
    pub(super) fn reachable(&self, name: &str) -> Result<RepoName> {
        let is_open = |repo: &_| self.access.reaches(repo, false) && !self.metered.has_name(repo);
        name.parse().ok().filter(is_open).ok_or_else(|| self.refusal())
    }

    /// Asks GitHub what bears a [reachable](Self::reachable) name now. `None` if that is closed.
    pub(super) async fn find(&self, repo: &RepoName) -> Result<Option<Repository>> {
        let found = match self.client.send::<Value>(&Request::get(repo, "")).await {
            // Another answer would tell the agent which private repositories exist.
            Err(error) if !self.names_exactly(repo) && is_absence(&error) => return Ok(None),
            answer => answer?.value,
        };
        let repository = Repository::deserialize(&found).map_err(|_| Error::Garbled)?;
        ensure!(repository.full_name == *repo, Error::Moved(None));
        Ok(self.admits(&repository, &found).await?.then_some(repository))
    }

    /// `found` is all that GitHub says of `repository`.
    async fn admits(&self, repository: &Repository, found: &Value) -> Result<bool> {
        let name = &repository.full_name;
        if !self.access.reaches(name, repository.private) || self.metered.has(found) {
            return Ok(false);
        }
        if !repository.private {
            return Ok(true);
        }
        if self.access.own.as_ref() != Some(name) && self.guards_private().await? {
            return Ok(false);
        }
        // It may be a metered repository under a new name. The cause of a failure is not passed on,
        // since it would be about a metered repository.
        let identified = self.metered.identify(&self.client).await;
        ensure!(identified.is_ok(), "GitHub did not confirm that it may be read; try again later");
        let is_its_fork = self.metered.has(&found["parent"]) || self.metered.has(&found["source"]);
        Ok(!self.metered.has(found) && (!is_its_fork || self.names_exactly(name)))
    }

    /// Whether the workflow runs in a public repository, and must keep private ones out of it.
    async fn guards_private(&self) -> Result<bool> {
        let own = self.access.own.as_ref().filter(|_| self.access.guards_private);
        let Some(own) = own.filter(|own| !self.metered.has_name(own)) else { return Ok(false) };
        let answer = self.client.send::<Repository>(&Request::get(own, "")).await;
        Ok(!answer.with_context(|| format!("cannot tell whether {own} is public"))?.value.private)
    }

    /// For what is private even in a public `repository`, such as its security alerts, or belongs to
    /// none, as teams do. It is open only where a private repository in its place would be.
    pub(super) async fn check_private(&self, repository: Option<&Repository>) -> Result<()> {
        let is_reached = match repository {
            Some(repository) if repository.private => return Ok(()),
            Some(repository) => self.access.reaches(&repository.full_name, true),
            None => !self.access.has_given_repos || self.access.repos.contains(&Reach::All),
        };
        ensure!(is_reached, "that counts as private, and `allowed-repos` does not open it");
        ensure!(
            !self.guards_private().await?,
            "that counts as private, and a public repository's workflow reads it only with \
             `private-to-public-flows: allow`"
        );
        Ok(())
    }

    /// An organisation's teams are no more open than its repositories.
    pub(super) fn check_organisation(&self, arguments: &Arguments) -> Result<()> {
        let name = arguments.text("org")?.or(arguments.text("owner")?).unwrap_or_default();
        let mut owners = self.access.patterns().map(|pattern| pattern.owner());
        let is_open = self.access.repos.contains(&Reach::All)
            || owners.any(|owner| owner.eq_ignore_ascii_case(&name));
        ensure!(is_open, "that organisation may not be read; these tools read {}", self.names());
        Ok(())
    }

    pub(super) fn names_exactly(&self, repo: &RepoName) -> bool {
        self.access.exact_repos().any(|exact| exact == *repo)
    }

    pub(super) fn names(&self) -> String {
        self.access.repos.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn refusal(&self) -> anyhow::Error {
        anyhow!("that repository may not be read; this tool reads {}", self.names())
    }
}

impl Reading<'_> {
    /// Whether an item came with an answer, but is not this call's to read.
    pub(super) fn is_foreign(&self, item: &Value) -> bool {
        let needs_home = matches!(self.subject, Subject::Repository | Subject::Search);
        // A pull request or a run from a fork follows a branch of that fork.
        let heads = [&item["head"]["repo"], &item["head_repository"]];
        // GitHub's routes for issues give pull requests too.
        let is_pull = item.get("pull_request").is_some();
        (needs_home && self.home(item).is_none())
            || heads.into_iter().any(|head| self.reads.metered.has(head))
            || (is_pull && !self.reads.access.permissions.allow(Some("pull-requests")))
    }

    pub(super) fn check_not_foreign(&self, item: &Value) -> Result<()> {
        if self.is_foreign(item) {
            ensure!(self.home(item).is_some(), Error::Moved(None));
            bail!("the workflow does not let these tools read that");
        }
        Ok(())
    }

    /// The place of an item's repository among those of this call.
    pub(super) fn home(&self, item: &Value) -> Option<usize> {
        let inside = |key: &str, part| Some(item[key].as_str()?.rsplit_once(part)?.0.to_owned());
        let named = [&item["repository"], &item["base"]["repo"], item];
        let url = (item["repository_url"].as_str().map(str::to_owned))
            .or_else(|| inside("issue_url", "/issues/"))
            .or_else(|| inside("pull_request_url", "/pulls/"))
            .or_else(|| {
                let name = named.into_iter().find_map(|repo| repo["full_name"].as_str());
                name.map(|name| format!("/repos/{name}"))
            });
        match url {
            Some(url) => self.repositories.iter().position(|repository| repository.is_at(&url)),
            None => (self.subject == Subject::Repository).then_some(0),
        }
    }
}

fn is_absence(error: &Error) -> bool {
    error.is_not_found() || matches!(error, Error::Moved(_))
}
