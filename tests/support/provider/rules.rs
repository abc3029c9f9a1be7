//! What the real services refuse, from their SDKs' types and their users' reports. The model's name
//! chooses the rules that only some services have.

use serde_json::Value;

use super::{REASONING, Reply, Request, formats, items};

type Checked = Result<(), Reply>;

pub fn check(request: &Request) -> Checked {
    let rules = match request.path.as_str() {
        "/v1/chat/completions" => chat,
        "/v1/responses" => responses,
        "/v1/messages" => messages,
        _ => return Err(Reply::error(404, "Not found")),
    };
    require(request.body["model"].is_string(), "`model` is required")?;
    rules(request)
}

fn chat(request: &Request) -> Checked {
    let body = &request.body;
    let history = || items(&body["messages"]);
    require(history().next().is_some(), "`messages` must not be empty")?;
    forbid(body, &["input", "instructions", "include", "max_output_tokens"])?;
    for tool in items(&body["tools"]) {
        let definition = &tool[tool["type"].as_str().unwrap_or_default()];
        require(definition["name"].is_string(), "`tools[].function.name` is required")?;
    }
    if request.is_for("gpt-6") {
        require(
            body["tools"].is_null() || body["reasoning_effort"] == "none",
            "Function tools with reasoning_effort are not supported for this model in \
             /v1/chat/completions. To use function tools, use /v1/responses.",
        )?;
        require(body["max_tokens"].is_null(), "Unsupported parameter: 'max_tokens'.")?;
    }
    if request.is_for("magistral") {
        forbid(body, &["store", "max_completion_tokens"])?;
    }
    if let Some((name, reasoning)) = formats::reasoning_member(request) {
        let mut callers = history().filter(|message| message["tool_calls"].is_array());
        let is_kept = callers.all(|message| message[name] == reasoning);
        require(is_kept, &format!("`{name}` must be passed back as it was"))?;
    }
    let calls = history().flat_map(|message| items(&message["tool_calls"]));
    let results = history().filter(|message| message["role"] == "tool");
    answered(calls.map(|call| &call["id"]), results.map(|result| &result["tool_call_id"]))
}

fn responses(request: &Request) -> Checked {
    let body = &request.body;
    let input = || items(&body["input"]);
    require(body["input"].is_string() || input().next().is_some(), "`input` is required")?;
    forbid(body, &["messages", "max_tokens", "max_completion_tokens", "reasoning_effort"])?;
    let limit = body["max_output_tokens"].as_u64();
    require(limit.is_none_or(|limit| limit >= 16), "`max_output_tokens` must be at least 16")?;
    for tool in items(&body["tools"]).filter(|tool| tool["type"] == "function") {
        require(tool["name"].is_string(), "`tools[].name` is required")?;
        let is_closed = tool["parameters"]["additionalProperties"] == false;
        require(tool["strict"] != true || is_closed, "a strict schema must be closed")?;
    }
    for item in input() {
        let required: &[&str] = match item["type"].as_str().unwrap_or("message") {
            "message" => &["role", "content"],
            "agent_message" => &["author", "recipient", "content"],
            "function_call" => &["call_id", "name", "arguments"],
            "function_call_output" => &["output"],
            "reasoning" => &["summary"],
            _ => &[],
        };
        for name in required {
            require(!item[name].is_null(), &format!("`input[].{name}` is required"))?;
        }
        require(item["role"] != "tool", "'tool' is no role of Responses")?;
    }
    for reasoning in input().filter(|item| item["type"] == "reasoning") {
        let encrypted = reasoning["encrypted_content"].as_str();
        require(encrypted.is_none_or(|text| text == REASONING), "the reasoning is corrupt")?;
        if encrypted.is_none() && reasoning["id"].is_string() && body["store"] == false {
            return Err(Reply::error(404, "Items are not persisted when `store` is false."));
        }
    }
    let ids = |kinds: [&'static str; 2]| {
        let chosen = input().filter(move |item| kinds.iter().any(|kind| item["type"] == *kind));
        chosen.map(|item| &item["call_id"])
    };
    answered(
        ids(["function_call", "custom_tool_call"]),
        ids(["function_call_output", "custom_tool_call_output"]),
    )
}

fn messages(request: &Request) -> Checked {
    let body = &request.body;
    let history = || items(&body["messages"]);
    require(request.headers.contains_key("anthropic-version"), "anthropic-version is required")?;
    require(history().next().is_some(), "`messages` must not be empty")?;
    require(body["max_tokens"].is_u64(), "`max_tokens` is required")?;
    forbid(body, &["store", "max_completion_tokens", "max_output_tokens"])?;
    let allowed = 1024..body["max_tokens"].as_u64().unwrap_or_default();
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(budget.is_none_or(|n| allowed.contains(&n)), "`budget_tokens` is out of range")?;
    let betas = request.headers.get("anthropic-beta").map_or("", String::as_str);
    for (is_used, beta) in [
        (body["context_management"].is_object(), "context-management"),
        (body["output_config"]["task_budget"].is_object(), "task-budgets"),
        (body["thinking"]["block_binding"].is_object(), "thinking-binding-controls"),
        (body["thinking"]["display"] == "titles", "thinking-display-titles"),
    ] {
        require(!is_used || betas.contains(beta), &format!("this needs the beta {beta}"))?;
    }
    for tool in items(&body["tools"]) {
        require(tool["input_schema"].is_object(), "`tools[].input_schema` is required")?;
    }
    let blocks = |kind: &'static str| {
        let all = history().flat_map(|message| items(&message["content"]));
        all.filter(move |block| block["type"] == kind)
    };
    require(blocks("text").all(|block| block["text"] != ""), "text must not be empty")?;
    require(blocks("thinking").all(|block| block["signature"].is_string()), "no `signature`")?;
    answered(
        blocks("tool_use").map(|call| &call["id"]),
        blocks("tool_result").map(|result| &result["tool_use_id"]),
    )
}

fn answered<'a>(
    calls: impl Iterator<Item = &'a Value>,
    results: impl Iterator<Item = &'a Value>,
) -> Checked {
    require(calls.eq(results), "each tool call needs its result, and each result its call")
}

fn forbid(body: &Value, names: &[&str]) -> Checked {
    names.iter().try_for_each(|name| require(body[name].is_null(), &format!("unknown: `{name}`")))
}

fn require(holds: bool, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Reply::error(400, message)) }
}
