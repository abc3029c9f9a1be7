//! What the private log records.
//!
//! An event holds metadata only: no body of a request to another server, no secret, and of an
//! enclave's output nothing but a validated, finite answer. This relies on whoever records an event
//! to put no such text in its strings.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::bundle::Manifest;
use crate::cause::Cause;
use crate::disclosure::{Bits, Kind, Named, Sensitivity};
use crate::values::{Contents, RepoName, Tools};

/// Names and members are those of the stored format, and of `audit --json`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "boundary", content = "detail", rename_all = "lowercase")]
pub enum Event {
    /// A call was charged, and may launch.
    Admit(Box<Admitted>),
    /// A call was turned away before launch.
    Refuse {
        kind: Kind,
        repo: Option<RepoName>,
        cause: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        caller: Option<String>,
    },
    /// The run began with this named question.
    Question { name: String, text: String },
    /// The asker tried a script on files of its own.
    Rehearsal { script: String, files: usize },
    /// A call's enclave has ended.
    Settle(Settled),
    /// A line of the shim's standard error.
    Shim { message: String },
    /// A line of Pinhole's own tracing.
    Trace { message: String },
    /// An enclave was started as this pod.
    Pod { name: String },
    /// A request to a model provider.
    Model { route: String, status: Option<u16>, ms: u64, outcome: String },
    /// A read from GitHub.
    Github(GithubRead),
    /// The primary agent asked for a connection.
    Network { host: String, port: u16, verdict: String, note: String },
    /// The primary agent called a tool.
    Tool { name: String, offered: bool },
    /// That call was passed on to one of the workflow's MCP servers.
    Mcp { server: String, tool: String, outcome: String },
    /// The primary agent proposed a write.
    Proposal { tool: String, refusal: Option<String> },
    /// The primary agent asked for a route that the gateway does not have.
    Gateway { path: String, status: u16 },
    /// Events came faster than the log could take them.
    Flood { unlogged: u64 },
}

/// All that `replay` needs to run a call again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Admitted {
    pub kind: Kind,
    pub repo: RepoName,
    pub sensitivity: Sensitivity,
    pub commit: String,
    pub bits: Bits,
    /// The digest of `manifest`.
    pub bundle: String,
    pub request: Value,
    pub limits: Map<String, Value>,
    pub manifest: Manifest,
    /// With the image named by its digest.
    #[serde(default)]
    pub tools: Tools,
    #[serde(default)]
    pub contents: Contents,
    /// The run's budget for the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// `request` then has the question's own text and schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Named>,
}

/// `ms` counts from the start of the turn.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Settled {
    Ok {
        /// Left out if the schema has a free-form string, which is the enclave's own text.
        #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "even_null")]
        result: Option<Value>,
        ms: u64,
    },
    Error {
        cause: Cause,
        ms: u64,
    },
}

/// Each member is filled in once it is known to be on an allowlist, and so safe to log.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GithubRead {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<RepoName>,
    /// How many items were left out for their integrity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<usize>,
    pub outcome: String,
}

/// An event as it is stored. `audit` prints this form, so it shows whatever any release wrote.
#[derive(Clone, Debug)]
pub struct Record {
    pub at: Timestamp,
    /// The name of the event, such as `model`.
    pub boundary: String,
    /// A JSON object.
    pub detail: Value,
}

/// Takes events without blocking.
#[derive(Clone)]
pub struct Recorder(Arc<dyn Fn(Record) + Send + Sync>);

impl Record {
    pub fn now(event: &Event) -> Self {
        let mut stored = json!(event);
        let boundary = stored["boundary"].as_str().unwrap_or_default().to_owned();
        Self { at: Timestamp::now(), boundary, detail: stored["detail"].take() }
    }

    pub fn event(&self) -> serde_json::Result<Event> {
        Event::deserialize(json!({"boundary": self.boundary, "detail": self.detail}))
    }
}

impl Recorder {
    pub fn new(sink: impl Fn(Record) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn record(&self, event: Event) {
        (self.0)(Record::now(&event));
    }
}

/// `null` is a possible answer, so it must not read as a missing one.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
