//! What the model says, in each wire format: as one reply, and as the events of a stream.

use serde_json::{Value, json};

use super::{ACCOUNT_STATE, REASONING, Request, items};

/// The member of a Chat Completions message in which this model's server puts its reasoning.
pub fn reasoning_member(request: &Request) -> Option<(&'static str, Value)> {
    let details = json!([
        {"type": "reasoning.text", "text": "Hm", "signature": "s", "format": "unknown", "index": 0},
        {"type": "reasoning.encrypted", "data": REASONING, "id": "call_0", "index": 1}]);
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": REASONING}]}]);
    let styles = [
        // OpenRouter's names start with the vendor.
        ("google/", "reasoning_details", details),
        ("deepseek", "reasoning_content", REASONING.into()),
        ("magistral", "content", parts),
    ];
    styles.into_iter().find(|(word, ..)| request.is_for(word)).map(|(_, name, value)| (name, value))
}

pub fn chat(request: &Request, item: &Value) -> (Value, Vec<Value>) {
    let model = &request.body["model"];
    let mut message = json!({"role": "assistant", "content": item["content"][0]["text"]});
    let mut reason = "stop";
    if item["type"] != "message" {
        let function = json!({"name": item["name"], "arguments": item["arguments"]});
        message["tool_calls"] =
            json!([{"index": 0, "id": item["call_id"], "type": "function", "function": function}]);
        if let Some((name, reasoning)) = reasoning_member(request) {
            message[name] = reasoning;
        }
        reason = "tool_calls";
    }
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105,
        "prompt_tokens_details": {"cached_tokens": ACCOUNT_STATE}});
    let envelope = |object: &str, choices: Value, usage: &Value| {
        json!({"id": "chatcmpl-1", "object": object, "created": 1, "model": model,
            "choices": choices, "usage": usage})
    };
    let chunk = |choices, usage| envelope("chat.completion.chunk", choices, usage);
    let events = vec![
        chunk(json!([{"index": 0, "delta": message, "finish_reason": null}]), &Value::Null),
        chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), &Value::Null),
        chunk(json!([]), &usage),
        json!("[DONE]"),
    ];
    let choices = json!([{"index": 0, "message": message, "finish_reason": reason}]);
    (envelope("chat.completion", choices, &usage), events)
}

pub fn responses(request: &Request, item: &Value) -> (Value, Vec<Value>) {
    let model = &request.body["model"];
    let mut reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    if items(&request.body["include"]).any(|name| name == "reasoning.encrypted_content") {
        reasoning["encrypted_content"] = REASONING.into();
    }
    let usage = json!({"input_tokens": 100, "output_tokens": 5, "total_tokens": 105,
        "input_tokens_details": {"cached_tokens": ACCOUNT_STATE},
        "output_tokens_details": {"reasoning_tokens": 0}});
    let response = |status: &str, output: Value, usage: Value| {
        json!({"id": "resp_1", "object": "response", "created_at": 1, "model": model,
            "status": status, "error": null, "output": output, "usage": usage})
    };
    let whole = response("completed", json!([reasoning, item]), usage);
    let events = vec![
        json!({"type": "response.created", "response": response("in_progress", json!([]), Value::Null)}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": reasoning}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": reasoning}),
        json!({"type": "response.output_item.added", "output_index": 1, "item": item}),
        json!({"type": "response.output_item.done", "output_index": 1, "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    (whole, events)
}

pub fn messages(request: &Request, item: &Value) -> (Value, Vec<Value>) {
    let model = &request.body["model"];
    let (block, start, delta, reason) = if let Some(arguments) = item["arguments"].as_str() {
        let block = |input: Value| json!({"type": "tool_use", "id": item["call_id"], "name": item["name"], "input": input});
        let delta = json!({"type": "input_json_delta", "partial_json": arguments});
        (block(arguments.parse().unwrap()), block(json!({})), delta, "tool_use")
    } else {
        let text = &item["content"][0]["text"];
        let block = |text: &Value| json!({"type": "text", "text": text});
        (block(text), block(&json!("")), json!({"type": "text_delta", "text": text}), "end_turn")
    };
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 60, "output_tokens": 5,
        "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_5m_input_tokens": ACCOUNT_STATE}});
    let message = |content: Value, reason: Value| {
        json!({"id": format!("msg_{}", item["call_id"].as_str().unwrap_or("last")),
            "type": "message", "role": "assistant", "model": model, "content": content,
            "stop_reason": reason, "stop_sequence": null, "usage": usage})
    };
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), Value::Null)}),
        json!({"type": "content_block_start", "index": 0, "content_block": start}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    (message(json!([block]), reason.into()), events)
}
