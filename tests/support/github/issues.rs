//! Issues, pull requests and their comments: listing, reading and opening them.

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Repo, created, ok};

pub fn answer(repo: &mut Repo, route: &[&str], call: &Call) -> Option<Response> {
    let mut posted = call.json();
    let number = repo.number(route.get(1).unwrap_or(&""));
    Some(match (call.method, route) {
        ("GET", ["issues"]) => {
            let state = call.query.get("state").map_or("open", String::as_str);
            let issues = repo.issues(call).into_iter().rev();
            call.page(issues.filter(|issue| state == "all" || issue["state"] == state))
        }
        ("GET", ["issues", _]) => ok(repo.issues(call).remove(number? - 1)),
        ("GET", ["issues", _, "sub_issues"]) => {
            let parent = number?;
            call.page(repo.issues(call).into_iter().filter(|issue| issue["parent"] == parent))
        }
        ("GET", ["issues", _, "comments"]) => {
            let issue = number?;
            call.page(repo.comments(call).into_iter().filter(|item| item["issue"] == issue))
        }
        ("GET", ["pulls"]) => {
            let head = call.query.get("head")?.split_once(':')?.1;
            let pulls = repo.issues(call).into_iter().filter(|issue| issue["head"] == head);
            call.page(pulls.map(with_branches))
        }
        ("POST", ["issues", _, "comments"]) => {
            posted["issue"] = number?.into();
            repo.comments.push(posted);
            created(repo.comments(call).pop()?)
        }
        ("POST", ["issues" | "pulls"]) => {
            if route == ["pulls"] {
                repo.git(&["show-ref", "--heads", posted["head"].as_str()?])?;
                posted["pull_request"] = json!({});
            }
            repo.issues.push(posted);
            created(with_branches(repo.issues(call).pop()?))
        }
        _ => return None,
    })
}

/// A pull request is kept as it was posted, with only the names of its branches.
fn with_branches(mut item: Value) -> Value {
    for end in ["head", "base"] {
        if let Some(name) = item.get_mut(end).filter(|name| name.is_string()) {
            *name = json!({"ref": name});
        }
    }
    item
}

impl Repo {
    /// The number that a segment of a path spells, if there is such an issue or pull request.
    pub fn number(&self, segment: &str) -> Option<usize> {
        segment.parse().ok().filter(|number| (1..=self.issues.len()).contains(number))
    }

    pub fn issues(&self, call: &Call) -> Vec<Value> {
        let home = format!("{}/repos/{}", call.origin, call.name);
        let fill = |(issue, number): (&Value, u64)| {
            let own = json!({
                "number": number, "title": "Untitled", "state": "open", "labels": [],
                "repository_url": home,
                "id": 1000 + number, "node_id": format!("I_{}_{number}", call.name),
                "html_url": format!("{}/{}/issues/{number}", call.origin, call.name),
            });
            let mut issue = filled(own, issue);
            for label in issue["labels"].as_array_mut().unwrap() {
                *label = json!({"name": label});
            }
            let assignees = issue.get_mut("assignees").and_then(Value::as_array_mut);
            for user in assignees.into_iter().flatten().filter(|user| user.is_string()) {
                *user = json!({"login": user});
            }
            issue
        };
        self.issues.iter().zip(1..).map(fill).collect()
    }

    pub fn comments(&self, call: &Call) -> Vec<Value> {
        let fill = |(comment, id): (&Value, u64)| {
            let issue = format!("{}/issues/{}", call.name, comment["issue"]);
            let own = json!({
                "node_id": format!("IC_{}_{id}", call.name),
                "id": id, "body": "", "issue_url": format!("{}/repos/{issue}", call.origin),
                "html_url": format!("{}/{issue}#issuecomment-{id}", call.origin),
            });
            filled(own, comment)
        };
        self.comments.iter().zip(1..).map(fill).collect()
    }
}

/// What a test gave, over what an item of its kind has, over what all items have.
pub fn filled(own: Value, given: &Value) -> Value {
    let common = json!({
        "body": null, "user": {"login": "octocat"}, "author_association": "MEMBER",
        "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z",
    });
    [&common, &own, given].into_iter().flat_map(|part| part.as_object().unwrap().clone()).collect()
}
