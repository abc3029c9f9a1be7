//! The model proxy's filter is an allowlist, so it is checked against the opposite: a list of
//! the known ways to make a provider run, fetch or recall something.

use serde_json::Value;

use super::{assert_printable, oracle};
use crate::gateway::model::{Dialect, Rules, Wire, filter};

const LIMIT: u64 = 2000;
const WAYS_OUT: [&str; 13] = [
    "audio",
    "background",
    "connector_id",
    "container",
    "conversation",
    "file_id",
    "file_url",
    "mcp_servers",
    "plugins",
    "previous_response_id",
    "prompt",
    "server_url",
    "web_search_options",
];

/// Whatever reaches a provider names our model and limit, and leads nowhere else.
pub fn model_request(data: &[u8]) {
    let fixed = Rules { model: Some("fixed".into()), max_requests: None, max_tokens: Some(LIMIT) };
    for (wire, limit) in [
        (Wire::Chat, "max_completion_tokens"),
        (Wire::Responses, "max_output_tokens"),
        (Wire::Messages, "max_tokens"),
    ] {
        for rules in [&fixed, &Rules::default()] {
            let sent = match filter(data, wire, Dialect::OpenAi, rules) {
                Ok(sent) => sent,
                Err(refusal) => {
                    assert_printable(&refusal.to_string());
                    continue;
                }
            };
            assert!(oracle::read(data).is_some(), "a request with two readings was sent");
            let request = oracle::read(&sent).unwrap();
            let again = filter(&sent, wire, Dialect::OpenAi, rules).unwrap();
            assert_eq!(oracle::read(&again).unwrap(), request, "one pass was not enough");

            assert_inert(&request);
            assert!(wire == Wire::Messages || request["store"] == false);
            if rules.model.is_some() {
                assert_eq!(request["model"], "fixed");
                assert!(matches!(request[limit].as_u64(), Some(1..=LIMIT)));
                let mut keys = request.as_object().unwrap().keys();
                assert!(keys.all(|key| key == limit || !key.ends_with("tokens") && key != "n"));
            }
        }
    }
}

fn assert_inert(value: &Value) {
    value.as_array().into_iter().flatten().for_each(assert_inert);
    for (key, member) in value.as_object().into_iter().flatten() {
        assert!(!WAYS_OUT.contains(&key.as_str()), "{value}");
        match (key.as_str(), member) {
            // Only the model reads these.
            ("arguments" | "input_examples", _) => continue,
            ("input", _) if value["type"] == "tool_use" => continue,
            ("parameters" | "schema" | "input_schema" | "output_schema", _) => {
                assert_self_contained(member);
                continue;
            }
            ("url" | "image_url" | "file_data", Value::String(url)) => {
                assert!(url.starts_with("data:"), "{value}");
            }
            ("source", _) => assert!(member["type"] != "url" && member["type"] != "file"),
            ("tools", Value::Array(tools)) => tools.iter().for_each(assert_run_by_client),
            _ => {}
        }
        assert_inert(member);
    }
}

fn assert_run_by_client(tool: &Value) {
    match tool["type"].as_str() {
        None | Some("function" | "custom" | "namespace") => {}
        Some("tool_search") => assert_eq!(tool["execution"], "client", "{tool}"),
        Some(_) => panic!("a hosted tool was sent: {tool}"),
    }
}

fn assert_self_contained(schema: &Value) {
    assert!(schema["$ref"].as_str().is_none_or(|to| to.starts_with('#')), "{schema}");
    schema.as_array().into_iter().flatten().for_each(assert_self_contained);
    schema.as_object().into_iter().flatten().for_each(|(_, inner)| assert_self_contained(inner));
}
