//! The tools with which the primary agent proposes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use tokio::sync::{Mutex, oneshot};

use super::allowed::{Allowed, Open};
use super::kinds::{self, Proposed, Start};
use super::proposal::{Proposal, Stamp};
use super::rules::Rules;
use crate::event::{Event, Recorder};
use crate::gateway::toolbox::Toolbox;
use crate::store::{Proposals, State, TempFolder};
use crate::values::RunId;
use crate::workflow::Workflow;

pub struct Tools {
    offered: Vec<Tool>,
    inbox: Arc<Mutex<Inbox>>,
}

/// Checks and stores one proposal at a time.
struct Inbox {
    allowed: Allowed,
    rules: Rules,
    stored: Proposals,
    recorder: Recorder,
}

/// Records the workflow, and lets each kind of output look at the workspace. It must be called
/// before the agent starts. `None` if the workflow allows no write.
pub fn begin(
    state: &State,
    run: &RunId,
    workflow: &Workflow,
    workspace: &Path,
    workflow_file: &Path,
    secrets: Vec<String>,
    recorder: Recorder,
) -> Result<Option<Tools>> {
    let mut allowed = Allowed::read(workflow)?;
    let rules = Rules::new(workflow, &allowed, secrets)?;
    let stored = Proposals::open(state, run)?;
    stored.begin(&workflow.text)?;
    if let Err(fault) = TempFolder::remove_abandoned(state) {
        tracing::warn!("{fault:#}");
    }
    if allowed.open.is_empty() {
        return Ok(None);
    }
    let start = Start { state, workspace, workflow_file };
    allowed.open.iter_mut().try_for_each(|open| open.output.begin(&start, &rules))?;
    let offered = allowed.open.iter().map(describe).collect();
    let inbox = Arc::new(Mutex::new(Inbox { allowed, rules, stored, recorder }));
    Ok(Some(Tools { offered, inbox }))
}

impl Toolbox for Tools {
    fn tools(&self) -> Vec<Tool> {
        self.offered.clone()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let answer = async move {
            let tool =
                kinds::ALL.iter().find(|kind| kind.tool == name).context("no such tool")?.tool;
            let mut inbox = Arc::clone(&self.inbox).lock_owned().await;
            let (sender, receiver) = oneshot::channel();
            // A thread of its own, since the runtime would wait for a blocking task to end even
            // after the agent has gone.
            std::thread::Builder::new().spawn(move || {
                let answer = inbox.take(tool, arguments);
                let refusal = answer.as_ref().err().map(|error| format!("{error:#}"));
                inbox.recorder.record(Event::Proposal { tool: tool.into(), refusal });
                drop(inbox);
                sender.send(answer)
            })?;
            receiver.await?
        };
        Box::pin(async move {
            match answer.await {
                Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
                Err(error) => {
                    CallToolResult::error(vec![ContentBlock::text(format!("Refused: {error:#}."))])
                }
            }
        })
    }
}

impl Inbox {
    /// Returns what the agent is told.
    fn take(&mut self, tool: &str, arguments: JsonObject) -> Result<String> {
        let open = self.allowed.get(tool)?;
        open.check_count(self.stored.count(tool)?)?;
        let Proposed { content, was_cleaned, note } =
            open.output.propose(arguments.into(), &self.rules)?;
        let proposal = Proposal { stamp: Stamp::new()?, kind: tool.to_owned(), content };
        let left = self.stored.add(tool, open.max, &proposal)?;
        let left = left.context("another agent of this run has reached the workflow's `max`")?;

        let mut answer = String::from("Proposed. It is posted after this run ends.");
        if was_cleaned {
            answer += " Links, mentions or hidden text in the body were changed.";
        }
        answer.extend(note.map(|note| format!(" {note}")));
        Ok(format!("{answer} Calls of this tool left: {left}."))
    }
}

fn describe(open: &Open) -> Tool {
    let (what, schema) = open.output.describe();
    let description = format!(
        "Proposes {what}. It is posted to GitHub after this run ends, and cannot be taken back. \
         Calls allowed: {}.",
        open.max
    );
    Tool::new(open.kind.tool, description, rmcp::model::object(schema))
}
