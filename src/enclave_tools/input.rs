//! The JSON Schema of each tool's arguments.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

use super::ToolName;
use crate::broker::Run;
use crate::disclosure::{Accounting, Kind};
use crate::workflow::Question;

const GRAMMAR: &str = r#"Schema nodes, and how many answers each has:
{"type":"boolean"} 2; {"type":"const","value":L} 1; {"type":"enum","values":[L,…]} their count; {"type":"integer","minimum":a,"maximum":b} b-a+1; {"type":"object","fields":{"name":NODE}} and {"type":"tuple","items":[NODE,…]} the product; {"type":"array","items":NODE,"length":n} the power; {"type":"union","variants":{"tag":NODE}} the sum, answered as {"tag":…,"value":…}. L is null, a Boolean, an integer or a string of up to 64 bytes. Finite JSON Schema (properties, enum, const) works too."#;

pub fn input(run: &Run, tool: ToolName) -> JsonObject {
    let schema =
        |about| json!({"type": "object", "additionalProperties": true, "description": about});
    let as_for_ask = schema("As for enclave_ask".into());
    let script = text("Python source that prints the answer");
    let (mut properties, optional): (Value, &[&str]) = match tool {
        ToolName::Run(kind) => {
            let task = if kind == Kind::Script { script } else { text("The question") };
            let schema = schema(format!("The finite schema of the answer. {GRAMMAR}"));
            (
                json!({"privateRepo": repo(run, Some(kind)), "schema": schema, kind.task_key(): task}),
                &[],
            )
        }
        ToolName::Ask => {
            let (question, arguments) = questions(run, |_| true);
            let repo = repo(run, None);
            (
                json!({"privateRepo": repo, "question": question, "arguments": arguments}),
                &["arguments"],
            )
        }
        ToolName::Sweep => {
            let (question, _) = questions(run, |question| question.kind == Kind::Script);
            let about = "Names as owner/name, or patterns such as owner/svc-*";
            let repos = json!({"type": "array", "items": {"type": "string"}, "description": about});
            (json!({"repos": repos, "question": question, "arguments": as_for_ask}), &["arguments"])
        }
        ToolName::Quote => {
            let (repo, schema) =
                (repo(run, None), schema("The finite schema of the answer".into()));
            let script = text("To have its syntax and its leading imports checked too");
            let mut own = json!({"privateRepo": repo, "schema": schema, "script": script});
            if run.workflow.askable_questions().next().is_none() {
                (own, &["script"])
            } else {
                own["question"] = questions(run, |_| true).0;
                own["arguments"] = as_for_ask;
                (own, &["schema", "script", "question", "arguments"])
            }
        }
        ToolName::Repos => (json!({"match": text("Only names that contain this")}), &["match"]),
        ToolName::Rehearse => {
            let about = "What /query/repo holds: relative path → text. At most 256 files and 1 MiB";
            let files = json!({"type": "object", "additionalProperties": {"type": "string"}, "description": about});
            let schema = schema("As for enclave_run_script".into());
            (json!({"schema": schema, "script": script, "files": files}), &["files"])
        }
    };
    let names = properties.as_object().into_iter().flatten().map(|(name, _)| name.clone());
    let required: Vec<_> = names.filter(|name| !optional.contains(&name.as_str())).collect();
    if run.broker.pricing.accounting == Accounting::Exact {
        add_terms(&mut properties, tool);
    }
    let input = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    rmcp::model::object(input)
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// Names are listed and not enumerated, since they compare without letter case.
fn repo(run: &Run, kind: Option<Kind>) -> Value {
    let entries = run.workflow.entries.iter();
    let entries = entries.filter(|entry| kind.is_none_or(|kind| kind == entry.kind()));
    let names: indexmap::IndexSet<_> =
        entries.flat_map(|entry| entry.repos.keys()).take(8).map(|name| name.as_str()).collect();
    let such_as = if names.is_empty() { "" } else { ", such as " };
    text(&format!("owner/name{such_as}{}", Vec::from_iter(names).join(", ")))
}

/// The members `question` and `arguments`.
fn questions(run: &Run, keep: fn(&Question) -> bool) -> (Value, Value) {
    let kept: Vec<_> = run.workflow.askable_questions().filter(|(_, it)| keep(it)).collect();
    let line = |(name, question): &(&String, &Question)| {
        let arguments = question.arguments.iter().map(|(name, it)| (name, it.to_json()));
        format!("\n{name}: {}", Value::from_iter(arguments))
    };
    let about =
        format!("Each question needs all of its own:{}", String::from_iter(kept.iter().map(line)));
    (
        json!({"type": "string", "enum": Vec::from_iter(kept.iter().map(|(name, _)| name))}),
        json!({"type": "object", "additionalProperties": true, "description": about}),
    )
}

fn add_terms(properties: &mut Value, tool: ToolName) {
    if matches!(tool, ToolName::Repos | ToolName::Rehearse) {
        return;
    }
    if tool != ToolName::Sweep {
        let about = "The verdict is final, and the reply comes, exactly this long after the start: 100 up to the timeout";
        properties["deadlineMs"] = json!({"type": "integer", "description": about});
    }
    // Some clients send a parameter without a type as a string.
    let types =
        ["boolean", "integer", "string", "object", "null"].map(|kind| json!({"type": kind}));
    let types = [&types[..], &[json!({"type": "array", "items": {}})]].concat();
    properties["fallback"] = json!({"anyOf": types, "description": "A value of the schema, given in place of any error after admission"});
}
