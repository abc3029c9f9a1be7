//! A named question with a prompt, in a real enclave.

use serde_json::json;

use crate::support::provider::{Provider, Reply};
use crate::support::{TRUE, boolean, entry, finish, start};
use crate::{KEY, REPO, Scene};

#[test]
fn the_model_is_told_where_the_arguments_are_and_gets_their_values_only_from_a_tool() {
    let scene = Scene::new("openai", "", "");
    let question = json!({
        "about": "Whether a field is logged",
        "prompt": "Is the argument `field` logged?",
        "arguments": {"field": {"type": "string", "maxLength": 64}},
        "schema": boolean(),
    });
    let entry = entry("agent: {model: ours}", &[(REPO, "confidential")], "");
    scene.world.workflow(&format!("enclaves:\n{entry}questions:\n  logs: {question}"));

    let value = "card-number-8c1f";
    let provider =
        Provider::expecting(Reply::Shell("cat /query/arguments.json".into()), value, "true");
    let mut call = scene.world.pinhole(&["call", "--model-url", &provider.url("openai")]);
    let request = json!({"privateRepo": REPO, "question": "logs", "arguments": {"field": value}});
    finish(start(call.env("OPENAI_API_KEY", KEY), &request.to_string())).is(0, TRUE);

    let first = provider.requests()[0].body.to_string();
    assert!(first.contains("/query/arguments.json") && !first.contains(value), "{first}");
}
