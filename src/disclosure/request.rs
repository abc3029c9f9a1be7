//! Reads a caller's request.
//!
//! It guarantees that a [`Request`] has no unknown member, a valid schema, and a fallback that fits
//! that schema. It relies on the broker to check the request against the workflow and the budget.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::json::{self, excerpt};
use super::price::Accounting;
use super::release::{LAST_MARK, Terms};
use super::schema::Schema;

/// The largest request or launch that is read at all.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

const MIN_DEADLINE_MS: i64 = 100;

/// What runs in an enclave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Script,
    Agent,
}

/// A well-formed request. Whether it is admitted is for the broker to say.
#[derive(Clone, Debug)]
pub struct Request {
    pub repo: String,
    pub schema: Schema,
    pub kind: Kind,
    /// The script or the prompt.
    pub task: String,
    pub terms: Terms,
    /// Present if the task and the schema are the owner's, and the caller only named them.
    pub question: Option<Named>,
}

/// A named question, as it was asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    /// An object, which the enclave reads from a file.
    pub arguments: Value,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Agent => "agent",
        }
    }

    /// The request's member that holds the task.
    pub fn task_key(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Agent => "prompt",
        }
    }

    /// The kind that a request, valid or not, is asking for.
    pub fn of(request: &Value) -> Self {
        if request.get("prompt").is_some() { Self::Agent } else { Self::Script }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Request {
    /// Checks a value that [`json::parse`] has read. The error says what to change.
    pub fn parse(request: &Value, kind: Kind, accounting: Accounting) -> Result<Self, String> {
        let members = request.as_object().ok_or("a request must be a JSON object")?;
        let known = ["privateRepo", "schema", kind.task_key(), "deadlineMs", "fallback"];
        if let Some(key) = members.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(format!("{} is not a member of this request", excerpt(key)));
        }
        let member = |key: &str| members.get(key).ok_or_else(|| format!("{key:?} is missing"));
        let text = |key: &str| {
            let text = member(key)?.as_str().filter(|text| !text.is_empty());
            text.map(str::to_owned)
                .ok_or_else(|| format!("{key:?} must be a string, and not empty"))
        };
        let schema = Schema::parse(member("schema")?.clone()).map_err(|error| error.to_string())?;
        Ok(Self {
            repo: text("privateRepo")?,
            task: text(kind.task_key())?,
            terms: terms(members, &schema, accounting)?,
            schema,
            kind,
            question: None,
        })
    }

    /// The same for two requests that differ only in the case of the repository's name, or in the
    /// order or spacing of their JSON.
    pub fn digest(&self) -> String {
        let mut canonical = json!([self.to_json(), self.question]);
        canonical[0]["privateRepo"] = json!(self.repo.to_ascii_lowercase());
        canonical.sort_all_objects();
        hex::encode(Sha256::digest(canonical.to_string()))
    }

    /// As the caller put it: a named question has its name in place of its text and schema.
    pub fn as_asked(&self) -> Value {
        let mut request = self.to_json();
        if let (Some(Named { name, arguments }), Some(members)) =
            (&self.question, request.as_object_mut())
        {
            members.retain(|key, _| key != "schema" && key != self.kind.task_key());
            members.insert("question".into(), json!(name));
            members.insert("arguments".into(), arguments.clone());
        }
        request
    }

    /// A value that [`Request::parse`] reads back under exact accounting.
    pub fn to_json(&self) -> Value {
        let mut request = json!({"privateRepo": self.repo, "schema": self.schema.written()});
        request[self.kind.task_key()] = json!(self.task);
        if let Some(deadline) = self.terms.deadline {
            request["deadlineMs"] = json!(deadline.as_millis());
        }
        if let Some(fallback) = &self.terms.fallback {
            request["fallback"] = json!(fallback);
        }
        request
    }
}

fn terms(
    members: &Map<String, Value>,
    schema: &Schema,
    accounting: Accounting,
) -> Result<Terms, String> {
    let (deadline, fallback) = (members.get("deadlineMs"), members.get("fallback"));
    if accounting == Accounting::Standard && deadline.or(fallback).is_some() {
        return Err("deadlineMs and fallback need --accounting exact, which is off".into());
    }
    let deadline = deadline.map(|written| {
        json::integer(written)
            .filter(|ms| (MIN_DEADLINE_MS..=LAST_MARK.as_millis() as i64).contains(ms))
            .map(|ms| Duration::from_millis(ms as u64))
            .ok_or(format!(
                "deadlineMs must be an integer from {MIN_DEADLINE_MS} up to the timeout"
            ))
    });
    let fallback = fallback.map(|written| {
        let answer = schema.validate_value(written);
        answer.map_err(|rejection| format!("the fallback does not fit the schema: {rejection}"))
    });
    Ok(Terms { deadline: deadline.transpose()?, fallback: fallback.transpose()? })
}
