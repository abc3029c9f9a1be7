//! One call to a tool, and its result.
//!
//! Guarantees that a result holds only replies, and reasons that depend on nothing but the
//! workflow, the request and the ledger. Of a fault, the asker reads only `unavailable`. Relies on
//! the broker to return a reply no sooner than its release.

use anyhow::Result;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::{Value, json};

use super::{MAX_WAITING, ToolName, sweep};
use crate::broker::{Asked, Form, Outcome, Refusal, Run};
use crate::disclosure::{Kind, Reply};
use crate::launch::Rehearsed;
use crate::stop::Stop;

const UNAVAILABLE: &str = "unavailable";

pub struct ToolCall {
    pub tool: ToolName,
    /// An object.
    pub arguments: Value,
}

/// Writes the results of one call.
#[derive(Clone, Copy)]
pub struct Responder {
    /// Whether a refusal comes with its reason.
    pub explains: bool,
}

impl ToolCall {
    /// `name` is one that [`super::Offer::accepts`].
    pub fn new(name: &str, arguments: JsonObject) -> Self {
        Self { tool: ToolName::find(name).unwrap_or(ToolName::Ask), arguments: arguments.into() }
    }

    /// Whether the call may run an enclave, and so must wait for the run's turn.
    pub fn takes_turn(&self) -> bool {
        match self.tool {
            ToolName::Repos => false,
            ToolName::Quote => Run::quote_takes_turn(&self.arguments),
            _ => true,
        }
    }

    /// The result, if the call takes no turn or has a kept reply. It takes only a moment.
    pub fn without_turn(&self, run: &Run) -> Result<Option<CallToolResult>> {
        if !self.takes_turn() {
            return Ok(Some(self.in_turn(run, &Stop::new()?)?.0));
        }
        if self.tool.is_free() {
            return Ok(None);
        }
        let asked = self.asked(run);
        let is_sweep = matches!(asked, Asked::Sweep(_));
        Ok(run.recall(&asked)?.map(|kept| self.responder(run).outcomes(&kept, is_sweep)))
    }

    /// Waits for the run's turn. Beside the result, returns what became of each repository asked.
    pub fn in_turn(&self, run: &Run, cancel: &Stop) -> Result<(CallToolResult, Vec<Outcome>)> {
        let free = match self.tool {
            ToolName::Quote => json!(run.quote(self.arguments.clone(), cancel)?),
            ToolName::Repos => repos(run, &self.arguments)?,
            ToolName::Rehearse => rehearsal(run.rehearse(self.arguments.clone(), cancel)?),
            ToolName::Run(_) | ToolName::Ask | ToolName::Sweep => {
                let asked = self.asked(run);
                let is_sweep = matches!(asked, Asked::Sweep(_));
                let outcomes = run.ask(asked, cancel)?;
                return Ok((self.responder(run).outcomes(&outcomes, is_sweep), outcomes));
            }
        };
        Ok((structured(free), Vec::new()))
    }

    pub fn responder(&self, run: &Run) -> Responder {
        let workflow = &run.workflow;
        let explains = match workflow.require(self.form().kind(workflow, &self.arguments)) {
            Ok(entry) => entry.explain,
            Err(_) => workflow.entries.iter().all(|entry| entry.explain),
        };
        Responder { explains }
    }

    fn form(&self) -> Form {
        match self.tool {
            ToolName::Run(kind) => Form::Own(kind),
            ToolName::Ask => Form::Named,
            _ => Form::Own(Kind::Script),
        }
    }

    /// A sweep that cannot be read is refused as a single call is.
    fn asked(&self, run: &Run) -> Asked {
        match self.tool {
            ToolName::Sweep => match sweep::read(run, &self.arguments) {
                Ok(sweep) => Asked::Sweep(Box::new(sweep)),
                Err(reason) => Asked::Call(self.form(), Err(reason)),
            },
            _ => Asked::Call(self.form(), Ok(self.arguments.clone())),
        }
    }
}

impl Responder {
    /// For a call that was turned away before it reached the broker.
    pub fn refusal(self, reason: &str) -> CallToolResult {
        let mut result = structured(Reply::Error.to_json());
        result.content.extend(self.explains.then(|| ContentBlock::text(reason)));
        result
    }

    pub fn queue_is_full(self) -> CallToolResult {
        self.refusal(&format!("{MAX_WAITING} calls are waiting already; ask again after a reply"))
    }

    /// Tells the operator what went wrong, and the asker nothing of it.
    pub fn fault(self, fault: &anyhow::Error) -> CallToolResult {
        tracing::warn!("{fault:#}");
        self.unavailable()
    }

    pub fn unavailable(self) -> CallToolResult {
        self.refusal(UNAVAILABLE)
    }

    fn outcomes(self, outcomes: &[Outcome], is_sweep: bool) -> CallToolResult {
        let mut result = structured(match outcomes {
            _ if is_sweep => sweep::rows(outcomes),
            [outcome] => outcome.reply.to_json(),
            _ => Reply::Error.to_json(),
        });
        let reasons: Vec<_> = outcomes
            .iter()
            .filter_map(|it| Some((it, self.reason(it.refusal.as_ref()?)?)))
            .collect();
        let text = match &reasons[..] {
            [] => return result,
            [(_, first), rest @ ..]
                if reasons.len() == outcomes.len() && rest.iter().all(|(_, it)| it == first) =>
            {
                (*first).to_owned()
            }
            _ => {
                let line = |(outcome, reason): &(&Outcome, &str)| {
                    format!("{}: {reason}", outcome.repo.as_ref().map_or("", |repo| repo.as_str()))
                };
                reasons.iter().map(line).collect::<Vec<_>>().join("\n")
            }
        };
        result.content.push(ContentBlock::text(text));
        result
    }

    fn reason(self, refusal: &Refusal) -> Option<&str> {
        match refusal {
            // Without its ID, the asker could not say which request the owner should look at.
            Refusal::Unapproved(reason) => Some(reason),
            Refusal::Rule(reason) => self.explains.then_some(reason),
            Refusal::Fault(_) => self.explains.then_some(UNAVAILABLE),
        }
    }
}

fn structured(value: Value) -> CallToolResult {
    let mut result = CallToolResult::structured(value);
    result.is_error = None;
    result
}

fn repos(run: &Run, arguments: &Value) -> Result<Value> {
    let wanted = arguments["match"].as_str().unwrap_or_default().to_ascii_lowercase();
    let mut rows = Vec::new();
    for (name, repo) in run.workflow.repos() {
        if name.as_str().contains(&wanted) {
            let (sensitivity, bits_left) = run.sensitivity_and_bits_left(name)?;
            rows.push(json!({"repo": name, "sensitivity": sensitivity, "about": repo.about, "bitsLeft": bits_left}));
        }
    }
    Ok(json!({"repos": rows}))
}

fn rehearsal(rehearsed: Result<Rehearsed, String>) -> Value {
    let (verdict, transcript) = match rehearsed {
        Ok(Rehearsed { verdict, transcript }) => (verdict.map_err(String::from), transcript),
        Err(reason) => (Err(reason), Default::default()),
    };
    let mut result = match verdict {
        Ok(answer) => Reply::Ok(answer).to_json(),
        Err(cause) => json!({"status": "error", "cause": cause}),
    };
    result["stdout"] = transcript.stdout.into();
    result["stderr"] = transcript.stderr.into();
    result
}
