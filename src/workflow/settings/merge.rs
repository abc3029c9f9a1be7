//! Merges the settings of imported files into the workflow's, by gh-aw's rules.
//!
//! Unless a rule here says otherwise, maps are merged, lists are joined, and of two other values the
//! earlier one holds. Where that would let a looser value hide a restriction, the restriction holds.

use std::collections::HashSet;

use serde_json::json;

use crate::workflow::scalars::{json, means_off, names_in};
use crate::workflow::yaml::{Node, Result};

/// These say something about the imported file itself.
const NOT_MERGED: [&str; 9] = [
    "name",
    "description",
    "on",
    "imports",
    "import-schema",
    "inputs",
    "permissions",
    "env",
    "source",
];
/// The maps under `safe-outputs` that several files may add to.
const SHARED_BY_FILES: [&str; 6] = ["messages", "env", "jobs", "scripts", "actions", "github-app"];
/// The lists in which each item takes something away, so that no file's items may be lost.
const BLOCKING: [&str; 4] = ["blocked", "blocked-users", "refusal-labels", "excluded-env"];
/// The values of a key, from the loosest to the strictest.
const STRICTNESS: [(&str, &[&str]); 3] = [
    ("staged", &["false", "true"]),
    ("lockdown", &["false", "true"]),
    ("min-integrity", &["none", "unapproved", "approved", "merged"]),
];

/// `roots` starts with the workflow's own.
pub fn merge(roots: &[Node], has_defaults: bool) -> Result<Node> {
    let (own, imported) = (&roots[0], &roots[1..]);
    let mut all = own.clone();
    if has_defaults && own.at_path("network").is_none() {
        all.set("network", own.with_value(&"defaults".into()));
    }
    for (index, root) in imported.iter().enumerate() {
        check_permissions(own, root)?;
        for (key, new) in root.map()?.entries().filter(|(key, _)| !NOT_MERGED.contains(&&**key)) {
            let Some(old) = all.get_mut(&key) else {
                all.set(&key, new.clone());
                continue;
            };
            let members = new.map().ok().filter(|_| old.map().is_ok());
            match (key.as_str(), members) {
                ("mcp-servers", Some(servers)) => {
                    let first = servers.entries().filter(|(it, _)| {
                        !imported[..index].iter().any(|earlier| has(earlier, &key, it))
                    });
                    first.for_each(|(name, server)| old.set(&name, server.clone()));
                }
                ("safe-outputs", Some(outputs)) => {
                    for (name, output) in outputs.entries() {
                        let is_own = has(own, &key, &name);
                        add_output(old, &name, output, is_own)?;
                    }
                }
                _ => join(&key, old, new),
            }
        }
    }
    Ok(all)
}

fn has(root: &Node, key: &str, member: &str) -> bool {
    root.at_path(key).and_then(|node| node.map().ok()?.get(member)).is_some()
}

/// The long form of a key, if it is written in its short one.
fn as_map(key: &str, node: &Node) -> Option<Node> {
    let is_name = node.text().is_ok();
    let (member, value) = match key {
        "network" if is_name => ("allowed", node.with_items(vec![node.clone()])),
        "engine" if is_name || node.unevaluated().is_some() => ("id", node.clone()),
        "sandbox" if is_name && !node.is_false() => ("type", node.clone()),
        "agent" if is_name && !node.is_false() => ("id", node.clone()),
        "github" if node.scalar().is_some() && !means_off(node) => {
            return Some(node.with_value(&json!({})));
        }
        _ => return None,
    };
    let mut map = node.with_value(&json!({}));
    map.set(member, value);
    Some(map)
}

/// The workflow's own definition of an output replaces an imported one whole.
fn add_output(outputs: &mut Node, name: &str, new: &Node, is_own: bool) -> Result<()> {
    match outputs.get_mut(name) {
        None => outputs.set(name, new.clone()),
        Some(old) if name == "staged" || SHARED_BY_FILES.contains(&name) => join(name, old, new),
        Some(old) if is_own || json(old).is_ok_and(|old| json(new).is_ok_and(|new| old == new)) => {
        }
        Some(_) => {
            let message =
                "another import sets this too; set it in the workflow, which overrides both";
            return Err(new.error(format!("safe-outputs.{}: {message}", name.escape_debug())));
        }
    }
    Ok(())
}

fn join(key: &str, old: &mut Node, new: &Node) {
    as_map(key, old).into_iter().for_each(|long| *old = long);
    let long = as_map(key, new);
    let new = long.as_ref().unwrap_or(new);
    let is_blocking = BLOCKING.contains(&key);
    let is_on = old.boolean().is_ok_and(|is_on| is_on);
    let takes_more = is_on || old.scalar().is_none_or(|value| value.is_null());
    let scale = STRICTNESS.iter().find(|(name, _)| *name == key).map(|(_, scale)| *scale);
    let is_map = new.scalar().is_none() && new.map().is_ok();
    if old.unevaluated().is_some() {
        // It closes what it governs, whatever is added.
    } else if new.unevaluated().is_some() && (is_blocking || scale.is_some() || takes_more) {
        *old = new.clone();
    } else if let Some(scale) = scale {
        // A value that is not on the scale is kept, for its reader to refuse.
        let rank =
            |node: &Node| scale.iter().position(|it| node.word().is_ok_and(|word| word == *it));
        if rank(old).is_some_and(|old| rank(new).is_none_or(|new| new > old)) {
            *old = new.clone();
        }
    } else if is_blocking || (old.list().is_ok() && new.list().is_ok()) {
        let (mut items, added) = (listed(old), listed(new));
        let mut seen: HashSet<_> = items.iter().filter_map(Node::scalar).cloned().collect();
        let is_new = |item: &Node| item.scalar().is_none_or(|value| seen.insert(value.clone()));
        items.extend(added.into_iter().filter(is_new));
        *old = old.with_items(items);
    } else if is_map && (old.map().is_ok() || is_on) {
        // Where both files name their tools, gh-aw widens that list and no other.
        let has_tools = |node: &Node| key == "github" && node.at_path("allowed").is_some();
        let is_shallow = has_tools(old) && has_tools(new);
        for (name, new) in new.map().into_iter().flat_map(|map| map.entries()) {
            let would_widen =
                name != "allowed" && !BLOCKING.contains(&&*name) && new.list().is_ok();
            match old.get_mut(&name) {
                Some(_) if is_shallow && would_widen => {}
                Some(old) => join(&name, old, new),
                None => old.set(&name, new.clone()),
            }
        }
    }
}

/// A list may also be written as one text. One that is malformed is kept, for its reader to refuse.
fn listed(node: &Node) -> Vec<Node> {
    match node.text().ok().map(names_in) {
        Some(Ok(names)) => node.with_value(&names.into()).items().to_vec(),
        _ => node.items().to_vec(),
    }
}

/// An import's `permissions` grant nothing. They say what the workflow has to grant.
fn check_permissions(own: &Node, imported: &Node) -> Result<()> {
    let level = |node: &Node| {
        ["read", "write"].iter().position(|it| node.text().is_ok_and(|text| text.starts_with(it)))
    };
    let Some(Ok(needed)) = imported.at_path("permissions").map(Node::map) else { return Ok(()) };
    for (scope, node) in needed.members() {
        let granted = [&format!("permissions.{scope}"), "permissions.all", "permissions"];
        if granted.iter().find_map(|path| own.at_path(path)).and_then(level) < level(node) {
            let (scope, level) = (scope.escape_debug(), node.text()?);
            return Err(
                node.error(format!("add `{scope}: {level}` to the workflow's `permissions`"))
            );
        }
    }
    Ok(())
}
