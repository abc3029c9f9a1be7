//! Finds the function that answers a request. In each list, the first to answer wins.

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Repo, World, failure, history, issues, ok};

/// Gets the path's segments after `/repos/OWNER/NAME`, if the caller may see that repository.
type OfRepo = fn(&mut Repo, &[&str], &Call) -> Option<Response>;
/// Gets all of the path's segments.
type OfWorld = fn(&mut World, &[&str], &Call) -> Option<Response>;
/// Gets a GraphQL document and its variables, and gives the whole body: `data`, `errors` or both.
type Resolver = fn(&mut World, &str, &Value, &Call) -> Option<Value>;

const OF_WORLD: &[OfWorld] =
    &[super::prepared::answer, super::search::answer, super::viewer::of_world, graphql];

const OF_REPO: &[OfRepo] = &[
    super::viewer::of_repo,
    super::changes::answer,
    super::reviewing::answer,
    super::pushing::answer,
    issues::answer,
    history::answer,
];

const RESOLVERS: &[Resolver] = &[
    super::viewer::resolve,
    super::changes::resolve,
    super::discussions::resolve,
    super::pushing::resolve,
];

pub fn answer(world: &mut World, path: &[&str], call: &Call) -> Option<Response> {
    if call.method != "GET" && !call.is_signed_in() {
        return Some(failure(401));
    }
    OF_WORLD.iter().find_map(|answer| answer(world, path, call)).or_else(|| {
        let repo = world.visible(&call.name, call)?;
        let route = path.strip_prefix(&["repos"]).unwrap_or(path).get(2..)?;
        OF_REPO.iter().find_map(|answer| answer(repo, route, call))
    })
}

/// As on GitHub, a document that cannot be resolved still has the status 200.
fn graphql(world: &mut World, path: &[&str], call: &Call) -> Option<Response> {
    if (call.method, path) != ("POST", &["graphql"]) {
        return None;
    }
    let body = call.json();
    let (document, variables) = (body["query"].as_str()?, &body["variables"]);
    let resolved = RESOLVERS.iter().find_map(|resolve| resolve(world, document, variables, call));
    let unknown = json!({"type": "NOT_FOUND", "message": "Could not resolve to a node"});
    Some(ok(resolved.unwrap_or_else(|| json!({"data": null, "errors": [unknown]}))))
}
