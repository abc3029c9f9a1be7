//! Requests for the named questions of one workflow. What each argument allows is written here a
//! second time, without regular expressions.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::{assert_printable, oracle};
use crate::broker::{Form, read_request};
use crate::disclosure::{Accounting, Kind, json};
use crate::workflow::Workflow;

const PROMPT: &str = "Read the arguments.";

static QUESTIONS: LazyLock<Value> = LazyLock::new(|| {
    let question = |arguments| json!({"prompt": PROMPT, "schema": {"type": "boolean"}, "arguments": arguments});
    let flags = json!({"type": "array", "items": {"type": "boolean"}, "length": 2});
    json!({
        "none": question(json!({})),
        "text": question(json!({
            "free": {"type": "string", "maxLength": 6},
            "word": {"type": "string", "maxLength": 6, "pattern": "a|ab|(?m)^c+$"},
            "version": {"type": "string", "maxLength": 6, "pattern": r"[0-9]+(\.[0-9]+)*"},
        })),
        "finite": question(json!({
            "mode": {"type": "string", "enum": ["all", "some"]},
            "depth": {"type": "integer", "minimum": -1, "maximum": 9},
            "pair": {"type": "object", "fields": {"a": {"const": 1}, "b": flags}},
        })),
    })
});

static WORKFLOW: LazyLock<Workflow> = LazyLock::new(|| {
    let repos = json!([{"repo": "a/b", "sensitivity": "internal"}]);
    let entry = json!({"agent": {"model": "m"}, "repos": repos});
    let text = json!({"enclaves": [entry], "questions": *QUESTIONS}).to_string();
    Workflow::parse("workflow", &text).unwrap()
});

/// A request passes exactly if each argument fits. The enclave then gets those arguments in one
/// spelling, and the owner's own text and schema.
pub fn arguments(data: &[u8]) {
    let Ok(asked) = json::parse(data) else { return };
    let read = |asked: &Value| read_request(&WORKFLOW, Form::Named, asked, Accounting::Standard);
    let request = match read(&asked) {
        Ok(request) => request,
        Err(message) => {
            assert_eq!(expected(&asked), None, "{message}");
            return assert_printable(&message);
        }
    };
    let named = request.question.as_ref().unwrap();
    assert_eq!(Some(named.arguments.to_string()), expected(&asked));
    assert_eq!(asked["question"], named.name);
    assert_eq!((request.kind, request.task.as_str()), (Kind::Agent, PROMPT));
    assert_eq!(*request.schema.written(), json!({"type": "boolean"}));
    // An approval and a kept reply are found by this digest.
    assert_eq!(read(&request.as_asked()).unwrap().digest(), request.digest());
}

/// The text of the enclave's file of arguments, if the request is valid.
fn expected(asked: &Value) -> Option<String> {
    let is_known = |key: &String| ["privateRepo", "question", "arguments"].contains(&key.as_str());
    asked.as_object().filter(|members| members.keys().all(is_known))?;
    asked["privateRepo"].as_str().filter(|repo| !repo.is_empty())?;
    let declared = QUESTIONS.get(asked["question"].as_str()?)?["arguments"].as_object()?;
    let given = asked.get("arguments").map_or(Some(Map::new()), |it| it.as_object().cloned());
    let given = given.filter(|given| given.len() == declared.len())?;
    let member = |(name, schema): (&String, &Value)| {
        let value = given.get(name)?;
        if schema.get("maxLength").is_some() {
            value.as_str().filter(|text| fits(name, text))?;
        }
        Some(format!("{name:?}:{}", oracle::spell(schema, value)?))
    };
    Some(format!("{{{}}}", declared.iter().map(member).collect::<Option<Vec<_>>>()?.join(",")))
}

fn fits(name: &str, text: &str) -> bool {
    let only =
        |text: &str, these| !text.is_empty() && text.chars().all(|c| str::contains(these, c));
    text.chars().nth(6).is_none()
        && match name {
            "word" => text == "a" || text == "ab" || only(text, "c"),
            "version" => text.split('.').all(|number| only(number, "0123456789")),
            _ => true,
        }
}
