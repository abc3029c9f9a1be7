//! `mentions`: whom an agent's text may notify.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::Result;
use serde_json::Value;

use super::reading::{count, texts};
use super::writer::Writer;
use super::writers::{Place, Writers};
use crate::github::Request;
use crate::values::RepoName;
use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Key, Section, Settings};

pub static SECTION: Section = Section {
    path: "safe-outputs.mentions",
    keys: &[&[
        Key::served("enabled", "false defuses every mention"),
        Key::served("allowed", "accounts that may be mentioned"),
        Key::served("allow-context", "whether the event's authors and assignees may be"),
        Key::served("allowed-collaborators", "whether the repository's collaborators may be"),
        Key::served("allow-team-members", "the old name of `allowed-collaborators`"),
        Key::served("allowed-teams", "teams whose members may be"),
        Key::served("max", "the most mentions that one text keeps"),
        Key::served("github-token", "the token with which `apply` lists those people"),
        Key::ignored("github-app", "`apply` lists them with the token that it is given"),
    ]],
};

/// gh-aw's defaults.
const MAX_MENTIONS: usize = 50;
const MAX_BOT_MENTIONS: usize = 10;

/// By default, nobody.
#[derive(Default)]
pub struct Mentions {
    is_anyone: bool,
    allowed: Vec<String>,
    has_context: bool,
    has_collaborators: bool,
    teams: Vec<String>,
    pub max: usize,
    pub max_bots: usize,
}

/// Asks GitHub for collaborators and the members of teams, once a text mentions somebody.
pub struct Directory {
    writers: Mutex<Writers>,
    token: Option<Result<String, String>>,
    known: Mutex<HashMap<Option<RepoName>, HashSet<String>>>,
}

impl Mentions {
    pub fn read(all: Map, settings: &Settings) -> yaml::Result<Self> {
        let max_bots = all.get("max-bot-mentions").filter(|it| it.unevaluated().is_none());
        let usual = Self {
            has_context: true,
            has_collaborators: true,
            max: MAX_MENTIONS,
            max_bots: max_bots.map(count).transpose()?.unwrap_or(MAX_BOT_MENTIONS),
            ..Self::default()
        };
        let Some(node) = all.get("mentions").filter(|it| it.unevaluated().is_none()) else {
            return Ok(if settings.has_defaults { usual } else { Self::default() });
        };
        if let Ok(is_anyone) = node.boolean() {
            return Ok(if is_anyone { Self { is_anyone, ..usual } } else { Self::default() });
        }
        let map = node.map()?;
        let is_on = |key| Ok(map.read(key, Node::boolean)?.unwrap_or(true));
        let list = |key| Ok(map.read(key, texts)?.unwrap_or_default());
        let mentions = Self {
            allowed: list("allowed")?,
            has_context: is_on("allow-context")?,
            has_collaborators: is_on("allowed-collaborators")? && is_on("allow-team-members")?,
            teams: list("allowed-teams")?,
            max: map.read("max", count)?.unwrap_or(MAX_MENTIONS),
            ..usual
        };
        Ok(if is_on("enabled")? { mentions } else { Self::default() })
    }

    /// Whether the workflow or the event names this account.
    pub fn names(&self, login: &str, event: &Value) -> bool {
        let is_it = |name: &str| name.trim_start_matches('@').eq_ignore_ascii_case(login);
        let items =
            ["issue", "pull_request", "discussion", "comment", "review"].map(|it| &event[it]);
        let assignees = items.iter().filter_map(|item| item["assignees"].as_array()).flatten();
        let dispatcher = event.get("inputs").map(|_| &event["sender"]);
        let authors = items.iter().map(|item| &item["user"]).chain([&event["release"]["author"]]);
        let mut people = authors.chain(assignees).chain(dispatcher).filter_map(person);
        self.is_anyone
            || self.allowed.iter().any(|name| is_it(name))
            || (self.has_context && people.any(is_it))
    }

    /// A list that GitHub withholds, as it does teams from an Actions token, lets nobody through.
    fn list(&self, writer: &mut Writer) -> HashSet<String> {
        let collaborators = writer.get("collaborators").query("affiliation", "direct");
        let teams = self.teams.iter().map(|team| {
            let (org, team) = team.split_once('/').unwrap_or((writer.repo.owner(), team));
            Request::members(org, team)
        });
        let lists = Vec::from_iter(teams.chain(self.has_collaborators.then_some(collaborators)));
        let mut people = HashSet::new();
        for list in lists {
            match writer.github.all::<Value>(&list) {
                Ok(users) => people.extend(users.iter().filter_map(person).map(str::to_lowercase)),
                Err(error) => tracing::warn!("cannot list who may be mentioned: {error:#}"),
            }
        }
        people
    }
}

impl Directory {
    pub fn new(writers: Writers, token: Option<Result<String, String>>) -> Self {
        Self { writers: writers.into(), token, known: Mutex::default() }
    }

    pub fn lists(&self, login: &str, mentions: &Mentions, repo: Option<&RepoName>) -> bool {
        let (Ok(mut known), Ok(mut writers)) = (self.known.lock(), self.writers.lock()) else {
            return false;
        };
        let place = Place { repo: repo.cloned(), token: self.token.clone() };
        let list = || writers.at(&place).map(|writer| mentions.list(writer)).unwrap_or_default();
        known.entry(repo.cloned()).or_insert_with(list).contains(&login.to_lowercase())
    }
}

/// A user's login, unless it is a bot.
fn person(user: &Value) -> Option<&str> {
    user["login"].as_str().filter(|_| user["type"] != "Bot")
}
