//! Takes out of a reply what the provider says about the account. Caches and rate limits are
//! shared by all who use it, so one container could signal to another through them.
//!
//! This relies on providers to report such things in `usage`, or under names like those below.

use serde_json::{Map, Value, json};

use super::wire::Wire;

/// A member is taken out if its name contains one of these. Servers name their extensions freely,
/// so a list of whole names would miss some.
const ACCOUNT_WORDS: [&str; 6] =
    ["cache", "diagnostics", "quota", "rate_limit", "timings", "_usage"];

/// Cleans a whole reply, or one event of a stream.
pub fn scrub(wire: Wire, reply: &mut Value) {
    let Value::Object(members) = reply else { return };
    members.retain(|name, _| !ACCOUNT_WORDS.iter().any(|word| name.contains(word)));
    let about_rate = |name| {
        members.get(name).and_then(Value::as_str).is_some_and(|kind| kind.contains("rate_limit"))
    };
    if (about_rate("type") || about_rate("code")) && members.contains_key("message") {
        members["message"] = "the provider's rate limit was reached".into();
    }
    for (name, member) in members {
        match (name.as_str(), member) {
            ("usage", Value::Object(usage)) => *usage = totals(wire, usage),
            ("choices", Value::Array(choices)) => {
                choices.iter_mut().for_each(|choice| scrub(wire, choice));
            }
            ("message" | "response" | "error", inner) => scrub(wire, inner),
            _ => {}
        }
    }
}

/// The usage that the same request would have with an empty cache. Agents need the totals, to
/// know when their context is full.
fn totals(wire: Wire, usage: &Map<String, Value>) -> Map<String, Value> {
    let count = |name: &str| usage.get(name).and_then(Value::as_u64);
    let names =
        ["prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "total_tokens"];
    let mut totals: Map<_, _> =
        names.iter().filter_map(|&name| Some((name.to_owned(), count(name)?.into()))).collect();
    match (wire, count("input_tokens")) {
        // In Messages, `input_tokens` leaves out the cached tokens, and so would reveal their count.
        (Wire::Messages, Some(uncached)) => {
            let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"].map(count);
            let input = cached.into_iter().flatten().fold(uncached, u64::saturating_add);
            totals["input_tokens"] = input.into();
        }
        // Clients of Responses require the details, so they get those of an empty cache.
        (Wire::Responses, _) => {
            let reasoning = usage.get("output_tokens_details").map(|of| &of["reasoning_tokens"]);
            let reasoning = reasoning.and_then(Value::as_u64).unwrap_or(0);
            let cached = json!({"cached_tokens": 0, "cache_write_tokens": 0});
            totals.insert("input_tokens_details".into(), cached);
            totals.insert("output_tokens_details".into(), json!({"reasoning_tokens": reasoning}));
        }
        _ => {}
    }
    totals
}
