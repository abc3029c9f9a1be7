//! The checks of a request that need only the workflow, and the refusals that come of them.

use std::fmt;
use std::time::Duration;

use super::pricing::check_class;
use crate::disclosure::Request;
use crate::disclosure::json::excerpt;
use crate::values::RepoName;
use crate::workflow::{Entry, Workflow};

/// Why a call was not launched. It costs no bits.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// What to change. It depends only on the workflow, the request and the ledger.
    Rule(String),
    /// One repository of a sweep could not be prepared. The text is for the operator alone.
    Fault(String),
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Rule(reason)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Rule(text) | Self::Fault(text)) = self;
        f.write_str(text)
    }
}

/// Checks a request against the workflow alone.
pub fn check_request<'a>(
    workflow: &'a Workflow,
    request: &Request,
) -> Result<(&'a Entry, RepoName), String> {
    let entry = workflow.require(request.kind).map_err(|error| error.to_string())?;
    let repo = request.repo.parse().ok().filter(|repo: &RepoName| entry.repos.contains_key(repo));
    let repo = repo.ok_or_else(|| {
        let some: Vec<_> = entry.repos.keys().take(3).map(RepoName::as_str).collect();
        let (asked, kind) = (excerpt(&request.repo), request.kind);
        format!("{asked} is not a repository of the {kind} entry, such as {}", some.join(", "))
    })?;
    check_class(&repo, entry.repos[&repo].sensitivity, &request.schema)?;
    if request.task.len() > entry.max_task_bytes {
        let (key, bytes, most) =
            (request.kind.task_key(), request.task.len(), entry.max_task_bytes);
        return Err(format!("the {key} is {bytes} bytes; at most {most} are allowed"));
    }
    check_deadline(entry, request.terms.deadline)?;
    Ok((entry, repo))
}

pub fn check_deadline(entry: &Entry, deadline: Option<Duration>) -> Result<(), String> {
    if deadline.is_some_and(|deadline| deadline > entry.limits.timeout) {
        return Err(format!(
            "deadlineMs may be at most the timeout, {}",
            entry.limits.timeout.as_millis()
        ));
    }
    Ok(())
}
