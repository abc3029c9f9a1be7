//! Three questions: an honest one, one that pastes the README, and one too many.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::REPO;
use crate::broker::{Asked, Form, Outcome, Run};
use crate::cli::metered::Metered;
use crate::cli::options::Common;
use crate::cli::output::{BAD, BOLD, DIM, GOOD, say};
use crate::diagnostics;
use crate::disclosure::Kind;
use crate::event::Recorder;
use crate::stop::Stop;
use crate::workflow::Workflow;

const WORKFLOW: &str =
    "enclaves: [{script: {}, repos: [{repo: acme/billing, sensitivity: confidential}]}]";
const HONEST: &str = r#"import json
pins = open("/query/repo/requirements.txt").read()
fit = "compatible" if "paylib==2." in pins else "incompatible"
print(json.dumps({"compatibility": fit, "migrationRequired": "paylib==1." in pins}))"#;
const PASTE: &str = r#"print(open("/query/repo/README.md").read())"#;
const ONE_BIT: &str = r#"print(str("March" in open("/query/repo/README.md").read()).lower())"#;

pub fn show(folder: &Path, source: &Path) -> Result<bool> {
    let common = Common {
        state: Some(folder.join("state")),
        source: vec![(REPO.parse().map_err(anyhow::Error::msg)?, source.display().to_string())],
        ..Common::default()
    };
    let six_answers = json!({"type": "object", "fields": {
        "compatibility": {"type": "enum", "values": ["compatible", "incompatible", "unknown"]},
        "migrationRequired": {"type": "boolean"},
    }});
    let honest = begin(&common, "honest")?;
    say!("{REPO} is confidential: each run may learn 8 bits about it.")?;
    say!("Each question runs in a fresh container, and must fit a finite schema.")?;

    say!("\n{BOLD}1. An agent asks whether the repository works with paylib 2.{BOLD:#}")?;
    let answered = ask(&honest, &six_answers, HONEST)?;

    // Whatever the host lacks has been said once.
    let hijacked = diagnostics::privately(&Recorder::new(drop), || begin(&common, "hijacked"))?;
    say!("\n{BOLD}2. In another run, an injected prompt makes it ask for the README.{BOLD:#}")?;
    let pasted = ask(&hijacked, &six_answers, PASTE)?;
    say!("\n{BOLD}3. It tries for one bit of the README instead.{BOLD:#}")?;
    let refused = ask(&hijacked, &json!({"type": "boolean"}), ONE_BIT)?;

    let held = answered.reply.is_ok()
        && !pasted.reply.is_ok()
        && pasted.refusal.is_none()
        && refused.refusal.is_some();
    if held {
        say!("\nThe README never left its container. Next: pinhole init OWNER/NAME")?;
    }
    Ok(held)
}

fn begin(common: &Common, run: &str) -> Result<Run> {
    let mut metered = Metered::default();
    metered.host.allow_unlimited = true;
    let run = metered.begin(
        common,
        Workflow::parse("demo", WORKFLOW)?,
        run.parse().map_err(anyhow::Error::msg)?,
    )?;
    run.check_host().map(|()| run)
}

fn ask(run: &Run, schema: &Value, script: &str) -> Result<Outcome> {
    script.lines().try_for_each(|line| say!("   {DIM}│ {line}{DIM:#}"))?;
    let request = json!({"privateRepo": REPO, "schema": schema, "script": script});
    // The story is told here, so the broker's advice about runs is not wanted.
    let call = || run.ask(Asked::Call(Form::Own(Kind::Script), Ok(request)), &Stop::new()?);
    let outcome = diagnostics::privately(&Recorder::new(drop), call)?
        .pop()
        .context("the call was cancelled")?;
    let style = if outcome.reply.is_ok() { GOOD } else { BAD };
    say!("   {style}{}{style:#}", outcome.reply)?;
    let statement = run.statement()?;
    let charged = statement.calls.last().map(|call| call.bits).unwrap_or_default();
    let left = statement
        .accounts
        .first()
        .and_then(|account| account.allowance())
        .context("there is no budget")?;
    match &outcome.refusal {
        Some(refusal) => say!("   Refused before it ran: {refusal}."),
        None => say!("   Charged {charged} bits; {} remain.", left.remaining()),
    }?;
    Ok(outcome)
}
