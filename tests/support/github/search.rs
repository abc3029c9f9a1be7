//! Searching issues. It covers as many repositories as any of GitHub's grammars would.

use axum::response::Response;
use serde_json::json;

use super::{Call, World, ok};

pub fn answer(world: &mut World, path: &[&str], call: &Call) -> Option<Response> {
    let ("GET", ["search", "issues"]) = (call.method, path) else { return None };
    let query = call.query.get("q")?.to_lowercase();
    let terms: Vec<_> = query.split(' ').collect();
    let is_scope =
        |term: &&str| ["repo:", "org:", "user:", "@"].iter().any(|s| term.starts_with(s));
    let is_unbounded = !terms.iter().any(is_scope) || terms.contains(&"or");
    let mut items = Vec::new();
    for (name, repo) in &world.repos {
        let owner = name.split('/').next()?;
        let scopes = ["org:", "user:", "@"].map(|prefix| format!("{prefix}{owner}"));
        let is_named =
            |term: &&str| *term == format!("repo:{name}") || scopes.contains(&term.to_string());
        if (is_unbounded || terms.iter().any(is_named)) && (call.is_signed_in() || !repo.private) {
            let (origin, query) = (call.origin.clone(), call.query.clone());
            items.extend(repo.issues(&Call { name: name.clone(), origin, query, ..*call }));
        }
    }
    items.retain(|item| {
        let text = format!("{} {}", item["title"], item["body"]).to_lowercase();
        let other_kind = if item.get("pull_request").is_some() { "is:issue" } else { "is:pr" };
        let mut words = terms.iter().filter(|term| !term.contains(':'));
        !terms.contains(&other_kind) && words.all(|word| text.contains(word.trim_matches('"')))
    });
    // Unlike an issue, a result has no member for a body that is missing.
    for item in items.iter_mut().filter(|item| item["body"].is_null()) {
        item.as_object_mut()?.shift_remove("body");
    }
    Some(ok(json!({"total_count": items.len(), "incomplete_results": false, "items": items})))
}
