//! The request filter: a pure function from a container's bytes to the provider's.
//!
//! What comes out is within the allowlist, names the workflow's model and limit on tokens, and
//! tells the provider to store nothing. It is written afresh, so the provider cannot parse it
//! differently. It relies on the allowlists to name nothing that makes a provider fetch, run or
//! store.

use serde_json::{Map, Value};

use super::shape::Place;
use super::wire::{Dialect, Wire};
use super::{Rules, allowlist, shape};
use crate::disclosure::json;

pub const MAX_BYTES: usize = 32 << 20;
/// Bounds the memory of a parsed request: `0,` is two bytes of text, and some hundred once parsed.
const MAX_VALUES: usize = 500_000;
const TOKEN_LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// Anthropic's least budget for thinking, which must also stay below `max_tokens`.
const MIN_THINKING_TOKENS: u64 = 1024;

/// Why a request is not sent. No text of the request's is in it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the request is cut short, or has over 32 MiB or {MAX_VALUES} JSON values")]
    TooLarge,
    #[error("the request is not one JSON object without repeated keys")]
    NotJson,
    #[error("{0} is not allowed; use no hosted tool, link or stored object")]
    NotAllowed(Place),
    #[error("this model searches the web by itself; name another")]
    SearchingModel,
    #[error("all {0} requests that max-model-requests or max-turns allows are spent")]
    Spent(u64),
}

/// Writes a request afresh from its allowed parts, under `rules`.
pub fn filter(
    body: &[u8],
    wire: Wire,
    dialect: Dialect,
    rules: &Rules,
) -> Result<Vec<u8>, Refusal> {
    if body.len() > MAX_BYTES || count_values(body) > MAX_VALUES {
        return Err(Refusal::TooLarge);
    }
    let Ok(Value::Object(request)) = json::parse(body) else { return Err(Refusal::NotJson) };
    // OpenAI stores unless it is told not to, while some compatible servers reject the member.
    let may_store = match wire {
        Wire::Chat => dialect == Dialect::OpenAi || request.contains_key("store"),
        Wire::Responses => true,
        Wire::Messages => false,
    };
    let mut request = shape::keep(allowlist::of(wire), request).map_err(Refusal::NotAllowed)?;
    if let Some(model) = &rules.model {
        request.insert("model".into(), model.as_str().into());
    } else if request.get("model").and_then(Value::as_str).is_some_and(searches) {
        return Err(Refusal::SearchingModel);
    }
    if let Some(limit) = rules.max_tokens {
        limit_tokens(&mut request, wire.token_limit(dialect), limit);
    }
    if may_store {
        request.insert("store".into(), false.into());
    }
    Ok(Value::Object(request).to_string().into_bytes())
}

/// An upper bound on the number of JSON values in `body`, found without parsing it.
fn count_values(body: &[u8]) -> usize {
    let (mut count, mut quoted, mut bytes) = (0, false, body.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !quoted => count += 1,
            _ => {}
        }
    }
    count
}

/// Some models reach the web with no tool in the request, and say so only in their names.
pub fn searches(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    let mut words = model.split(|c: char| !c.is_ascii_alphanumeric());
    model.contains("deep-research")
        || words.any(|word| matches!(word, "search" | "online" | "sonar" | "compound"))
}

/// Sets the limit on output under `name`, which the provider reads, and removes its other names.
fn limit_tokens(request: &mut Map<String, Value>, name: &str, limit: u64) {
    let asked = TOKEN_LIMITS.iter().filter_map(|name| request.shift_remove(*name)?.as_u64());
    // Some servers read 0 as no limit.
    let limit = asked.filter(|&asked| asked > 0).fold(limit, u64::min);
    request.insert(name.into(), limit.into());
    // Compatible servers may count reasoning apart from the rest of the output.
    let lower = |budget: &mut Value| {
        *budget = budget.as_u64().filter(|&n| n < limit).unwrap_or(limit / 2).into()
    };
    request.get_mut("thinking_budget").into_iter().for_each(lower);
    let reasoning = request.get_mut("reasoning");
    reasoning.and_then(|reasoning| reasoning.get_mut("max_tokens")).into_iter().for_each(lower);
    let budget = request.get_mut("thinking").and_then(|thinking| thinking.get_mut("budget_tokens"));
    match budget {
        Some(_) if limit <= MIN_THINKING_TOKENS => _ = request.shift_remove("thinking"),
        Some(budget) if budget.as_u64().is_none_or(|budget| budget >= limit) => {
            *budget = (limit / 2).max(MIN_THINKING_TOKENS).into();
        }
        _ => {}
    }
}
