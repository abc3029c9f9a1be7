//! The description of one enclave. Anyone may write one; running it takes a permit.

use std::path::PathBuf;

use anyhow::Result;

use crate::disclosure::{Request, Schema, Sensitivity};
use crate::shim::{Launch, Task};
use crate::store::Snapshot;
use crate::values::{Limits, RepoName, Runtime};
use crate::workflow::{Agent, Entry};

#[derive(Clone)]
pub struct Job {
    pub repo: RepoName,
    pub launch: Launch,
    /// What an agent's proxy enforces.
    pub agent: Option<Agent>,
}

impl Job {
    pub fn new(
        entry: &Entry,
        repo: RepoName,
        sensitivity: Sensitivity,
        request: &Request,
        snapshot: &Snapshot,
    ) -> Self {
        let text = request.task.clone();
        let task = match entry.agent.clone() {
            None => Task::Script(text),
            Some(Agent { engine, model, profile, .. }) => {
                Task::Agent { prompt: text, engine, model, profile }
            }
        };
        let launch = Launch {
            snapshot: snapshot.tree.clone(),
            schema: request.schema.clone(),
            task,
            arguments: request.question.as_ref().map(|question| question.arguments.clone()),
            limits: entry.limits.clone(),
            runtime: entry.runtime,
            sensitivity,
            cause_file: None,
            transcribe: false,
            proxy_socket: None,
        };
        Self { repo, launch, agent: entry.agent.clone() }
    }

    /// What to build a waiting enclave from, before there is a snapshot or a script.
    pub(super) fn blank(
        limits: &Limits,
        runtime: Runtime,
        sensitivity: Sensitivity,
    ) -> Result<Launch> {
        let schema = Schema::parse(serde_json::json!({"const": null}))?;
        let job = Self::without_repository(PathBuf::new(), "", schema, limits.clone());
        Ok(Launch { runtime, sensitivity, ..job.launch })
    }

    /// An unmetered script that sees `folder`, which must hold nothing of any repository.
    pub(super) fn without_repository(
        folder: PathBuf,
        script: &str,
        schema: Schema,
        limits: Limits,
    ) -> Self {
        let launch = Launch {
            snapshot: folder,
            schema,
            task: Task::Script(script.to_owned()),
            arguments: None,
            limits,
            // The slot puts its own in place of this.
            runtime: Runtime::Native,
            sensitivity: Sensitivity::Trusted,
            cause_file: None,
            transcribe: false,
            proxy_socket: None,
        };
        Self { repo: "no/repository".parse().expect("this is a valid name"), launch, agent: None }
    }
}
