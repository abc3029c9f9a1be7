//! Small parts of reading a kind's settings and its tool's arguments.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::outputs::proposal::read_arguments;
use crate::outputs::reading::{Reading, text, texts};
use crate::outputs::rules::Rules;
use crate::outputs::target::{Sort, Target};
use crate::workflow::yaml;

/// Arguments of gh-aw's tools that describe a write, and do not change it.
const REMARKS: [&str; 4] = ["secrecy", "integrity", "rationale", "confidence"];

/// The members of an object that ask for something.
pub fn without_remarks(object: Value) -> Result<Map<String, Value>> {
    let mut members: Map<String, Value> = read_arguments(object)?;
    members.retain(|name, value| !value.is_null() && !REMARKS.contains(&name.as_str()));
    ensure!(
        members.remove("suggest").is_none_or(|suggest| suggest == false),
        "a change cannot be left as a suggestion here; propose it outright, or not at all"
    );
    Ok(members)
}

/// As [`Target::read`], and with [`OLD_PREFIX`](super::OLD_PREFIX). Where both prefixes are given, both hold.
pub fn read_target(reading: &Reading, sort: Sort) -> yaml::Result<Target> {
    let mut target = Target::read(reading.own, sort)?;
    if let Some(node) = reading.own.get("title-prefix") {
        let (old, new) = (text(node)?, target.required_title_prefix.get_or_insert_default());
        if old.starts_with(&*new) {
            *new = old;
        } else if !new.starts_with(&old) {
            return Err(node.error("no title starts with both this and `required-title-prefix`"));
        }
    }
    Ok(target)
}

/// The JSON Schema of an item's number, or of a temporary ID in its place.
pub fn number_schema() -> Value {
    json!({"type": ["integer", "string"], "minimum": 1})
}

/// The JSON Schema of a tool's arguments.
pub fn schema(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// The one of `allowed` that the agent gave as `argument`, in any letter case.
pub fn choose<'a>(argument: &str, given: &str, allowed: &[&'a str]) -> Result<&'a str> {
    let found = allowed.iter().copied().find(|choice| choice.eq_ignore_ascii_case(given));
    found.ok_or_else(|| anyhow::anyhow!("`{argument}` must be one of: {}", allowed.join(", ")))
}

/// Reads a key that keeps some of `all`, by a list or by naming one. An absent key keeps them all.
pub fn read_choices(
    reading: &Reading,
    key: &str,
    all: &[&'static str],
) -> yaml::Result<Vec<&'static str>> {
    let Some(node) = reading.own.get(key) else { return Ok(all.to_vec()) };
    let names = texts(node)?;
    if names.is_empty() {
        return Err(node.error(format!("expected at least one of: {}", all.join(", "))));
    }
    names.iter().map(|name| choose(key, name, all).map_err(|why| node.error(why))).collect()
}

/// Cleans a body that must say something.
pub fn clean(body: &mut String, rules: &Rules) -> Result<()> {
    *body = rules.body(body)?;
    ensure!(!body.trim().is_empty(), "nothing is left of `body` once it is cleaned");
    Ok(())
}
