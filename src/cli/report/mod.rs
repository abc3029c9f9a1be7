//! `pinhole report`.

mod chart;
mod page;
mod usage;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::options::Common;
use super::output::{self, BOLD, Table, say};
use crate::store::{Account, Ledger, Statement};
use crate::values::Cap;

const BAR_WIDTH: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// How to print it
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// For html: the --cap that the server was given, to show beside the workflow's own
    #[arg(long, value_name = "BITS/WINDOW", env = "PINHOLE_CAP")]
    cap: Option<Cap>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a terminal
    Table,
    /// For an Actions job summary
    Markdown,
    /// A line of JSON for each call
    Jsonl,
    /// For the owner alone, and not to be published: all runs and callers against each cap
    Html,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        let mut ledger = Ledger::open(&state)?;
        let mut statement = || ledger.statement(&common.run_or_latest(&state)?);
        match self.format {
            Format::Table => {
                let statement = statement()?;
                say!("{BOLD}Run {}{BOLD:#}\n", statement.run)?;
                balances(&statement, "").print()?;
                say!()?;
                calls(&statement, "").print()?;
            }
            Format::Markdown => {
                let statement = statement()?;
                say!("## Pinhole run `{}`\n", statement.run)?;
                balances(&statement, "`").print_markdown()?;
                say!()?;
                calls(&statement, "`").print_markdown()?;
            }
            Format::Jsonl => {
                for call in statement()?.calls {
                    output::data(json!({
                        "kind": if call.ok { "invocation" } else { "failure" },
                        "repo": call.repo,
                        "sensitivity": call.sensitivity,
                        "bits": call.bits,
                        "bucketMs": call.mark_ms,
                    }))?;
                }
            }
            Format::Html => {
                ensure!(common.run.is_none(), "--format html covers all runs; leave out --run");
                let (workflow, now) = (common.preview_workflow()?, Timestamp::now());
                let repos = usage::read(&ledger, &workflow, self.cap.as_ref(), now)?;
                output::data(page::render(&repos, now).into_string())?;
            }
        }
        Ok(true)
    }
}

/// `quote` goes around names, in which Markdown would read underscores as emphasis.
pub fn balances(statement: &Statement, quote: &str) -> Table<4> {
    let row = |account: &Account| {
        let (spent, bar) =
            account.allowance().map_or(("unmetered".into(), String::new()), |budget| {
                let share = budget.spent.bits().as_f64() / f64::from(budget.bits.max(1));
                let filled = ((share * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH);
                let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled);
                (format!("{} of {} bits", budget.spent.bits(), budget.bits), bar)
            });
        [format!("{quote}{}{quote}", account.repo), account.sensitivity.to_string(), spent, bar]
    };
    Table::new(["Repository", "Sensitivity", "Spent", "Budget"], statement.accounts.iter().map(row))
}

fn calls(statement: &Statement, quote: &str) -> Table<6> {
    let rows = statement.calls.iter().zip(1..).map(|(call, number): (_, u64)| {
        [
            number.to_string(),
            call.enclave.clone(),
            call.repo.as_ref().map_or("-".into(), |repo| format!("{quote}{repo}{quote}")),
            call.bits.to_string(),
            if call.ok { "ok" } else { "error" }.into(),
            call.mark_ms
                .map_or("not released".into(), |ms| format!("{} s", f64::from(ms) / 1000.0)),
        ]
    });
    Table::new(["#", "Enclave", "Repository", "Bits", "Reply", "Mark"], rows)
}
