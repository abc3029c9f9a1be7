//! Whose the token is, whom a mention may notify, and the state of earlier comments.

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Repo, World, ok};

/// The people of a repository, as GitHub lists them.
#[derive(Default)]
pub struct Collaborators(pub Vec<Value>);

/// The members of each `org/team`.
#[derive(Default)]
pub struct Teams(pub Vec<(&'static str, Vec<Value>)>);

/// Every token is that of the account which the mock makes the author of a post.
pub fn resolve(world: &mut World, document: &str, given: &Value, _: &Call) -> Option<Value> {
    if document == "query { viewer { login } }" {
        return Some(json!({"data": {"viewer": {"login": "octocat"}}}));
    }
    let ids = given["ids"].as_array().filter(|_| document.contains("IssueComment { isMinimized }"));
    let state = |id: &Value| {
        let hidden = &super::changes::node(world, id, "IC")?.0.changes().hidden;
        Some(json!({"isMinimized": hidden.iter().any(|(hidden, _)| id == hidden)}))
    };
    Some(json!({"data": {"nodes": Value::from_iter(ids?.iter().map(state))}}))
}

pub fn of_world(world: &mut World, path: &[&str], call: &Call) -> Option<Response> {
    let ("GET", ["orgs", org, "teams", team, "members"]) = (call.method, path) else { return None };
    let mut teams = world.extra.of::<Teams>().0.iter();
    let (_, members) = teams.find(|(name, _)| *name == format!("{org}/{team}"))?;
    Some(call.page(members.iter().cloned()))
}

pub fn of_repo(repo: &mut Repo, route: &[&str], call: &Call) -> Option<Response> {
    match (call.method, route) {
        ("GET", ["collaborators"]) => {
            Some(call.page(repo.extra.of::<Collaborators>().0.iter().cloned()))
        }
        ("PATCH", ["issues", "comments", id]) => {
            let index = id.parse::<usize>().ok()?.checked_sub(1)?;
            repo.comments.get_mut(index)?["body"] = call.json()["body"].take();
            Some(ok(repo.comments(call).remove(index)))
        }
        _ => None,
    }
}
