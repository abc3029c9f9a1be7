//! What an agent proposed, as it is stored and exported.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::writer::Item;
use crate::values::RepoName;

/// How far the proposing machine's clock may be ahead of GitHub's, in seconds.
const CLOCK_SKEW: i64 = 24 * 3600;

#[derive(Serialize, Deserialize)]
pub struct Proposal {
    #[serde(flatten)]
    pub stamp: Stamp,
    /// The name of the tool that it was made with.
    pub kind: String,
    /// The repository that the agent chose, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<RepoName>,
    #[serde(flatten)]
    pub content: Content,
}

/// What lets `apply` find a proposal on GitHub, once it has been posted.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub id: Id,
    /// Seconds since the epoch.
    proposed_at: i64,
    /// The IDs of all of the run's proposals, which only `apply` knows.
    #[serde(skip)]
    pub run: Arc<[String]>,
}

/// The members of a proposal that only its kind knows.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Content(Map<String, Value>);

/// Random and never shown to the agent, so that nobody can post its marker first.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl Stamp {
    pub fn new() -> Result<Self> {
        let id = Id(format!("{:016x}", getrandom::u64()?));
        Ok(Self { id, proposed_at: Timestamp::now().as_second(), run: Arc::default() })
    }

    /// For what `apply` posts of its own accord. Each `apply` of a run makes the same one.
    pub fn of_run(run: &str, proposals: &[Proposal]) -> Self {
        let ids: Arc<[_]> = proposals.iter().map(|it| it.stamp.id.to_string()).collect();
        let proposed_at = proposals.first().map_or(CLOCK_SKEW, |it| it.stamp.proposed_at);
        Self { id: Id::of(&format!("{run} {}", ids.join(" "))), proposed_at, run: ids }
    }

    /// For one more post that goes with this one.
    pub fn derive(&self, purpose: &str) -> Self {
        let id = Id::of(&format!("{} {purpose}", self.id));
        Self { id, proposed_at: self.proposed_at, run: Arc::clone(&self.run) }
    }

    /// Whether the item is a proposal of this run.
    pub fn is_of_run(&self, item: &Item) -> bool {
        let id = item.body.as_deref().and_then(|body| body.strip_prefix("<!-- pinhole:"));
        id.is_some_and(|id| self.run.iter().any(|own| id.starts_with(own)))
    }

    /// Puts a marker, which is a hidden comment with the ID, on a line above `body`. At the top, no
    /// open code fence can make it visible, and no bot takes the body's first line for a command.
    pub fn mark(&self, body: &str) -> String {
        format!("<!-- pinhole:{} -->\n\n{body}", self.id)
    }

    /// Whether GitHub's `time` is after the proposal. Clocks may differ by a few seconds; a day's
    /// margin here would take the last run's changes for this one's.
    pub fn precedes(&self, time: Timestamp) -> bool {
        time.as_second() >= self.proposed_at.saturating_sub(10)
    }

    /// By GitHub's clock, it cannot have been posted before this.
    pub fn earliest(&self) -> Result<Timestamp> {
        Ok(Timestamp::from_second(self.proposed_at.saturating_sub(CLOCK_SKEW))?)
    }
}

impl Content {
    pub fn new(members: impl Serialize) -> Result<Self> {
        Ok(serde_json::from_value(serde_json::to_value(members)?)?)
    }

    /// Whether `member` is an object with the key `inner`.
    pub fn has(&self, member: &str, inner: &str) -> bool {
        self.0.get(member).is_some_and(|member| member.get(inner).is_some())
    }

    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_value(self.0.into())
            .map_err(|error| anyhow!("it is not as `run` stores it: {:.200}", error.to_string()))
    }
}

/// Reads the arguments of a tool. An error is for the agent.
pub fn read_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments)
        .map_err(|error| anyhow!("bad arguments: {:.200}", error.to_string()))
}

impl Id {
    fn of(text: &str) -> Self {
        Self(Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        valid.then_some(Self(text)).ok_or("a proposal's `id` is 16 hexadecimal digits")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
