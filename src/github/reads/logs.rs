//! The tools that read a job or its log. A log is always given as text, since its address holds a
//! token.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Reading;
use super::arguments::Arguments;
use super::route::{fetch, present};
use crate::toolsets::{Origin, Route};

/// The limit on all logs in one result together.
const MAX_BYTES: usize = 256 << 10;
const MAX_JOBS: usize = 10;

pub async fn read(reading: &mut Reading<'_>, arguments: &Arguments) -> Result<Value> {
    // A log repeats whatever the job was given: a stranger's issue, say, or the code of a fork.
    reading.demand_level(reading.of_anyone(), "logs are")?;
    let lines = arguments.get("tail_lines")?.and_then(|lines| lines.as_u64()).unwrap_or(500);
    if arguments.get("failed_only")? != Some(true.into()) {
        let id = arguments.text("job_id")?;
        let id = id.context("give `job_id`, or `run_id` with `failed_only`")?;
        let job = reading.get(&format!("actions/jobs/{id}")).await?;
        check_run(reading, &job["run_id"].to_string()).await?;
        return log(reading, &job, lines, MAX_BYTES).await;
    }
    let run = arguments.require("run_id")?;
    check_run(reading, &run).await?;
    let failed = failed_jobs(reading, &run).await?;
    let (mut logs, shown) = (Vec::new(), &failed[..failed.len().min(MAX_JOBS)]);
    for job in shown {
        logs.push(log(reading, job, lines, MAX_BYTES / shown.len()).await?);
    }
    Ok(json!({"failed_jobs": failed.len(), "truncated": shown.len() < failed.len(), "logs": logs}))
}

/// The names of a job and its steps come from the branch that was run, and only the run says whose
/// that is.
pub async fn job(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &Arguments,
) -> Result<Value> {
    let fetched = fetch(reading, route, arguments).await?;
    check_run(reading, &fetched.body["run_id"].to_string()).await?;
    present(reading, route, fetched).await
}

async fn check_run(reading: &mut Reading<'_>, id: &str) -> Result<()> {
    let run = reading.get(&format!("actions/runs/{id}")).await?;
    reading.demand(&run, Origin::Run, "the run is").await.map(drop)
}

async fn failed_jobs(reading: &Reading<'_>, run: &str) -> Result<Vec<Value>> {
    let request = reading.request(&format!("actions/runs/{run}/jobs")).query("per_page", 100);
    let jobs = reading.all_pages(&request, "/jobs").await?;
    let has_failed =
        |job: &Value| job["conclusion"] == "failure" || job["conclusion"] == "timed_out";
    Ok(jobs.into_iter().filter(has_failed).collect())
}

async fn log(reading: &Reading<'_>, job: &Value, lines: u64, bytes: usize) -> Result<Value> {
    let request = reading.request(&format!("actions/jobs/{}/logs", job["id"]));
    let log = reading.reads.client.ending(&request, bytes).await?;
    let mut breaks = log.text.trim_end().rmatch_indices('\n');
    let start = breaks.nth(usize::try_from(lines)?.saturating_sub(1)).map_or(0, |(at, _)| at + 1);
    Ok(json!({
        "job_id": job["id"], "job_name": job["name"], "truncated": log.is_cut || start > 0,
        "logs_content": log.text[start..],
    }))
}
