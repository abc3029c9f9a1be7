//! What a release stored still opens whole, and what it offered still works.
//!
//! Each test observes the program, and hands what it saw to [`pinned`], which compares it with
//! what the released program showed in the same test. The folder named after the release holds
//! those records and the state that `make-state` had it write. They never change: if a test here
//! fails, change the program. To record a new test, run the released program in it:
//!
//!     RECORD=1 PINHOLE_BIN=FOLDER cargo test --test released NAME

#[path = "../support/mod.rs"]
mod support;

mod command_line;
mod containerd;
mod json;
mod mcp;
mod stored;
mod variables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use support::{World, finish, start};

const RELEASE: &str = "0.1.0";
const REPO: &str = "acme/private";
const BOOLEAN: &str = r#"{"type":"boolean"}"#;

fn suite() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

fn fixture(name: &str) -> PathBuf {
    suite().join(RELEASE).join(name)
}

/// A world with the release's workflow, whose repositories all have the commit of the stored runs.
fn world() -> World {
    let mut world = World::empty();
    let source = world.path("source");
    finish(start(Command::new(suite().join("make-source")).arg(&source), "")).succeeds();
    for repo in [REPO, "acme/open"] {
        world.source(repo, source.to_str().unwrap());
    }
    world.workflow(&fs::read_to_string(fixture("workflow.yml")).unwrap());
    world
}

/// Asserts that `seen` has all that the release showed. An object may have gained members.
#[track_caller]
fn pinned(name: &str, seen: Value) {
    let path = fixture(&format!("seen/{name}.json"));
    if std::env::var_os("RECORD").is_some() {
        assert!(std::env::var_os("PINHOLE_BIN").is_some(), "only the release is recorded");
        fs::create_dir_all(fixture("seen")).unwrap();
        // One line for each member, so that the file is short and still readable.
        let members = seen.as_object().expect("a record is an object").iter();
        let lines = Vec::from_iter(members.map(|(key, value)| format!("{}: {value}", json!(key))));
        fs::write(&path, format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    }
    let released = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let broken = differences(name, &released, &seen);
    assert!(broken.is_empty(), "unlike in {RELEASE}:\n{}", broken.join("\n"));
}

fn differences(path: &str, then: &Value, now: &Value) -> Vec<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then
            .iter()
            .flat_map(|(key, then)| match now.get(key) {
                Some(now) => differences(&format!("{path}/{key}"), then, now),
                None => vec![format!("{path}/{key} is gone")],
            })
            .collect(),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => (0..then.len())
            .flat_map(|i| differences(&format!("{path}/{i}"), &then[i], &now[i]))
            .collect(),
        _ if then == now => Vec::new(),
        _ => vec![format!("{path} was {then}, and is {now}")],
    }
}

/// Keeps only the names and JSON types, for values that depend on the host or the time.
fn types(value: &Value) -> Value {
    match value {
        Value::Object(members) => members.iter().map(|(key, value)| (key, types(value))).collect(),
        Value::Array(items) => items.iter().map(types).collect(),
        Value::String(_) => json!("string"),
        Value::Number(_) => json!("number"),
        Value::Bool(_) => json!("boolean"),
        Value::Null => Value::Null,
    }
}

/// Names as the members of an object, so that [`pinned`] allows more of them, in any order.
fn set<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    names.into_iter().map(|name| (name, true)).collect()
}

#[test]
fn only_additions_pass_the_comparison() {
    let then = json!({"a": [{"b": 1}], "c": null});
    let broken = |now| differences("", &then, &now);
    assert!(broken(json!({"c": null, "a": [{"b": 1, "new": 2}], "new": 3})).is_empty());
    assert_eq!(broken(json!({"a": [{"b": 1}]})), ["/c is gone"]);
    assert_eq!(broken(json!({"a": [{"b": "1"}], "c": null})), [r#"/a/0/b was 1, and is "1""#]);
    assert_eq!(broken(json!({"a": [{"b": 1}, {"b": 1}], "c": null})).len(), 1);
}
