//! The description of one enclave. Anyone may write one; running it takes a permit.

use crate::disclosure::{Request, Sensitivity};
use crate::shim::{Launch, Task};
use crate::store::Snapshot;
use crate::values::RepoName;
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
            limits: entry.limits.clone(),
            sensitivity,
            cause_file: None,
            proxy_socket: None,
        };
        Self { repo, launch, agent: entry.agent.clone() }
    }
}
