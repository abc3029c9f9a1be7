//! The engine finds the wire format that its model takes, with no setting.

use crate::Scene;
use crate::support::TRUE;
use crate::support::provider::{Provider, REASONING, Reply};

fn paths(provider: &Provider) -> Vec<String> {
    provider.requests().into_iter().map(|request| request.path).collect()
}

#[test]
fn a_model_that_takes_tools_only_on_responses_answers_after_one_more_request() {
    let scene = Scene::with_model("gpt-6-sol", "openai", "max-model-requests: 3", "");
    let provider = scene.reader();
    scene.ask("call", &provider).is(0, TRUE);
    assert_eq!(paths(&provider), ["/v1/chat/completions", "/v1/responses", "/v1/responses"]);
    let last = provider.requests().pop().unwrap().body;
    assert_eq!(last["input"][1]["encrypted_content"], REASONING);
    assert!(last["store"] == false && last["input"][1]["id"].is_null(), "{last}");
}

#[test]
fn a_server_with_only_chat_completions_is_asked_nothing_else() {
    let scene = Scene::new("openai", "max-model-requests: 2", "");
    let provider = scene.reader();
    provider.fix("/v1/responses", Reply::error(404, "Not found"));
    scene.ask("call", &provider).is(0, TRUE);
    assert_eq!(paths(&provider), ["/v1/chat/completions"; 2]);
}
