//! The tools' descriptions, which must let a model get its one call right the first time.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::QUOTE;
use crate::broker::{Pricing, Run};
use crate::disclosure::{Accounting, Allowance, Kind, Sensitivity, Terms};
use crate::workflow::Entry;

const GRAMMAR: &str = r#"Schema nodes, and how many answers each has:
{"type":"boolean"} 2; {"type":"const","value":L} 1; {"type":"enum","values":[L,…]} their count; {"type":"integer","minimum":a,"maximum":b} b-a+1; {"type":"object","fields":{"name":NODE}} and {"type":"tuple","items":[NODE,…]} the product; {"type":"array","items":NODE,"length":n} the power; {"type":"union","variants":{"tag":NODE}} the sum, answered as {"tag":…,"value":…}. L is null, a Boolean, an integer or a string of up to 64 bytes. Finite JSON Schema (properties, enum, const) works too."#;

pub fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Script => "enclave_run_script",
        Kind::Agent => "enclave_run_agent",
    }
}

pub fn tools(run: &Run, offer_quote: bool) -> Vec<Tool> {
    let (workflow, pricing) = (&run.workflow, &run.broker.pricing);
    let run = |entry: &Entry| {
        let repos = entry.repos.keys().map(|repo| repo.as_str()).collect();
        let input = input(repos, Some(entry.kind()), pricing);
        Tool::new(name(entry.kind()), description(entry, pricing, offer_quote), input)
    };
    let mut tools: Vec<Tool> = workflow.entries.iter().map(run).collect();
    if offer_quote && !tools.is_empty() {
        let about = "Free. Says whether an enclave call with this schema would be admitted, its price in \
            bits, the bits and calls that remain, and what to change. Use it before a call: a call \
            that is refused is not explained, and still counts.";
        let repos = workflow.repos();
        let input = input(repos.keys().map(|repo| repo.as_str()).collect(), None, pricing);
        tools.push(Tool::new(QUOTE, about, input).annotate(ToolAnnotations::new().read_only(true)));
    }
    tools
}

/// What matters most comes first, since some clients cut a description short.
fn description(entry: &Entry, pricing: &Pricing, offer_quote: bool) -> String {
    let (seconds, bytes, calls) =
        (entry.limits.timeout.as_secs(), entry.max_task_bytes, entry.max_invocations);
    let what = match entry.kind() {
        Kind::Script => format!(
            "Runs your Python 3 script (standard library, no network, up to {bytes} bytes and {seconds} s) \
             on a read-only snapshot of a private repository at /query/repo, without .git. The script \
             must print exactly one JSON value that fits `schema`, so use json.dumps, and exit with 0."
        ),
        Kind::Agent => format!(
            "Gives your prompt (up to {bytes} bytes) to a coding agent, which has {seconds} s to read a \
             snapshot of a private repository at /query/repo, and answers with one value of `schema`."
        ),
    };
    let price = match pricing.accounting {
        Accounting::Standard => "Price: ceil(log2(answers)) + 5 bits, so 6 for a Boolean.",
        Accounting::Exact => {
            "Price: log2((answers + 1) × 12) bits. `deadlineMs` removes the × 12, and `fallback` the + 1: \
             with both, a Boolean costs 1 bit."
        }
    };
    let advice = if offer_quote {
        format!(" Check with {QUOTE} first, which is free.")
    } else {
        String::new()
    };
    let cap = pricing
        .cap
        .as_ref()
        .map(|cap| format!(" A cap of {cap} over all runs may leave less."))
        .unwrap_or_default();
    format!(
        "{what} You get {{\"status\":\"ok\",\"result\":…}} or {{\"status\":\"error\"}}, and never a reason.\n\
         {price} An error costs the same, and nothing is refunded. This run has {calls} calls.{cap}{advice}\n\
         {}Repositories, with their budget for the whole run:\n{}\n{GRAMMAR}",
        example(entry, pricing).map(|example| format!("Example: {example}\n")).unwrap_or_default(),
        budgets(entry, pricing),
    )
}

fn budgets(entry: &Entry, pricing: &Pricing) -> String {
    let line = |class: Sensitivity| {
        let repos: Vec<_> = entry
            .repos
            .iter()
            .filter(|(_, other)| other.sensitivity == class)
            .map(|(repo, _)| repo.as_str())
            .collect();
        let budget = match class.budget() {
            None if class.allows_strings() => {
                r#"unmetered, and {"type":"string"} is allowed"#.into()
            }
            None => "unmetered".into(),
            Some(0) => "0 bits, so no call is admitted".into(),
            Some(bits) => {
                let most =
                    pricing.accounting.most_answers(&Allowance::fresh(bits), &Terms::default());
                format!("{bits} bits, which one plain call with {most} answers uses up")
            }
        };
        (!repos.is_empty()).then(|| format!("- {} ({class}): {budget}", repos.join(", ")))
    };
    Sensitivity::ALL.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// The cheapest useful call.
fn example(entry: &Entry, pricing: &Pricing) -> Option<Value> {
    let (repo, _) = entry.repos.iter().find(|(_, repo)| !repo.is_sealed())?;
    let mut example = json!({"privateRepo": repo, "schema": {"type": "boolean"}});
    let (task, seconds) = match entry.kind() {
        Kind::Script => {
            ("import json, os\nprint(json.dumps(os.path.exists('/query/repo/README.md')))", 2)
        }
        Kind::Agent => ("Does this repository have automated tests?", 60),
    };
    example[entry.kind().task_key()] = json!(task);
    if pricing.accounting == Accounting::Exact {
        example["deadlineMs"] = json!(entry.limits.timeout.as_secs().min(seconds) * 1000);
        example["fallback"] = json!(false);
    }
    Some(example)
}

/// Names are listed and not enumerated, since they compare without letter case.
fn input(repos: Vec<&str>, kind: Option<Kind>, pricing: &Pricing) -> JsonObject {
    let about = |kind: &str, description: &str| json!({"type": kind, "description": description});
    let some = repos.iter().take(8).copied().collect::<Vec<_>>().join(", ");
    let mut properties = json!({
        "privateRepo": about("string", &format!("owner/name, such as {some}")),
        "schema": {"type": "object", "additionalProperties": true, "description": "The finite schema of the answer"},
    });
    let mut required = vec!["privateRepo", "schema"];
    if let Some(kind) = kind {
        let task = if kind == Kind::Script {
            "Python source that prints the answer"
        } else {
            "The question"
        };
        properties[kind.task_key()] = about("string", task);
        required.push(kind.task_key());
    }
    if pricing.accounting == Accounting::Exact {
        let deadline = "The verdict is final, and the reply comes, exactly this long after the start: 100 up to the timeout";
        properties["deadlineMs"] = about("integer", deadline);
        // Some clients send a parameter without a type as a string.
        let types =
            ["boolean", "integer", "string", "object", "null"].map(|kind| json!({"type": kind}));
        let types = [&types[..], &[json!({"type": "array", "items": {}})]].concat();
        properties["fallback"] = json!({"anyOf": types, "description": "A value of the schema, given in place of any error after admission"});
    }
    let input = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    rmcp::model::object(input)
}
