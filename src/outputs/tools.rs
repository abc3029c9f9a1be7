//! The tools with which the primary agent proposes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, oneshot};

use super::allowed::{Allowed, Open};
use super::kinds::{self, Proposed, Start};
use super::proposal::{Proposal, Stamp, read_arguments};
use super::rules::{self, Rules};
use super::tally::Tally;
use crate::event::{Event, Recorder};
use crate::gateway::toolbox::Toolbox;
use crate::store::{Proposals, State, TempFolder};
use crate::values::RunId;
use crate::workflow::{Settings, Unserved};

const WITHDRAW: &str = "withdraw_proposal";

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
    settings: &Settings,
    workspace: &Path,
    workflow_file: &Path,
    secrets: Vec<String>,
    recorder: Recorder,
) -> Result<Option<Tools>> {
    let mut allowed = Allowed::read(settings, &mut Unserved::default())?;
    let rules = Rules::new(settings, &allowed, secrets, rules::event(settings, &allowed)?)?;
    let stored = Proposals::open(state, run)?;
    stored.begin(&settings.text, &settings.record)?;
    if let Err(fault) = TempFolder::remove_abandoned(state) {
        tracing::warn!("{fault:#}");
    }
    if allowed.open.is_empty() {
        return Ok(None);
    }
    let workflow_files = &[&[workflow_file.to_owned()], &settings.imported[..]].concat();
    let start = Start { state, workspace, workflow_files };
    allowed.open.iter_mut().try_for_each(|open| open.output.begin(&start, &rules))?;
    let offered = allowed.open.iter().map(describe).chain([describe_withdrawal()]).collect();
    let inbox = Arc::new(Mutex::new(Inbox { allowed, rules, stored, recorder }));
    Ok(Some(Tools { offered, inbox }))
}

impl Toolbox for Tools {
    fn tools(&self) -> Vec<Tool> {
        self.offered.clone()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let answer = async move {
            let mut tools = kinds::ALL.iter().map(|kind| kind.tool).chain([WITHDRAW]);
            let tool = tools.find(|tool| *tool == name).context("no such tool")?;
            let mut inbox = Arc::clone(&self.inbox).lock_owned().await;
            let (sender, receiver) = oneshot::channel();
            // A thread of its own, since the runtime would wait for a blocking task to end even
            // after the agent has gone.
            std::thread::Builder::new().spawn(move || {
                let answer = match tool {
                    WITHDRAW => inbox.withdraw(arguments),
                    _ => inbox.take(tool, arguments),
                };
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
    fn take(&mut self, tool: &str, mut arguments: JsonObject) -> Result<String> {
        let open = self.allowed.get(tool)?;
        let replaces: Option<u32> = read_arguments(arguments.remove("replaces").into())?;
        let is_reached = || {
            format!("{}; to correct a proposal, give its number as `replaces`", open.is_reached())
        };
        ensure!(replaces.is_some() || self.stored.count(tool)? < open.max, is_reached());
        let own = self.rules.own_repo.as_ref();
        let repo: Option<String> = read_arguments(arguments.remove("repo").into())?;
        let repo = repo.filter(|repo| !repo.is_empty());
        let repo = repo.map(|repo| open.repos.parse(&repo, own)).transpose()?;
        let rules = self.rules.of_proposal(open.repos.choose(repo.as_ref(), own)?, &open.footer);
        let Proposed { content, was_cleaned, note } =
            open.output.propose(arguments.into(), &rules)?;
        let proposal = Proposal { stamp: Stamp::new()?, kind: tool.to_owned(), repo, content };
        let mut tally = Tally::default();
        if tally.add(open, &proposal, &self.rules)? {
            for earlier in self.stored.of_kind::<Proposal>(tool, replaces)? {
                tally.add(open, &earlier, &self.rules)?;
            }
        }
        let mut answer = match replaces {
            Some(number) => {
                self.stored.replace(number, tool, &proposal)?;
                format!(
                    "Proposed. It is posted after this run ends, in place of the earlier proposal {number}."
                )
            }
            None => {
                let number =
                    self.stored.add(tool, open.max, &proposal)?.with_context(is_reached)?;
                let done = if open.output.is_report() {
                    "Recorded."
                } else {
                    "Proposed. It is posted after this run ends."
                };
                format!("{done} This is proposal {number}.")
            }
        };
        if was_cleaned {
            answer += " Links, mentions or hidden text in the body were changed.";
        }
        answer.extend(note.map(|note| format!(" {note}")));
        let left = open.max.saturating_sub(self.stored.count(tool)?);
        Ok(format!("{answer} Calls of this tool left: {left}."))
    }

    fn withdraw(&mut self, arguments: JsonObject) -> Result<String> {
        #[derive(Deserialize)]
        struct Arguments {
            number: u32,
        }
        let Arguments { number } = read_arguments(arguments.into())?;
        self.stored.withdraw(number)?;
        Ok(format!("Withdrawn. Proposal {number} is not posted, and no longer counts."))
    }
}

fn describe(open: &Open) -> Tool {
    let (what, mut schema) = open.output.describe();
    let description = if open.output.is_report() {
        format!("Reports {what}. The workflow's owner reads this after the run.")
    } else {
        format!(
            "Proposes {what}. It is posted to GitHub after this run ends; until then you can \
             replace or withdraw it. Proposals allowed: {}.",
            open.max
        )
    };
    let purpose = "The number of an earlier proposal of this tool, which this one replaces";
    schema["properties"]["replaces"] =
        json!({"type": "integer", "minimum": 1, "description": purpose});
    if let Some(choices) = open.repos.choices() {
        let purpose = format!("Another repository to write to, as owner/name: {choices}");
        schema["properties"]["repo"] = json!({"type": "string", "description": purpose});
    }
    Tool::new(open.kind.tool, description, rmcp::model::object(schema))
}

fn describe_withdrawal() -> Tool {
    let properties = json!({"number": {"type": "integer", "minimum": 1}});
    let schema = json!({"type": "object", "properties": properties, "required": ["number"]});
    let description = "Withdraws the proposal with this number, so that it is not posted to GitHub \
                       and another can be made.";
    Tool::new(WITHDRAW, description, rmcp::model::object(schema))
}
