//! Decides whether an item of GitHub's answer is shown. Every item passes through here.
//!
//! Integrity is how far something is trusted, judged by who could have written it. The workflow's
//! `min-integrity` hides from an agent whatever is below a level.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Reading;
use crate::github::{Error, Repository, Request};
use crate::parallel::lock;
use crate::toolsets::Origin;
use crate::workflow::Integrity;

/// GitHub's own bots, which act for a repository's maintainers.
const TRUSTED_BOTS: [&str; 5] = [
    "dependabot[bot]",
    "github-actions[bot]",
    "github-merge-queue[bot]",
    "copilot[bot]",
    "copilot-swe-agent[bot]",
];

impl Reading<'_> {
    /// The item's integrity, if it may be shown. One that is below the minimum is counted, and a
    /// foreign one is not.
    pub(super) async fn judge(&mut self, item: &Value, origin: Origin) -> Option<Integrity> {
        if self.is_foreign(item) {
            return None;
        }
        let (trust, login, home) = (&self.reads.access.trust, author(item), self.home(item));
        let is_locked_out = match (origin, home) {
            (Origin::ProposedCommit | Origin::Run, Some(home)) => {
                self.is_locked_out(item, home).await
            }
            _ => false,
        };
        let level = match (origin, home) {
            _ if is_among(&login, &trust.blocked_users) => None,
            _ if is_locked_out => Some(Integrity::None),
            (Origin::Commit, _) if self.inherited == Integrity::Merged => Some(Integrity::Merged),
            (Origin::Author | Origin::Commit, Some(home)) => Some(self.of_author(item, home).await),
            (Origin::Author | Origin::Commit, None) => Some(Integrity::None),
            (Origin::Parent | Origin::ProposedCommit, _) => Some(self.inherited),
            (Origin::Maintainer | Origin::Run, _) => Some(Integrity::Approved),
            (Origin::Anyone, _) => Some(self.of_anyone()),
            (Origin::Settled, _) => Some(Integrity::Merged),
        };
        let shown = level.filter(|level| *level >= trust.min_integrity);
        self.withheld += usize::from(shown.is_none());
        shown
    }

    /// The integrity of an item without which the call has no answer. `what` ends in a verb.
    pub(super) async fn demand(
        &mut self,
        item: &Value,
        origin: Origin,
        what: &str,
    ) -> Result<Integrity> {
        self.check_not_foreign(item)?;
        self.judge(item, origin).await.with_context(|| self.withheld_note(what))
    }

    /// As [`Self::demand`], where the level is known.
    pub(super) fn demand_level(&mut self, level: Integrity, what: &str) -> Result<()> {
        let is_shown = level >= self.reads.access.trust.min_integrity;
        self.withheld += usize::from(!is_shown);
        ensure!(is_shown, self.withheld_note(what));
        Ok(())
    }

    /// What an agent is told, so that it does not take a filtered result for the whole.
    pub(super) fn withheld_note(&self, what: &str) -> String {
        let trust = &self.reads.access.trust;
        let minimum = serde_json::json!(trust.min_integrity);
        let blocked = if trust.blocked_users.is_empty() { "" } else { ", or by a blocked user" };
        format!("{what} withheld: below the workflow's min-integrity, {minimum}{blocked}")
    }

    /// The integrity of text into which anyone may have got their words, such as a log.
    pub(super) fn of_anyone(&self) -> Integrity {
        let is_private = self.repositories.first().is_some_and(|repository| repository.private);
        let is_unfiltered = is_private && !self.reads.access.trust.is_explicit;
        if is_unfiltered { Integrity::Approved } else { Integrity::None }
    }

    async fn of_author(&mut self, item: &Value, home: usize) -> Integrity {
        let (trust, login) = (&self.reads.access.trust, author(item));
        let labels = item["labels"].as_array().into_iter().flatten();
        let names = labels.filter_map(|label| label.get("name").unwrap_or(label).as_str());
        let labels: Vec<_> = names.map(str::to_lowercase).collect();
        let has_one_of = |names: &[String]| names.iter().any(|name| labels.contains(name));
        if has_one_of(&trust.refusal_labels) || self.is_locked_out(item, home).await {
            return Integrity::None;
        }
        if [item, &item["pull_request"]].iter().any(|pull| pull["merged_at"].is_string()) {
            return Integrity::Merged;
        }
        let associated = by_association(item);
        let is_approved = self.is_trusted(&login, home)
            || is_own_branch(item, &self.repositories[home])
            || trust.trusted_users.contains(&login)
            || has_one_of(&trust.approval_labels);
        // GitHub takes a private member of the organisation for a stranger.
        let is_worth_asking =
            associated < trust.min_integrity && trust.min_integrity <= Integrity::Approved;
        if is_approved || (is_worth_asking && self.can_push(home, &login).await == Some(true)) {
            return Integrity::Approved;
        }
        associated
    }

    fn is_trusted(&self, login: &str, home: usize) -> bool {
        self.repositories[home].private || TRUSTED_BOTS.contains(&login)
    }

    /// Whether `lockdown` withholds the item, since its author cannot push.
    async fn is_locked_out(&mut self, item: &Value, home: usize) -> bool {
        let (login, is_insider) = (author(item), by_association(item) == Integrity::Approved);
        self.reads.access.trust.lockdown
            && !self.is_trusted(&login, home)
            && !self.can_push(home, &login).await.unwrap_or(is_insider)
    }

    /// `None` if GitHub does not say. Permission to read counts for nothing, since everyone has it
    /// on a public repository.
    async fn can_push(&mut self, home: usize, login: &str) -> Option<bool> {
        let key = (self.repositories[home].full_name.clone(), login.to_owned());
        if let Some(known) = lock(&self.reads.pushers).get(&key) {
            return *known;
        }
        if login.is_empty() {
            return None;
        }
        self.author_lookups_left = self.author_lookups_left.checked_sub(1)?;
        let request = Request::get(&key.0, &format!("collaborators/{login}/permission"));
        let can_push = match self.reads.client.send::<Value>(&request).await {
            Ok(page) => page.value["permission"].as_str().map(|it| matches!(it, "admin" | "write")),
            Err(error) if error.is_fault() || matches!(error, Error::Limited(_)) => {
                self.author_lookups_left = 0;
                return None;
            }
            Err(_) => None,
        };
        lock(&self.reads.pushers).insert(key, can_push);
        can_push
    }
}

/// The login of whoever wrote or started the item, in lower case, or else nothing. A bot's ends in
/// `[bot]`, which no person's can.
fn author(item: &Value) -> String {
    let users = ["user", "author", "actor"].map(|key| &item[key]);
    let Some(user) = users.into_iter().find(|user| user["login"].is_string()) else {
        return String::new();
    };
    let login = user["login"].as_str().unwrap_or_default().to_lowercase();
    if user["type"] == "Bot" && !login.ends_with("[bot]") { login + "[bot]" } else { login }
}

fn by_association(item: &Value) -> Integrity {
    match item["author_association"].as_str() {
        Some("OWNER" | "MEMBER" | "COLLABORATOR") => Integrity::Approved,
        Some("CONTRIBUTOR" | "FIRST_TIME_CONTRIBUTOR") => Integrity::Unapproved,
        _ => Integrity::None,
    }
}

/// A bot may be named without its suffix.
fn is_among(login: &str, names: &[String]) -> bool {
    names.iter().any(|name| name == login || Some(&**name) == login.strip_suffix("[bot]"))
}

/// Whether the item is a pull request from a branch of the repository itself.
fn is_own_branch(item: &Value, repository: &Repository) -> bool {
    let head = item["head"]["repo"]["full_name"].as_str();
    head.is_some_and(|head| head.eq_ignore_ascii_case(repository.full_name.as_str()))
}
