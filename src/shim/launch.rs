//! A launch: the JSON document that tells `pinhole shim run` what to run. The broker writes it.
//!
//! Parsing guarantees a known version, no unknown member, no sealed repository, and no free-form
//! string in the schema unless the repository is trusted. It relies on the caller to name the true
//! sensitivity.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::bundle::{Bundle, Workload};
use crate::disclosure::{Kind, Schema, Sensitivity, json};
use crate::values::{Engine, Limits, Profile, Runtime};

const VERSION: u64 = 1;

#[derive(Clone)]
pub struct Launch {
    pub snapshot: PathBuf,
    pub schema: Schema,
    pub task: Task,
    /// Of a named question.
    pub arguments: Option<Value>,
    pub limits: Limits,
    pub runtime: Runtime,
    pub sensitivity: Sensitivity,
    pub cause_file: Option<PathBuf>,
    /// For a rehearsal: the shim's standard error ends with a [`super::Transcript`], as JSON.
    pub transcribe: bool,
    /// For an agent.
    pub proxy_socket: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Task {
    Script(String),
    Agent { prompt: String, engine: Engine, model: String, profile: Profile },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Wire {
    version: u64,
    kind: Kind,
    snapshot: PathBuf,
    schema: Value,
    #[serde(default)]
    limits: Map<String, Value>,
    #[serde(default)]
    runtime: Runtime,
    #[serde(default)]
    sensitivity: Sensitivity,
    cause_file: Option<PathBuf>,
    script: Option<String>,
    prompt: Option<String>,
    engine: Option<Engine>,
    model: Option<String>,
    profile: Option<Profile>,
    proxy_socket: Option<PathBuf>,
    arguments: Option<Value>,
    #[serde(default)]
    transcribe: bool,
}

impl Launch {
    pub fn parse(text: &str) -> Result<Self> {
        let value = json::parse(text.as_bytes())?;
        let version = value.get("version").and_then(Value::as_u64);
        ensure!(version == Some(VERSION), "\"version\" must be {VERSION}");
        let wire: Wire = serde_json::from_value(value)?;

        let schema = Schema::parse(wire.schema)?;
        ensure!(wire.sensitivity != Sensitivity::Sealed, "a sealed repository admits no call");
        let fits = wire.sensitivity.allows_strings() || !schema.has_strings();
        ensure!(fits, "a string in the schema needs \"sensitivity\":\"trusted\"");
        let mut limits = if wire.kind == Kind::Agent { Limits::AGENT } else { Limits::SCRIPT };
        limits.set_all(&wire.limits)?;
        let task = match (wire.kind, wire.script, wire.prompt, wire.model, &wire.proxy_socket) {
            (Kind::Script, Some(script), None, None, None)
                if wire.engine.is_none() && wire.profile.is_none() =>
            {
                Task::Script(script)
            }
            (Kind::Agent, None, Some(prompt), Some(model), Some(_)) => {
                let engine = wire.engine.unwrap_or_default();
                let profile = wire.profile.unwrap_or_else(|| Profile::default_for(engine, &model));
                engine.check(profile).map_err(|message| anyhow!(message))?;
                Task::Agent { prompt, engine, model, profile }
            }
            (Kind::Script, ..) => {
                bail!("a script needs \"script\", and none of an agent's members")
            }
            (Kind::Agent, ..) => {
                bail!("an agent needs \"prompt\", \"model\" and \"proxySocket\", and no \"script\"")
            }
        };
        let Wire { snapshot, sensitivity, cause_file, proxy_socket, arguments, transcribe, .. } =
            wire;
        ensure!(arguments.iter().all(Value::is_object), "\"arguments\" must be an object");
        let may_be_shown = !transcribe || sensitivity.allows_strings();
        ensure!(may_be_shown, "\"transcribe\" needs \"sensitivity\":\"trusted\"");
        Ok(Self {
            snapshot,
            schema,
            task,
            arguments,
            limits,
            runtime: wire.runtime,
            sensitivity,
            cause_file,
            transcribe,
            proxy_socket,
        })
    }

    pub fn to_json(&self) -> Result<String> {
        let mut wire = Wire {
            version: VERSION,
            kind: Kind::Script,
            snapshot: self.snapshot.clone(),
            schema: self.schema.written().clone(),
            limits: serde_json::from_value(json!(self.limits))?,
            runtime: self.runtime,
            sensitivity: self.sensitivity,
            cause_file: self.cause_file.clone(),
            proxy_socket: self.proxy_socket.clone(),
            arguments: self.arguments.clone(),
            transcribe: self.transcribe,
            script: None,
            prompt: None,
            engine: None,
            model: None,
            profile: None,
        };
        match self.task.clone() {
            Task::Script(script) => wire.script = Some(script),
            Task::Agent { prompt, engine, model, profile } => {
                (wire.kind, wire.prompt) = (Kind::Agent, Some(prompt));
                (wire.engine, wire.model, wire.profile) =
                    (Some(engine), Some(model), Some(profile));
            }
        }
        serde_json::to_string(&wire).context("the state directory's path must be UTF-8")
    }

    /// Whether an enclave that was started ahead for this launch can run `other`. Each field is
    /// named, so that a new one has to be considered here.
    pub fn is_built_like(&self, other: &Self) -> bool {
        let Self {
            snapshot: _,
            schema: _,
            arguments: _,
            cause_file: _,
            proxy_socket: _,
            task,
            limits,
            runtime,
            sensitivity,
            transcribe,
        } = self;
        matches!((task, &other.task), (Task::Script(_), Task::Script(_)))
            && (limits, *runtime, *transcribe) == (&other.limits, other.runtime, other.transcribe)
            && sensitivity.is_metered() == other.sensitivity.is_metered()
    }

    /// The container that this launch runs.
    pub fn bundle(&self) -> Result<Bundle> {
        let workload = match &self.task {
            Task::Script(script) => Workload::Script(script.clone()),
            Task::Agent { prompt, engine, model, profile } => {
                let task = json!({
                    "prompt": prompt, "schema": self.schema.written(), "engine": engine, "model": model,
                    "profile": profile, "maxOutputBytes": self.limits.output_bytes,
                });
                Workload::Agent(task.to_string())
            }
        };
        let arguments = self.arguments.as_ref().map(Value::to_string);
        Bundle { arguments, ..Bundle::enclave(workload, &self.limits)? }
            .under(self.runtime, &self.limits)
    }
}

impl Task {
    pub fn engine(&self) -> Option<Engine> {
        match self {
            Self::Script(_) => None,
            Self::Agent { engine, .. } => Some(*engine),
        }
    }
}
