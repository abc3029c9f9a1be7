//! Evaluates the expressions in a workflow's settings, and keeps their values for its record.

use std::collections::BTreeMap;

use serde_json::Value;

use super::imports::Document;
use super::top_level;
use crate::workflow::expression::{self, Contexts, Unknown, to_text};
use crate::workflow::scalars::json;
use crate::workflow::yaml::{Node, Result};

/// The keys for which gh-aw takes an empty value as none. For any other it closes what it governs,
/// since it might be read as "no limit".
const MAY_BE_EMPTY: [&str; 7] = [
    "staged",
    "title-prefix",
    "target-repo",
    "model",
    "blocked-users",
    "trusted-users",
    "approval-labels",
];

pub struct Values<'a> {
    /// `None` if only `known` may be used.
    pub contexts: Option<&'a Contexts>,
    pub known: &'a mut BTreeMap<String, Value>,
}

impl Values<'_> {
    pub fn evaluate(&mut self, root: &Node) -> Node {
        let evaluated = root.replace_expressions(&mut Vec::new(), &mut |keys, node, text| {
            if is_left_as_written(keys) {
                return Some(node.clone());
            }
            let unknown = |why: &str| {
                Some(node.with_unevaluated(format!(
                    "`{:.100}` cannot be evaluated ({why})",
                    text.trim()
                )))
            };
            let is_plain =
                |value: &Value| !value.is_object() && !value.is_array() && !value.is_null();
            // Only the engine needs its variables, and they may be tokens, which no record may hold.
            // A base URL names the provider for `apply` too.
            let is_variable = keys.len() == 3 && keys[..2] == ["engine", "env"];
            let is_kept = !is_variable || keys[2].ends_with("_BASE_URL");
            if is_variable && text.to_ascii_lowercase().contains("needs.") {
                return unknown("gh-aw keeps a job's outputs from the agent");
            }
            match expression::fill(text, |source| self.value_of(source, is_kept)) {
                Ok(value) if to_text(&value).is_empty() => {
                    let may_be_empty =
                        keys.last().is_some_and(|key| MAY_BE_EMPTY.contains(&&**key));
                    if may_be_empty { None } else { unknown("it gives nothing") }
                }
                Ok(value) if is_plain(&value) => Some(node.with_result(&value)),
                Ok(Value::Array(items)) if items.iter().all(is_plain) => {
                    Some(node.with_result(&items.into()))
                }
                Ok(_) => unknown("it gives a map"),
                Err(why) => unknown(&why.to_string()),
            }
        });
        evaluated.unwrap_or_else(|| root.clone())
    }

    fn value_of(&mut self, source: &str, is_kept: bool) -> expression::Result<Value> {
        let Some(contexts) = self.contexts else {
            let known = self.known.get(source).cloned();
            return known.ok_or_else(|| Unknown::Other("the run had no value for it".into()));
        };
        let value =
            expression::evaluate(source, &mut |context, name| contexts.look_up(context, name))?;
        self.known.extend(is_kept.then(|| (source.to_owned(), value.clone())));
        Ok(value)
    }
}

/// What Pinhole does not read, and what may name a secret, which `Settings::reveal` evaluates later.
fn is_left_as_written(keys: &[String]) -> bool {
    match &keys.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["env" | "imports" | "enclaves" | "questions" | "service", ..] => true,
        ["mcp-servers", _, "args" | "env" | "url" | "headers" | "auth", ..] => true,
        keys @ [first, ..] => {
            top_level::is_unread(first)
                || keys.contains(&"github-token")
                || keys.contains(&"github-app")
        }
        [] => true,
    }
}

/// Tells `contexts` what the workflow itself declares: its inputs and its `env`.
pub fn declare(contexts: &mut Contexts, documents: &[Document]) -> Result<()> {
    let own = &documents[0].root;
    contexts.triggers = own.at_path("on").and_then(|on| json(on).ok()).unwrap_or_default();
    let mut env = BTreeMap::new();
    for document in documents {
        let declared = document.root.at_path("env").and_then(|env| env.map().ok());
        for (name, node) in declared.into_iter().flat_map(|env| env.members()) {
            let value = expression::fill(&node.word().unwrap_or_default(), |source| {
                expression::evaluate(source, &mut |context, name| contexts.look_up(context, name))
            });
            let value = value.map(|value| to_text(&value).into());
            let is_own = own.at_path("env").and_then(|env| env.map().ok()?.get(name)).is_some();
            if *env.entry(name.to_owned()).or_insert_with(|| value.clone()) != value && !is_own {
                return Err(node.error("another import sets this too; set it in the workflow"));
            }
        }
    }
    contexts.env = env;
    Ok(())
}
