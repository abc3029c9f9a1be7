use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use super::output::{self, BOLD, DIM, say};
use crate::store::{Ledger, Line, Log};

#[derive(clap::Args)]
pub struct Args {
    /// Print a line of JSON for each event, with requests and manifests in full
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        let run = common.run_or_latest(&state)?;
        // The log is what an operator needs most when the ledger has been lost.
        let ledger = Ledger::open(&state).inspect_err(|fault| tracing::warn!("{fault:#}")).ok();
        let started = ledger.map(|ledger| ledger.view(&run).started()).transpose()?;
        if !self.json {
            let started = started.map(|at| format!(", started {at:.0}")).unwrap_or_default();
            say!("{BOLD}Run {run}{BOLD:#}{started}. This log is private.")?;
        }
        Log::open(&state)?.read(&run, |Line { call, record }| {
            let details = record.detail.as_object().into_iter().flatten();
            if self.json {
                let mut line =
                    json!({"at": record.at.to_string(), "call": call, "event": record.boundary});
                details.for_each(|(key, value)| line[key] = value.clone());
                return Ok(output::data(line)?);
            }
            let brief = details
                .filter(|(key, value)| *key == "result" || !(value.is_object() || value.is_null()));
            let brief: Vec<_> =
                brief.map(|(key, value)| format!("{key}={}", plain(value))).collect();
            let call = call.map(|call| format!("call {call}")).unwrap_or_default();
            Ok(say!(
                "{DIM}{:.3}{DIM:#}  {call:8} {:7} {}",
                record.at,
                record.boundary,
                brief.join(" ")
            )?)
        })?;
        Ok(true)
    }
}

/// Some values are an agent's own words. All but the simplest are quoted, so that none can pose as
/// another field or another line.
fn plain(value: &Value) -> String {
    match value.as_str() {
        Some(word) if word.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c)) => {
            word.into()
        }
        Some(text) => format!("{text:?}"),
        None => value.to_string(),
    }
}
