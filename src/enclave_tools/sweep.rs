//! The arguments and the result of `enclave_sweep`.
//!
//! Guarantees that an asker can sweep only with one of the owner's scripts, and that a row holds
//! only a repository's name and its reply. Relies on the broker to charge each repository.

use serde_json::{Value, json};

use crate::broker::{Form, Outcome, Run, Sweep};
use crate::disclosure::Kind;
use crate::values::RepoPattern;

const MAX_PATTERNS: usize = 1024;
/// Each enclave that runs at the same time needs its own copy of the root file system.
const MAX_JOBS: usize = 16;

/// The error says what to change.
pub fn read(run: &Run, arguments: &Value) -> Result<Sweep, String> {
    let mut request = arguments.as_object().cloned().unwrap_or_default();
    let patterns = patterns(request.shift_remove("repos").unwrap_or_default())?;
    if request.insert("privateRepo".into(), json!("*")).is_some() {
        return Err("a sweep takes \"repos\", and no \"privateRepo\"".into());
    }
    let request = run.read(Form::Named, &request.into())?;
    if request.kind != Kind::Script {
        return Err("a sweep takes only a question that is a script; use enclave_ask".into());
    }
    if request.terms.deadline.is_some() {
        return Err("a sweep takes no deadlineMs".into());
    }
    let entry = run.workflow.require(Kind::Script).map_err(|error| error.to_string())?;
    let repos = entry.select(&patterns)?;
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = run.jobs_needed(Kind::Script, &repos, processors.min(MAX_JOBS));
    let jobs = jobs.filter(|&jobs| jobs <= MAX_JOBS).ok_or_else(|| {
        format!("{} repositories could take longer than a turn may; sweep fewer", repos.len())
    })?;
    Ok(Sweep { request, repos, jobs, paced: false })
}

fn patterns(listed: Value) -> Result<Vec<RepoPattern>, String> {
    let listed = serde_json::from_value::<Vec<String>>(listed).ok();
    let listed = listed.filter(|listed| (1..=MAX_PATTERNS).contains(&listed.len())).ok_or(
        format!("\"repos\" must list 1 to {MAX_PATTERNS} names, or patterns such as acme/svc-*"),
    )?;
    listed.iter().map(|pattern| pattern.parse()).collect()
}

pub fn rows(outcomes: &[Outcome]) -> Value {
    let row = |outcome: &Outcome| {
        let mut row = json!({"repo": outcome.repo});
        for (key, value) in outcome.reply.to_json().as_object().into_iter().flatten() {
            row[key] = value.clone();
        }
        row
    };
    json!({"rows": outcomes.iter().map(row).collect::<Vec<_>>()})
}
