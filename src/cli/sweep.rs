use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use serde_json::json;

use super::metered::Metered;
use super::options::Common;
use super::output::{self, Table};
use super::request::RequestArgs;
use crate::broker::{Asked, Outcome, Sweep};
use crate::disclosure::{Kind, Reply};
use crate::progress;
use crate::stop::Stop;
use crate::values::RepoPattern;

#[derive(clap::Args)]
#[command(mut_arg("repo", |repo| repo.hide(true)))]
#[command(mut_arg("deadline_ms", |deadline| deadline.hide(true)))]
pub struct Args {
    #[command(flatten)]
    request: RequestArgs,
    /// Ask only these repositories: names or patterns, with commas between them
    #[arg(long, value_name = "OWNER/NAME", value_delimiter = ',')]
    repos: Vec<RepoPattern>,
    /// How many enclaves run at a time [default: the number of processors]
    #[arg(long, short, value_name = "N", env = "PINHOLE_JOBS")]
    jobs: Option<NonZeroUsize>,
    /// Give each round of metered enclaves its whole timeout, so that none can signal to a later one
    #[arg(long)]
    paced: bool,
    /// Print a line of JSON for each repository
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    metered: Metered,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let workflow = common.workflow()?;
        ensure!(self.request.repo.is_none(), "a sweep takes --repos, with names or patterns");
        let request =
            self.request.parse(Some(&workflow), Some("*"), self.metered.prices.accounting)?;
        let entry = workflow.require(request.kind)?;
        let repos = match &self.repos[..] {
            [] => entry.repos.keys().cloned().collect(),
            patterns => entry.select(patterns).map_err(anyhow::Error::msg)?,
        };
        let jobs = self.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
        let run = self.metered.begin(common, workflow, common.run_or_fresh()?)?;
        // Counting the enclaves as they end would show how long each took.
        let spinner = progress::spinner("Sweeping; all replies are released together");
        if request.kind == Kind::Script {
            // The first round of enclaves starts while the snapshots are staged.
            run.start_ahead(&repos, jobs.get(), request.question.is_none());
        }
        let sweep = Sweep { request, repos, jobs: jobs.get(), paced: self.paced };
        let outcomes = run.ask(Asked::Sweep(Box::new(sweep)), &Stop::new()?)?;
        drop(spinner);
        if self.json {
            outcomes.iter().map(line).try_for_each(output::data)?;
        } else {
            Table::new(["Repository", "Commit", "Reply"], outcomes.iter().map(row)).print()?;
        }
        Ok(outcomes.iter().all(|outcome| outcome.reply.is_ok()))
    }
}

fn line(Outcome { repo, commit, reply, refusal, .. }: &Outcome) -> serde_json::Value {
    let mut line = json!({"repo": repo, "commit": commit, "status": "error"});
    if let Reply::Ok(answer) = reply {
        (line["status"], line["result"]) = (json!("ok"), json!(answer));
    }
    if let Some(refusal) = refusal {
        line["refusal"] = json!(refusal.to_string());
    }
    line
}

fn row(Outcome { repo, commit, reply, refusal, .. }: &Outcome) -> [String; 3] {
    let reply = match (reply, refusal) {
        (Reply::Ok(answer), _) => answer.to_string(),
        (Reply::Error, None) => "error".into(),
        (Reply::Error, Some(refusal)) => {
            format!("refused: {}", refusal.to_string().replace('\n', " "))
        }
    };
    let commit = commit.as_deref().unwrap_or("-").chars().take(12).collect();
    [repo.as_ref().map(ToString::to_string).unwrap_or_default(), commit, reply]
}
