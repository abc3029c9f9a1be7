//! The inputs of an imported file: its `import-schema`, and `${{ github.aw.import-inputs.NAME }}`.
//!
//! An input is the author's own text, so an expression in it is evaluated afterwards like any other.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::workflow::MAX_WORKFLOW_BYTES;
use crate::workflow::expression::{Piece, pieces, to_text};
use crate::workflow::scalars::json;
use crate::workflow::yaml::Node;

/// The second is the older spelling.
const PREFIXES: [&str; 2] = ["github.aw.import-inputs.", "github.aw.inputs."];

/// Checks `given` against the file's schema, and puts the inputs in its settings and Markdown.
pub fn fill(root: &Node, body: &str, given: &Value) -> Result<(Node, String)> {
    let schema = root.at_path("import-schema").or(root.at_path("inputs")).map(json).transpose()?;
    let inputs = schema.map_or_else(|| Ok(given.clone()), |schema| complete(&schema, given))?;
    // Without a limit, files that each repeat an input and pass it on would fill the memory.
    let added = Cell::new(0);
    let fits = || added.get() <= MAX_WORKFLOW_BYTES;
    let input = |source: &str| {
        let path = PREFIXES.iter().find_map(|prefix| source.strip_prefix(prefix));
        let value =
            path.filter(|_| fits())?.split('.').try_fold(&inputs, |it, name| it.get(name))?;
        added.set(added.get() + to_text(value).len());
        Some(value)
    };
    let in_text = |text: &str| -> String {
        let show = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Expression(source) => {
                input(source).map_or_else(|| format!("${{{{ {source} }}}}"), to_text)
            }
        };
        pieces(text).into_iter().map(show).collect()
    };
    let filled = root.replace_expressions(&mut Vec::new(), &mut |_, node, text| {
        let whole = match pieces(text.trim())[..] {
            [Piece::Expression(source)] => input(source).cloned(),
            _ => None,
        };
        // An input without a value counts as any expression that gives nothing.
        let whole = whole.map(|value| if value.is_null() { "${{ null }}".into() } else { value });
        Some(node.with_value(&whole.unwrap_or_else(|| in_text(text).into())))
    });
    let body = in_text(body);
    ensure!(fits(), "its inputs add more than {} MiB to it", MAX_WORKFLOW_BYTES >> 20);
    Ok((filled.context("expected a map")?, body))
}

/// Every declared input, with its default if it was not given.
fn complete(schema: &Value, given: &Value) -> Result<Value> {
    ensure!(given.is_object() || given.is_null(), "its inputs must be a map");
    for name in given.as_object().into_iter().flat_map(|given| given.keys()) {
        ensure!(schema.get(name).is_some(), "it has no input `{}`", name.escape_debug());
    }
    let input = |(name, rules): (&String, &Value)| {
        let value = given.get(name).unwrap_or(&rules["default"]);
        let value =
            checked(value, rules).with_context(|| format!("input `{}`", name.escape_debug()));
        Ok((name.clone(), value?))
    };
    schema.as_object().into_iter().flatten().map(input).collect()
}

fn checked(value: &Value, rules: &Value) -> Result<Value> {
    let kind = rules["type"].as_str().unwrap_or_default();
    let fits = match (kind, value) {
        (_, Value::Null) => {
            ensure!(rules["required"] != true, "it is required");
            true
        }
        (_, Value::String(text)) if text.contains("${{") => true,
        ("object", Value::Object(_)) if rules["properties"].is_object() => {
            return complete(&rules["properties"], value);
        }
        ("array", Value::Array(items)) => {
            return items.iter().map(|item| checked(item, &rules["items"])).collect();
        }
        ("choice", _) => {
            let mut options = rules["options"].as_array().into_iter().flatten();
            ensure!(options.any(|it| it == value), "expected one of {}", rules["options"]);
            true
        }
        ("string", _) => value.is_string(),
        ("number", _) => value.is_number(),
        ("boolean", _) => value.is_boolean(),
        ("object", _) => value.is_object(),
        _ => kind.is_empty(),
    };
    ensure!(fits, "expected a value of type {}", kind.escape_debug());
    Ok(value.clone())
}
