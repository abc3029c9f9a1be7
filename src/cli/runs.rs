//! `pinhole runs`: the runs that were used last, with their callers and what they spent.

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use super::output::{self, Table, say};
use crate::store::{Ledger, RunSummary};

/// How many repositories are named in one row of the table.
const MOST_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Only the runs of this caller
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// How many runs to show
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        let runs = Ledger::open(&state)?.recent_runs(self.limit, self.caller.as_deref())?;
        if self.json {
            runs.iter().map(to_json).try_for_each(output::data)?;
        } else if runs.is_empty() {
            let whose = self.caller.map(|name| format!(" of {name}")).unwrap_or_default();
            say!("There is no run{whose} in {}.", state.path().display())?;
        } else {
            let headings = ["Run", "Caller", "Last used (UTC)", "Calls", "Bits spent"];
            Table::new(headings, runs.iter().map(row)).print()?;
        }
        Ok(true)
    }
}

fn to_json(run: &RunSummary) -> Value {
    let spent = run.spent.iter().map(|(repo, price)| (repo.as_str(), json!(price.bits())));
    json!({
        "run": run.id.to_string(),
        "caller": run.caller,
        "started": run.started.to_string(),
        "lastUsed": run.last_used.to_string(),
        "calls": run.calls,
        "bits": Value::from_iter(spent),
    })
}

fn row(run: &RunSummary) -> [String; 5] {
    let named = run.spent.iter().take(MOST_NAMED);
    let mut spent: Vec<_> =
        named.map(|(repo, price)| format!("{} of {repo}", price.bits())).collect();
    match run.spent.len() {
        0 => spent.push("none".into()),
        1..=MOST_NAMED => {}
        all => spent.push(format!("and some of {} more", all - MOST_NAMED)),
    }
    [
        run.id.to_string(),
        run.caller.clone().unwrap_or("-".into()),
        run.last_used.strftime("%F %R").to_string(),
        run.calls.to_string(),
        spent.join(", "),
    ]
}
