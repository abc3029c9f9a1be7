//! `allowed` and `blocked`: which labels, people or types the agent may name.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::outputs::reading::{blocking_texts, texts};
use crate::outputs::rules::Rules;
use crate::values::{fits_stars, is_login};
use crate::workflow::names_in;
use crate::workflow::yaml::{self, Map, Node};

/// The longest label that GitHub takes. Other names are shorter.
const MAX_CHARS: usize = 50;

type ReadList = fn(&Node) -> yaml::Result<Vec<String>>;

pub struct Names {
    /// Whether the workflow has no `allowed`. An empty one allows nothing.
    allows_all: bool,
    allowed: Vec<String>,
    blocked: Vec<String>,
    /// Whether a `*` in `allowed` stands for any text, as it always does in `blocked`.
    pub has_patterns: bool,
}

impl Names {
    /// Reads `blocked`, and the list that goes by the keys `allowed`. If two are given, both hold.
    pub fn read(own: Map, allowed: &[&str]) -> yaml::Result<Self> {
        Self::read_with(own, allowed, texts, blocking_texts)
    }

    /// As [`Self::read`], for people or teams, whose names may be given with an `@`.
    pub fn read_logins(own: Map, allowed: &[&str]) -> yaml::Result<Self> {
        let logins = |node: &Node| Ok(texts(node)?.iter().map(|it| bare(it).to_owned()).collect());
        Self::read_with(own, allowed, logins, blocked_logins)
    }

    fn read_with(
        own: Map,
        allowed: &[&str],
        read_allowed: ReadList,
        read_blocked: ReadList,
    ) -> yaml::Result<Self> {
        let given = allowed.iter().filter_map(|key| own.get(key));
        let given = given.filter(|node| !node.scalar().is_some_and(Value::is_null));
        let lists = given.map(read_allowed).collect::<yaml::Result<Vec<_>>>()?;
        let mut allowed = lists.first().cloned().unwrap_or_default();
        allowed.retain(|name| lists.iter().all(|list| has(list, name)));
        Ok(Self {
            allows_all: lists.is_empty(),
            allowed,
            blocked: own.read("blocked", read_blocked)?.unwrap_or_default(),
            has_patterns: false,
        })
    }

    /// The JSON Schema of one name.
    pub fn schema(&self) -> Value {
        let mut schema = json!({"type": "string", "maxLength": MAX_CHARS});
        let lists = [("Allowed", &self.allowed), ("Never", &self.blocked)];
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        let lists: Vec<_> = lists.map(|(word, list)| format!("{word}: {list:?}")).collect();
        if !lists.is_empty() {
            schema["description"] = lists.join(". ").into();
        }
        schema
    }

    /// Whether the workflow's author wrote this very name.
    pub fn lists(&self, name: &str) -> bool {
        has(&self.allowed, name)
    }

    /// Trims the names and drops repeats. One that is not allowed is refused, not dropped, so that
    /// the agent can choose again.
    pub fn check(&self, names: &mut Vec<String>, most: usize, rules: &Rules) -> Result<()> {
        let mut checked: Vec<String> = Vec::new();
        for name in names.iter().map(|name| name.trim()) {
            ensure!(
                (1..=MAX_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control),
                "a name is one line of 1 to {MAX_CHARS} characters"
            );
            ensure!(rules.count_secrets(name.as_bytes()) == 0, "a name holds a secret");
            let is_in = |patterns: &[String]| patterns.iter().any(|it| matches(it, name));
            ensure!(!is_in(&self.blocked), "the workflow blocks {name:?}");
            ensure!(
                self.allows_all || self.lists(name) || (self.has_patterns && is_in(&self.allowed)),
                "the workflow does not allow {name:?}, only {:?}",
                self.allowed
            );
            if !has(&checked, name) {
                checked.push(name.to_owned());
            }
            ensure!(checked.len() <= most, "the workflow allows at most {most} names in one call");
        }
        *names = checked;
        Ok(())
    }

    /// As [`Self::check`], for people or teams, whose names may be given with an `@`.
    pub fn check_logins(&self, logins: &mut Vec<String>, most: usize, rules: &Rules) -> Result<()> {
        for login in logins.iter_mut() {
            *login = bare(login).to_owned();
            ensure!(
                is_login(login),
                "the name of a person or a team has only letters, digits, `-` and `_`"
            );
        }
        self.check(logins, most, rules)
    }
}

/// An entry with commas stands for several. One that no login could match is an error, since it
/// would block nobody.
fn blocked_logins(node: &Node) -> yaml::Result<Vec<String>> {
    let mut logins = Vec::new();
    for entry in blocking_texts(node)? {
        for name in names_in(&entry).map_err(|why| node.error(why))? {
            if !is_login(&bare(&name).replace('*', "x")) {
                return Err(node.error(format!("{name:?} is no login, and so would block nobody")));
            }
            logins.push(bare(&name).to_owned());
        }
    }
    Ok(logins)
}

fn bare(login: &str) -> &str {
    login.trim().trim_start_matches('@')
}

fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|it| it.to_lowercase() == name.to_lowercase())
}

/// Only `*` is special, so `*[bot]` means what it says. Letter case does not count.
fn matches(pattern: &str, name: &str) -> bool {
    fits_stars(&pattern.to_lowercase(), &name.to_lowercase())
}
