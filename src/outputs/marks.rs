//! The hidden line by which a later run knows what the same workflow posted.
//!
//! Anybody can write such a line, so it counts only in a post by the token's own account. There it
//! counts only directly below the proposal's marker, where no text of an agent's can stand.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use url::form_urlencoded;

use super::proposal::Stamp;
use super::writer::{Item, Writer};
use crate::github::Request;
use crate::workflow::Settings;

const START: &str = "<!-- pinhole-marks: ";

#[derive(Clone, Default)]
pub struct Marks {
    /// The workflow's own repository, since several can write to one.
    pub repo: String,
    /// The workflow's ID.
    pub workflow: String,
    pub name: String,
    /// `close-older-key`.
    pub key: String,
    /// What Pinhole itself made the post for, such as `group`. Empty for a proposal.
    pub role: String,
    /// How long after it was made the post expires.
    pub hours: Option<u32>,
}

impl Marks {
    pub fn of(settings: &Settings) -> Self {
        let repo = settings.repository.as_ref().map(ToString::to_string).unwrap_or_default();
        Self { repo, workflow: settings.id.clone(), name: settings.name.clone(), ..Self::default() }
    }

    pub fn with_role(&self, role: &str) -> Self {
        Self { role: role.into(), ..self.clone() }
    }

    /// As [`Stamp::mark`], with these marks on the second line.
    pub fn mark(&self, stamp: &Stamp, body: &str) -> String {
        let hours = self.hours.map(|hours| hours.to_string()).unwrap_or_default();
        let pairs = [
            ("repo", &self.repo),
            ("workflow", &self.workflow),
            ("name", &self.name),
            ("key", &self.key),
            ("role", &self.role),
            ("hours", &hours),
        ];
        // The encoding leaves no `>`, so no value can end the comment.
        let mut line = form_urlencoded::Serializer::new(String::new());
        line.extend_pairs(pairs.into_iter().filter(|(_, value)| !value.is_empty()));
        stamp.mark(body).replacen('\n', &format!("\n{START}{} -->\n", line.finish()), 1)
    }

    pub fn read(body: &str) -> Option<Self> {
        let mut lines = body.lines();
        lines.next()?.strip_prefix("<!-- pinhole:")?;
        let line = lines.next()?.strip_prefix(START)?.strip_suffix(" -->")?;
        let value = |name: &str| {
            let mut pairs = form_urlencoded::parse(line.as_bytes());
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.into_owned()).unwrap_or_default()
        };
        let [repo, workflow, name, key, role, hours] =
            ["repo", "workflow", "name", "key", "role", "hours"].map(value);
        Some(Self { repo, workflow, name, key, role, hours: hours.parse().ok() })
    }

    pub fn is_same_workflow(&self, other: &Self) -> bool {
        (&self.repo, &self.workflow) == (&other.repo, &other.workflow)
    }

    /// Whether `item`, which has `marks`, is this workflow's and is older than its own `expires`.
    pub fn has_expired(&self, item: &Item, marks: &Self) -> bool {
        let age = item.created_at().map(|made| Timestamp::now().duration_since(made));
        let lifetime = marks.hours.map(|hours| SignedDuration::from_hours(hours.into()));
        self.is_same_workflow(marks) && lifetime.is_some() && age >= lifetime
    }

    /// Whether both posts are of one series. A key lets several workflows share one.
    pub fn is_same_series(&self, other: &Self) -> bool {
        (&self.repo, &self.key, &self.role) == (&other.repo, &other.key, &other.role)
            && (!self.key.is_empty() || self.workflow == other.workflow)
    }
}

impl Writer {
    /// The issues and pull requests with marks that this account opened, newest first. `state` is
    /// `open` or `all`, and with `since` only those changed after it are read.
    pub(super) fn marked_issues(
        &mut self,
        state: &str,
        since: Option<Timestamp>,
    ) -> Result<Vec<(Item, Marks)>> {
        let login = self.login()?;
        let list = self.get("issues").query("state", state).query("creator", &login);
        let list = since.into_iter().fold(list, |list, since| list.query("since", since));
        self.marked(&list, &login)
    }

    /// The comments with marks that this account wrote on an item, oldest first.
    pub(super) fn marked_comments(&mut self, number: u64) -> Result<Vec<(Item, Marks)>> {
        let login = self.login()?;
        self.marked(&self.get(&format!("issues/{number}/comments")), &login)
    }

    fn marked(&mut self, list: &Request, login: &str) -> Result<Vec<(Item, Marks)>> {
        let own = self.github.all::<Item>(list)?.into_iter().filter(|it| it.user["login"] == login);
        Ok(own.filter_map(|it| Marks::read(it.body.as_deref()?).map(|marks| (it, marks))).collect())
    }

    /// The token's account. REST does not tell that to the token of an Actions job.
    pub(super) fn login(&mut self) -> Result<String> {
        if self.login.is_none() {
            let data = self.graphql("query { viewer { login } }", json!({}))?;
            self.login = data["viewer"]["login"].as_str().map(str::to_owned);
        }
        self.login.clone().context("GitHub did not say whose the token is")
    }
}

impl Item {
    pub(super) fn created_at(&self) -> Option<Timestamp> {
        self.rest["created_at"].as_str()?.parse().ok()
    }
}
