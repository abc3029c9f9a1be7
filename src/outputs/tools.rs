//! The tools with which the primary agent proposes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, oneshot};

use super::patch::Workspace;
use super::proposal::{Kind, Proposal};
use super::rules::{MAX_BODY_CHARS, MAX_TITLE_CHARS, Rules};
use crate::event::{Event, Recorder};
use crate::gateway::toolbox::Toolbox;
use crate::store::{Proposals, State};
use crate::values::RunId;
use crate::workflow::{Output, Target, Workflow};

pub struct Tools {
    offered: Vec<Tool>,
    desk: Arc<Mutex<Desk>>,
}

/// Takes one proposal at a time.
struct Desk {
    rules: Rules,
    stored: Proposals,
    /// Present if pull requests are allowed.
    workspace: Option<Workspace>,
    recorder: Recorder,
}

#[derive(Deserialize)]
struct Arguments {
    body: String,
    title: Option<String>,
    item_number: Option<u64>,
}

/// Records the workflow, and the workspace's commit if pull requests are allowed. It must be
/// called before the agent starts. `None` if the workflow allows no write.
pub fn begin(
    state: &State,
    run: &RunId,
    workflow: &Workflow,
    workspace: &Path,
    workflow_path: &Path,
    secrets: Vec<String>,
    recorder: Recorder,
) -> Result<Option<Tools>> {
    let rules = Rules::here(workflow, secrets)?;
    let stored = Proposals::open(state, run)?;
    stored.begin(&workflow.text)?;
    let describe = |kind| Some(describe(kind, rules.output(kind).ok()?));
    let offered: Vec<Tool> = Kind::ALL.into_iter().filter_map(describe).collect();
    if offered.is_empty() {
        return Ok(None);
    }
    let record = |output| record(workspace, workflow_path, state, output);
    let workspace = rules.output(Kind::CreatePullRequest).ok().map(record).transpose().context(
        "`create-pull-request` needs the current directory to be the top of an ordinary git clone",
    )?;
    if rules.lacks_item() {
        tracing::warn!(
            "`add-comment` has no `target`, so `apply` will need an issue in GITHUB_EVENT_PATH"
        );
    }
    let desk = Arc::new(Mutex::new(Desk { rules, stored, workspace, recorder }));
    Ok(Some(Tools { offered, desk }))
}

fn record(path: &Path, workflow: &Path, state: &State, output: &Output) -> Result<Workspace> {
    let workspace = Workspace::record(path, workflow, &state.folder("checkouts")?)?;
    if !workspace.changes(output, &|_| 0).is_ok_and(|patch| patch.diff.is_empty()) {
        tracing::warn!(
            "the workspace already differs from its commit, and a pull request carries that too"
        );
    }
    Ok(workspace)
}

impl Toolbox for Tools {
    fn tools(&self) -> Vec<Tool> {
        self.offered.clone()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let answer = async move {
            let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
            let kind = kind.context("no such tool")?;
            let mut desk = Arc::clone(&self.desk).lock_owned().await;
            let (sender, receiver) = oneshot::channel();
            // Not a blocking task, for which the runtime would wait when the agent has gone.
            std::thread::Builder::new().spawn(move || {
                let answer = desk.take(kind, arguments);
                let refusal = answer.as_ref().err().map(|error| format!("{error:#}"));
                desk.recorder.record(Event::Proposal { tool: kind.name().into(), refusal });
                drop(desk);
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

impl Desk {
    fn take(&mut self, kind: Kind, arguments: JsonObject) -> Result<String> {
        self.rules.check_count(kind, self.stored.count(kind.name())?)?;
        let output = self.rules.output(kind)?;
        let Arguments { body, title, item_number } = serde_json::from_value(arguments.into())
            .map_err(|error| anyhow!("bad arguments: {:.200}", error.to_string()))?;
        let mut proposal = Proposal::new(kind, body.clone())?;
        match kind {
            Kind::AddComment => proposal.item_number = item_number,
            Kind::CreateIssue | Kind::CreatePullRequest => proposal.title = title,
        }
        self.rules.clean(&mut proposal)?;

        let mut answer = String::from("Proposed. It is posted after this run ends.");
        if proposal.body != body {
            answer += " Links, mentions or hidden text in the body were changed.";
        }
        if let Some(workspace) = self.workspace.as_ref().filter(|_| kind == Kind::CreatePullRequest)
        {
            let rules = &self.rules;
            proposal.patch =
                Some(workspace.changes(output, &|content| rules.count_secrets(content))?);
            answer += &format!(" Files changed: {}.", self.rules.check_patch(&proposal)?.len());
        }
        let left = self.stored.add(kind.name(), output.max, &proposal)?;
        let left = left.context("another agent of this run has reached the workflow's `max`")?;
        Ok(format!("{answer} Calls of this tool left: {left}."))
    }
}

fn describe(kind: Kind, output: &Output) -> Tool {
    let body = json!({"type": "string", "maxLength": MAX_BODY_CHARS, "description": "Markdown"});
    let (second, schema, required) = match kind {
        Kind::AddComment => ("item_number", json!({"type": "integer", "minimum": 1}), vec!["body"]),
        _ => (
            "title",
            json!({"type": "string", "maxLength": MAX_TITLE_CHARS}),
            vec!["title", "body"],
        ),
    };
    let what = match (kind, output.target) {
        (Kind::AddComment, Target::Triggering) => {
            "a comment on the issue or pull request that started this run".into()
        }
        (Kind::AddComment, Target::Number(number)) => format!("a comment on #{number}"),
        (Kind::AddComment, Target::Any) => {
            "a comment on the issue or pull request `item_number`".into()
        }
        (Kind::CreateIssue, _) => "a new issue".into(),
        (Kind::CreatePullRequest, _) => "a draft pull request with the workspace's files as they \
            are now, committed or not. Changes to .github/ or the workflow are refused"
            .into(),
    };
    let description = format!(
        "Proposes {what}. It is posted to GitHub after this run ends, and cannot be taken back. \
         Calls allowed: {}.",
        output.max
    );
    let schema = json!({"type": "object", "properties": {"body": body, second: schema}, "required": required});
    Tool::new(kind.name(), description, rmcp::model::object(schema))
}
