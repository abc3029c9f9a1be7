//! The checks of a request that need only the workflow, and the refusals that come of them.
//!
//! Guarantees that a request passes only for a repository and a kind of enclave that the workflow
//! lists, and that a refusal here says nothing of a repository's content. Relies on `disclosure` to
//! parse the request.

use std::fmt;

use serde_json::{Map, Value, json};

use super::pricing::check_class;
use crate::disclosure::json::excerpt;
use crate::disclosure::{Accounting, Kind, Named, Request};
use crate::values::RepoName;
use crate::workflow::{Entry, Workflow};

/// What a caller wants of one turn.
pub enum Asked {
    /// The request is an error if it was not even JSON.
    Call(Form, Result<Value, String>),
    Sweep(Box<Sweep>),
}

/// One request to several repositories.
pub struct Sweep {
    /// Its own repository is not used.
    pub request: Request,
    pub repos: Vec<RepoName>,
    /// How many enclaves run at a time.
    pub jobs: usize,
    /// Whether each round of metered enclaves lasts its whole timeout.
    pub paced: bool,
}

/// Who wrote the script or prompt.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The asker.
    Own(Kind),
    /// The owner, in the workflow's `questions`.
    Named,
}

/// Why a call was not launched. It costs no bits.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// What to change. It depends only on the workflow, the request and the ledger.
    Rule(String),
    /// The owner has yet to approve the request. This costs no invocation either.
    Unapproved(String),
    /// One repository of a sweep could not be prepared. The text is for the operator alone.
    Fault(String),
}

impl Form {
    /// The form that a request, valid or not, seems to have.
    pub fn of(request: &Value) -> Self {
        request.get("question").map_or(Self::Own(Kind::of(request)), |_| Self::Named)
    }

    /// The kind of enclave whose invocations the request counts against, valid or not.
    pub fn kind(self, workflow: &Workflow, request: &Value) -> Kind {
        if let Self::Own(kind) = self {
            return kind;
        }
        let question = request["question"].as_str().and_then(|name| workflow.questions.get(name));
        let kind = question.map(|question| question.kind);
        kind.or(workflow.entries.first().map(Entry::kind)).unwrap_or(Kind::Script)
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Rule(reason)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Rule(text) | Self::Unapproved(text) | Self::Fault(text)) = self;
        f.write_str(text)
    }
}

/// Reads a request, and gives a named question its text and schema. The error says what to change.
pub fn read_request(
    workflow: &Workflow,
    form: Form,
    request: &Value,
    accounting: Accounting,
) -> Result<Request, String> {
    if let Form::Own(kind) = form {
        return Request::parse(request, kind, accounting);
    }
    let mut members = request.as_object().cloned().ok_or("a request must be a JSON object")?;
    let name = members.shift_remove("question").unwrap_or_default();
    let name =
        name.as_str().ok_or_else(|| format!("\"question\" is missing; {}", listed(workflow)))?;
    let question = workflow.questions.get(name);
    let question = question
        .ok_or_else(|| format!("there is no question {}; {}", excerpt(name), listed(workflow)))?;
    let arguments = match members.shift_remove("arguments") {
        Some(Value::Object(given)) => question.check_arguments(&given)?,
        Some(_) => return Err("\"arguments\" must be an object".into()),
        None => question.check_arguments(&Map::new())?,
    };
    let owners =
        [("schema", question.schema.written()), (question.kind.task_key(), &json!(question.text))];
    for (key, value) in owners {
        if members.insert(key.into(), value.clone()).is_some() {
            return Err(format!("a named question has its own {key}; leave {key:?} out"));
        }
    }
    let request = Request::parse(&members.into(), question.kind, accounting)?;
    Ok(Request { question: Some(Named { name: name.into(), arguments }), ..request })
}

/// Refuses the asker's own words where only the owner's may run. `pinhole try` skips this.
pub fn check_author(workflow: &Workflow, request: &Request) -> Result<(), String> {
    let own = request.kind.task_key();
    let takes_own = match workflow.require(request.kind) {
        Ok(entry) => !entry.questions_only,
        // A service tells a caller only of its own grants, and not which entries there are.
        Err(_) => workflow.service.is_none(),
    };
    match &request.question {
        _ if takes_own => Ok(()),
        None => Err(format!("a {own} of your own is not allowed; {}", listed(workflow))),
        Some(Named { name, .. }) if workflow.questions[name].is_steered_by_asker() => Err(format!(
            "{name} is a prompt with a string argument, so it counts as a prompt of your own, \
             which is not allowed"
        )),
        Some(_) => Ok(()),
    }
}

fn listed(workflow: &Workflow) -> String {
    match workflow.questions.keys().map(String::as_str).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "there are no named questions".into(),
        names => format!("the named questions are {names}"),
    }
}

/// Checks a request against its entry's repositories and limits.
pub fn check_request<'a>(
    workflow: &'a Workflow,
    request: &Request,
) -> Result<(&'a Entry, RepoName), String> {
    let entry = workflow.require(request.kind).map_err(|error| error.to_string())?;
    let repo = request.repo.parse().ok().filter(|repo: &RepoName| entry.repos.contains_key(repo));
    let repo = repo.ok_or_else(|| {
        let some: Vec<_> = entry.repos.keys().take(3).map(RepoName::as_str).collect();
        let (asked, kind) = (excerpt(&request.repo), request.kind);
        match some.join(", ") {
            none if none.is_empty() => "there is no repository that you may ask about".into(),
            some => format!("{asked} is not a repository of the {kind} entry, such as {some}"),
        }
    })?;
    check_class(&repo, entry.repos[&repo].sensitivity, &request.schema)?;
    if request.task.len() > entry.max_task_bytes {
        let (key, bytes, most) =
            (request.kind.task_key(), request.task.len(), entry.max_task_bytes);
        return Err(format!("the {key} is {bytes} bytes; at most {most} are allowed"));
    }
    if request.terms.deadline.is_some_and(|deadline| deadline > entry.limits.timeout) {
        return Err(format!(
            "deadlineMs may be at most the timeout, {}",
            entry.limits.timeout.as_millis()
        ));
    }
    Ok((entry, repo))
}
