//! What a push to a pull request asks about: its branch and its commits. Also auto-merge.

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Repo, World, changes, ok};

#[derive(Default)]
pub struct Pushing {
    pub protected: Vec<&'static str>,
    /// The pull requests whose branches are in another repository, by number, with its name. A
    /// fork that has been deleted has none.
    pub forks: Vec<(usize, Option<&'static str>)>,
}

/// A pull request is an item whose `head` and `base` are the names of branches.
pub fn answer(repo: &mut Repo, route: &[&str], call: &Call) -> Option<Response> {
    if let ("GET", ["branches", name @ ..]) = (call.method, route) {
        let name = name.join("/");
        let sha = repo.git(&["show-ref", "--verify", "--hash", &format!("refs/heads/{name}")])?;
        let protected = repo.extra.of::<Pushing>().protected.contains(&&*name);
        let branch = json!({"name": name, "protected": protected, "commit": {"sha": sha.trim()}});
        return Some(ok(branch));
    }
    let ("GET", ["pulls", number, route @ ..]) = (call.method, route) else { return None };
    let number = repo.number(number)?;
    let pull = repo.issues[number - 1].clone();
    let (head, base) = (pull["head"].as_str()?, pull["base"].as_str()?);
    let log = repo.git(&["log", "-z", "--reverse", "--format=%B", &format!("{base}..{head}")]);
    let log = log.unwrap_or_default();
    let commits = log.split_terminator('\0').map(|it| json!({"commit": {"message": it.trim()}}));
    match route {
        [] => {
            let fork = repo.extra.of::<Pushing>().forks.iter().find(|(of, _)| *of == number);
            let home = fork.map_or(Some(&*call.name), |(_, name)| *name);
            let home =
                home.map(|it| json!({"full_name": it, "private": false, "default_branch": "main"}));
            Some(ok(json!({
                "html_url": format!("{}/{}/pull/{number}", call.origin, call.name),
                "state": pull["state"].as_str().unwrap_or("open"),
                "commits": commits.count(),
                "head": {"ref": head, "repo": home},
            })))
        }
        ["commits"] => Some(call.page(commits)),
        _ => None,
    }
}

/// As on GitHub, a draft cannot be set to merge by itself.
pub fn resolve(world: &mut World, document: &str, given: &Value, _: &Call) -> Option<Value> {
    document.contains("enablePullRequestAutoMerge").then_some(())?;
    let (repo, number) = changes::node(world, &given["id"], "I")?;
    if repo.issues[number - 1]["draft"] == true {
        return Some(json!({"data": null, "errors": [{"message": "Pull request is a draft"}]}));
    }
    let name = given["method"].as_str()?.to_lowercase();
    repo.happen(number, &format!("auto_{name}_enabled"), json!({}));
    Some(json!({"data": {"enablePullRequestAutoMerge": {"clientMutationId": null}}}))
}
