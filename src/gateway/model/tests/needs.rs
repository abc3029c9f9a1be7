//! What clients need passes the filter unchanged, and a refusal says what it found.

use serde_json::{Value, json};

use super::filter::{kept, under};
use crate::gateway::model::Rules;
use crate::gateway::model::wire::Wire::{self, Chat, Messages, Responses};

fn assert_unchanged(wire: Wire, request: Value) {
    assert_eq!(kept(wire, &request), Ok(request));
}

#[test]
fn codex_can_talk_to_its_subagents() {
    let encrypted = json!({"type": "encrypted_content", "encrypted_content": "gAAAAB"});
    let request = json!({"store": false,
        "tools": [{"type": "function", "name": "spawn_agent", "async": true,
            "parameters": {"properties": {"message": {"type": "string", "encrypted": true}}}}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto",
            "tools": [{"type": "function", "name": "spawn_agent"}]},
        "input": [
            {"type": "function_call", "call_id": "1", "name": "spawn_agent", "arguments": "{}",
                "encrypted_function_args": ["message"]},
            {"type": "function_call_output", "call_id": "1", "output": [encrypted]},
            {"type": "agent_message", "author": "/root", "recipient": "/root/worker",
                "content": [{"type": "input_text", "text": "NEW_TASK"}, encrypted]},
            {"type": "compaction_trigger"}]});
    assert_unchanged(Responses, request);
}

#[test]
fn compatible_servers_get_their_reasoning_and_its_settings() {
    let thought = json!({"type": "thinking", "thinking": "t", "signature": "s"});
    let request = json!({"reasoning": {"effort": "high", "max_tokens": 900},
        "thinking": {"type": "enabled", "clear_thinking": false}, "enable_thinking": true,
        "thinking_budget": 900, "chat_template_kwargs": {"enable_thinking": true},
        "reasoning_format": "parsed", "prompt_mode": "reasoning", "top_k": 20,
        "messages": [
            {"role": "assistant", "reasoning": "r", "reasoning_details": [
                {"type": "reasoning.summary", "summary": "s", "format": "f", "index": 0},
                {"type": "reasoning.text", "text": "t", "signature": null},
                {"type": "reasoning.encrypted", "data": "d", "id": "call_1"}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "closed": true, "thinking": [{"type": "text", "text": "t"}]}]},
            {"role": "assistant", "content": [thought], "thinking_blocks": [thought]}]});
    assert_unchanged(Chat, request.clone());

    let limited = under(&Rules { max_tokens: Some(100), ..Rules::default() }, Chat, &request);
    let limited = limited.unwrap();
    assert_eq!([&limited["thinking_budget"], &limited["reasoning"]["max_tokens"]], [50, 50]);

    let template = json!({"chat_template_kwargs": {"chat_template": "{{ run() }}"}});
    assert_eq!(kept(Chat, &template), Ok(json!({"chat_template_kwargs": {}})));
}

#[test]
fn messages_keeps_inline_sources_and_settings_for_thinking() {
    let text = json!([{"type": "text", "text": "t"}]);
    let request = json!({
        "thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}},
        "output_config": {"task_budget": {"type": "tokens", "total": 50_000}},
        "messages": [{"role": "user", "content": [
            {"type": "search_result", "source": "a.md", "title": "A", "content": text},
            {"type": "document", "source": {"type": "content", "content": text},
                "citations": {"enabled": true}}]}]});
    assert_unchanged(Messages, request);
}

#[test]
fn the_new_places_are_no_way_out() {
    let link = "https://elsewhere.example/x";
    let image = json!([{"type": "image", "source": {"type": "url", "url": link}}]);
    let document = json!({"type": "document", "source": {"type": "content", "content": image}});
    let hosted = json!([{"type": "mcp", "server_url": link}]);
    let linked = json!([{"type": "input_image", "image_url": link}]);
    for (wire, request) in [
        (Responses, json!({"input": [{"type": "agent_message", "content": linked}]})),
        (Responses, json!({"tool_choice": {"type": "allowed_tools", "tools": hosted}})),
        (Responses, json!({"tools": [{"type": "function", "output_schema": {"$ref": link}}]})),
        (
            Chat,
            json!({"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": hosted}}}),
        ),
        (Chat, json!({"functions": [{"parameters": {"$ref": link}}]})),
        (Messages, json!({"messages": [{"content": [document]}]})),
    ] {
        assert!(kept(wire, &request).is_err(), "{request}");
    }
}

#[test]
fn a_refusal_names_a_documented_type_and_no_text_of_the_requests() {
    let refusal = |kind: Value| {
        let refusal = kept(Messages, &json!({"tools": [{"type": kind}]})).unwrap_err().to_string();
        refusal.split_once(" is not allowed").unwrap().0.to_owned()
    };
    for named in ["web_search", "web_search_20250305", "web_search_20 private source"] {
        assert_eq!(refusal(named.into()), "the type `web_search` at `tools.type`");
    }
    for unnamed in [json!("private_source"), json!(""), json!(["web_search"]), json!(7)] {
        assert_eq!(refusal(unnamed), "this `tools.type`");
    }
}
