//! For each caller of a service: what it may ask of which repository, and the most that it can learn.

use std::io;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::output::{BOLD, Table, say};
use crate::values::RepoName;
use crate::workflow::{Caller, Credential, Repo, Service, Workflow};

const MONTH_DAYS: u64 = 30;
const MONTH: Duration = Duration::from_secs(MONTH_DAYS * 24 * 3600);
/// How many repositories with the same grant are named in one row of the table.
const MOST_NAMED: usize = 3;

#[derive(Serialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
struct Grant {
    ask: Vec<String>,
    /// Those of `ask` that wait for the owner.
    approve: Vec<String>,
    /// `None` if the repository is unmetered.
    bits_per_month: Option<u64>,
}

pub fn to_json(workflow: &Workflow, service: &Service) -> Value {
    let caller = |caller: &Caller| {
        let repos =
            grants(workflow, caller).into_iter().map(|(repo, it)| (repo.to_string(), json!(it)));
        json!({"name": caller.name, "cap": caller.cap, "repos": Value::from_iter(repos)})
    };
    let callers: Vec<_> = service.callers.iter().map(|it| caller(it)).collect();
    json!({"jobs": service.jobs, "refreshSeconds": service.refresh.as_secs(), "callers": callers})
}

pub fn print(workflow: &Workflow, service: &Service) -> io::Result<()> {
    for caller in &service.callers {
        let proof = match &caller.credential {
            Credential::Token(_) => "a token".into(),
            Credential::Oidc { issuer, .. } => format!("identity tokens of {issuer}"),
        };
        say!("\n{BOLD}Caller {}{BOLD:#}, known by {proof}", caller.name)?;
        let mut alike = IndexMap::<_, Vec<_>>::new();
        for (repo, grant) in grants(workflow, caller) {
            alike.entry(grant).or_default().push(repo);
        }
        if alike.is_empty() {
            say!("It may ask nothing. Give it `repos` and `ask`.")?;
        } else {
            let most = format!("Most bits of each in {MONTH_DAYS} days");
            Table::new(["Repositories", &most, "May ask"], alike.iter().map(row)).print()?;
        }
        let repos = workflow.repos();
        for pattern in caller.repos.iter().filter(|it| !repos.keys().any(|repo| it.matches(repo))) {
            tracing::warn!("{} is granted {pattern}, which is not under `enclaves`", caller.name);
        }
    }
    Ok(())
}

fn row((grant, repos): (&Grant, &Vec<RepoName>)) -> [String; 3] {
    let mut names: Vec<_> = repos.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    names.extend(
        (repos.len() > MOST_NAMED).then(|| format!("and {} more", repos.len() - MOST_NAMED)),
    );
    let ask = |name: &String| match grant.approve.contains(name) {
        true => format!("{name} (if approved)"),
        false => name.clone(),
    };
    let bits = grant.bits_per_month.map_or("unmetered".into(), |bits| bits.to_string());
    [names.join(", "), bits, grant.ask.iter().map(ask).collect::<Vec<_>>().join(", ")]
}

/// Read from the same view of the workflow that the service gives the caller.
fn grants(workflow: &Workflow, caller: &Caller) -> Vec<(RepoName, Grant)> {
    let view = workflow.granted_to(caller);
    let grant = |(name, repo): (&RepoName, &Repo)| {
        let mut ask = Vec::new();
        for entry in view.entries.iter().filter(|entry| entry.repos.contains_key(name)) {
            ask.extend((!entry.questions_only).then(|| entry.kind().to_string()));
            let questions = view.askable_questions().filter(|(_, it)| it.kind == entry.kind());
            ask.extend(questions.map(|(name, _)| name.clone()));
        }
        let approve = ask.iter().filter(|it| caller.needs_approval(&view, it)).cloned().collect();
        let grant = Grant { ask, approve, bits_per_month: most_in_a_month(caller, repo) };
        (!grant.ask.is_empty() && !repo.is_sealed()).then(|| (name.clone(), grant))
    };
    view.repos().into_iter().filter_map(grant).collect()
}

fn most_in_a_month(caller: &Caller, repo: &Repo) -> Option<u64> {
    let budget = u64::from(repo.budget()?);
    // A token has one run a day, and a month that starts at noon touches one day more.
    let in_runs =
        matches!(caller.credential, Credential::Token(_)).then_some(budget * (MONTH_DAYS + 1));
    repo.cap.iter().chain(&caller.cap).map(|cap| cap.most_within(MONTH)).chain(in_runs).min()
}
