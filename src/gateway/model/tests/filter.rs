use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::gateway::model::Rules;
use crate::gateway::model::request::{Refusal, filter};
use crate::gateway::model::wire::Dialect::{Compatible, OpenAi};
use crate::gateway::model::wire::Wire::{self, Chat, Messages, Responses};

const LINK: &str = "https://elsewhere.test/x";
const IMAGE: &str = "data:image/png;base64,AAAA";

pub fn under(rules: &Rules, wire: Wire, request: &Value) -> Result<Value, Refusal> {
    let kept = filter(request.to_string().as_bytes(), wire, Compatible, rules)?;
    Ok(serde_json::from_slice(&kept).unwrap())
}

pub fn kept(wire: Wire, request: &Value) -> Result<Value, Refusal> {
    under(&Rules::default(), wire, request)
}

/// A conversation with a picture and a tool call, as each provider documents it.
fn honest(wire: Wire) -> Value {
    let schema =
        json!({"type": "object", "properties": {"url": {"$ref": "#/$defs/a"}, "$ref": {}}});
    match wire {
        Chat => json!({"model": "m", "stream": true, "store": false,
            "tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}],
            "tool_choice": {"type": "function", "function": {"name": "f"}},
            "messages": [
                {"role": "user", "content": [{"type": "image_url", "image_url": {"url": IMAGE}}]},
                {"role": "assistant", "content": null, "tool_calls": [
                    {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
                {"role": "tool", "tool_call_id": "1", "content": LINK}]}),
        Responses => {
            json!({"model": "m", "store": false, "include": ["reasoning.encrypted_content"],
            "tools": [{"type": "namespace", "name": "n", "tools": [
                {"type": "function", "name": "f", "parameters": schema}]}],
            "input": [
                {"role": "user", "content": [{"type": "input_image", "image_url": IMAGE}]},
                {"type": "reasoning", "summary": [], "encrypted_content": "e"},
                {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "1", "output": LINK}]})
        }
        Messages => json!({"model": "m", "max_tokens": 9, "system": "s",
            "tools": [{"name": "f", "input_schema": schema, "cache_control": {"type": "ephemeral"}}],
            "messages": [
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "t", "signature": "s"},
                    {"type": "tool_use", "id": "1", "name": "f", "input": {"type": "url", "url": LINK}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}]}]}]}),
    }
}

#[test]
fn an_honest_request_is_unchanged() {
    for wire in [Chat, Responses, Messages] {
        assert_eq!(kept(wire, &honest(wire)), Ok(honest(wire)));
    }
}

#[test]
fn every_way_out_is_refused_by_its_place() {
    let said = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let input = |item: Value| json!({"input": [item]});
    let shown = |part: Value| input(json!({"role": "user", "content": [part]}));
    let tool = |kind: &str| json!({"tools": [{"type": kind, "name": "t"}]});
    let linked = json!({"type": "image", "source": {"type": "url", "url": LINK}});
    let hosted = json!([{"type": "mcp", "server_url": LINK}]);
    let cases = [
        (Chat, json!({"web_search_options": {}}), "web_search_options"),
        (Chat, tool("web_search"), "tools.type"),
        (
            Chat,
            said(json!({"type": "image_url", "image_url": {"url": LINK}})),
            "messages.content.image_url.url",
        ),
        (Chat, said(json!({"type": "image_url", "image_url": LINK})), "messages.content.image_url"),
        (Chat, said(json!({"type": "video_url"})), "messages.content.type"),
        (
            Chat,
            said(json!({"type": "file", "file": {"file_id": "f"}})),
            "messages.content.file.file_id",
        ),
        (
            Chat,
            said(json!({"type": "file", "file": {"file_data": LINK}})),
            "messages.content.file.file_data",
        ),
        (
            Chat,
            json!({"tools": [{"function": {"parameters": {"anyOf": [{"$ref": LINK}]}}}]}),
            "tools.function.parameters",
        ),
        (Responses, tool("web_search"), "tools.type"),
        (Responses, tool("code_interpreter"), "tools.type"),
        (Responses, tool("shell"), "tools.type"),
        (Responses, json!({"tools": [{"type": "namespace", "tools": hosted}]}), "tools.tools.type"),
        (Responses, json!({"tool_choice": {"type": "web_search_preview"}}), "tool_choice.type"),
        (
            Responses,
            input(json!({"type": "additional_tools", "tools": hosted})),
            "input.tools.type",
        ),
        (
            Responses,
            input(json!({"type": "tool_search_output", "tools": hosted})),
            "input.tools.type",
        ),
        (Responses, input(json!({"type": "configuration_update", "tools": hosted})), "input.tools"),
        (Responses, input(json!({"type": "item_reference", "id": "i"})), "input.type"),
        (
            Responses,
            shown(json!({"type": "input_image", "image_url": LINK})),
            "input.content.image_url",
        ),
        (
            Responses,
            shown(json!({"type": "input_file", "file_url": LINK})),
            "input.content.file_url",
        ),
        (Responses, json!({"previous_response_id": "r"}), "previous_response_id"),
        (Responses, json!({"conversation": "c"}), "conversation"),
        (Responses, json!({"prompt": {"id": "p"}}), "prompt"),
        (Responses, json!({"background": true}), "background"),
        (Messages, tool("web_fetch_20250910"), "tools.type"),
        (Messages, tool("code_execution_20250825"), "tools.type"),
        (Messages, json!({"mcp_servers": [{"url": LINK}]}), "mcp_servers"),
        (Messages, json!({"container": "c"}), "container"),
        (Messages, said(linked.clone()), "messages.content.source.type"),
        (
            Messages,
            said(json!({"type": "tool_result", "content": [linked]})),
            "messages.content.content.source.type",
        ),
        (
            Messages,
            said(json!({"type": "document", "source": {"type": "file"}})),
            "messages.content.source.type",
        ),
        (
            Messages,
            said(json!({"type": "tool_addition", "tool": {"type": "tool_definition",
            "definition": {"type": "web_search_20250305"}}})),
            "messages.content.tool.definition.type",
        ),
    ];
    for (wire, request, place) in cases {
        let Err(Refusal::NotAllowed(refused)) = kept(wire, &request) else { panic!("{request}") };
        assert_eq!(refused.path, place, "{request}");
    }
}

#[test]
fn nothing_is_stored_labelled_or_looked_up() {
    let request = json!({"store": true, "metadata": {"a": "b"}, "user": "u", "n": 9, "prompt_cache_key": "k",
        "background": false, "input": [{"id": "stored"}, {"type": "reasoning", "id": "stored"}]});
    assert_eq!(kept(Chat, &request), Ok(json!({"store": false})));
    assert_eq!(
        kept(Responses, &request),
        Ok(json!({"input": [{}, {"type": "reasoning"}], "store": false}))
    );
    assert_eq!(kept(Messages, &json!({"fallbacks": [{"model": "other"}]})), Ok(json!({})));
}

#[test]
fn only_a_server_that_knows_of_storing_is_told_not_to() {
    let sent = |dialect| filter(b"{}", Chat, dialect, &Rules::default()).unwrap();
    assert_eq!(sent(OpenAi), br#"{"store":false}"#);
    assert_eq!(sent(Compatible), b"{}");
}

#[test]
fn the_model_is_the_workflows_or_at_least_does_not_search() {
    let rules = Rules { model: Some("ours".into()), ..Rules::default() };
    for model in ["gpt-5-search-api", "o3-deep-research", "openai/gpt-5:online"] {
        assert_eq!(under(&rules, Chat, &json!({"model": model})).unwrap()["model"], "ours");
        assert_eq!(kept(Chat, &json!({"model": model})), Err(Refusal::SearchingModel));
    }
    assert!(kept(Chat, &json!({"model": "NousResearch/Hermes"})).is_ok());
}

#[test]
fn output_tokens_are_limited_however_they_are_asked_for() {
    let rules = Rules { max_tokens: Some(100), ..Rules::default() };
    for (asked, sent) in [
        (json!(7), 7),
        (json!(101), 100),
        (json!(0), 100),
        (json!(-1), 100),
        (json!("7"), 100),
        (json!(null), 100),
    ] {
        for name in ["max_tokens", "max_completion_tokens"] {
            let request = under(&rules, Chat, &json!({name: asked}));
            assert_eq!(request, Ok(json!({"max_tokens": sent})));
        }
    }
}

#[test]
fn thinking_stays_valid_under_the_limit() {
    let request =
        json!({"max_tokens": 32000, "thinking": {"type": "enabled", "budget_tokens": 9000}});
    for (limit, budget) in
        [(9001, json!(9000)), (9000, json!(4500)), (1025, json!(1024)), (1024, json!(null))]
    {
        let rules = Rules { max_tokens: Some(limit), ..Rules::default() };
        assert_eq!(under(&rules, Messages, &request).unwrap()["thinking"]["budget_tokens"], budget);
    }
}

#[test]
fn only_one_json_object_of_bounded_size_is_read() {
    let refusal = |body: &str| filter(body.as_bytes(), Chat, Compatible, &Rules::default()).err();
    for body in ["", "[]", "{}{}", r#"{"tools":[],"tool\u0073":[]}"#, &"[".repeat(1000)] {
        assert_eq!(refusal(body), Some(Refusal::NotJson), "{body}");
    }
    let many = "0,".repeat(500_000);
    assert_eq!(refusal(&format!(r#"{{"a":"\\","stop":[{many}0]}}"#)), Some(Refusal::TooLarge));
    assert_eq!(refusal(&format!(r#"{{"stop":"\"{many}"}}"#)), None);
}

/// A pointer to every object in a request, but for schemas and a tool's arguments.
fn objects(value: &Value, at: &str) -> Vec<String> {
    let opaque = ["/parameters", "/input_schema", "/1/input"].iter().any(|end| at.ends_with(end));
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(i, item)| objects(item, &format!("{at}/{i}")))
            .collect(),
        Value::Object(members) if !opaque => {
            let inner =
                members.iter().flat_map(|(key, member)| objects(member, &format!("{at}/{key}")));
            inner.chain([at.to_owned()]).collect()
        }
        _ => Vec::new(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_planted_link_survives_or_is_quoted(
        wire in prop::sample::select(&[Chat, Responses, Messages][..]),
        place: prop::sample::Index,
        name in "url|image_url|file_url|file_id|server_url|source|type|tools|[a-z]{12}",
        nested: bool,
    ) {
        let mut request = honest(wire);
        let places = objects(&request, "");
        let link = json!("https://planted.test");
        request.pointer_mut(place.get::<String>(&places)).unwrap()[&name] =
            if nested { json!({"type": "url", "url": link}) } else { link };
        let result = kept(wire, &request);
        prop_assert!(!format!("{result:?}").contains("planted"), "{:?}", result);
        if let Ok(once) = result {
            prop_assert_eq!(kept(wire, &once), Ok(once));
        }
    }
}
