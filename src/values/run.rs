//! The name of a run, which is the unit that budgets apply to.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Safe in a file name, a branch name, a terminal and Markdown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RunId(String);

impl RunId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn fresh() -> anyhow::Result<Self> {
        Ok(Self(format!(
            "{}-{:08x}",
            Timestamp::now().strftime("%Y%m%d-%H%M%S"),
            getrandom::u32()?
        )))
    }

    /// The run and attempt of GitHub Actions.
    pub fn of_actions() -> Option<Self> {
        let attempt = std::env::var("GITHUB_RUN_ATTEMPT").unwrap_or_else(|_| "1".into());
        format!("{}-{attempt}", std::env::var("GITHUB_RUN_ID").ok()?).parse().ok()
    }
}

impl Default for RunId {
    /// Always the same, so that restarting a server refills nothing.
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let valid = text.len() <= 128
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        valid.then(|| Self(text.to_owned())).ok_or(
            "a run's ID is up to 128 letters, digits, dots, dashes and underscores, \
             and starts with a letter or digit",
        )
    }
}

impl TryFrom<String> for RunId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
