//! The check of a key, against a mock provider.

use std::time::{Duration, Instant};

use super::KEY;
use super::mock::{self, Reply};
use crate::gateway::model::Provider;
use crate::gateway::model::key_check::{DISTRUST_FOR, TRUST_FOR};
use crate::values::Profile;

fn upstream() -> mock::Provider {
    mock::Provider::start(|_| Reply::Text("a check must run no model".into()))
}

fn provider(upstream: &mock::Provider, key: Option<&str>) -> Provider {
    let url = upstream.url("openai").parse().unwrap();
    Provider::new(Profile::OpenAi, url, key.map(str::to_owned)).unwrap()
}

/// Whether the key is taken as rejected, when the list of models and the models' routes reply so.
fn is_rejected(list: Reply, routes: Option<Reply>) -> bool {
    let upstream = upstream();
    upstream.fix("/v1/models", list);
    if let Some(reply) = routes {
        upstream.fix("/v1/chat/completions", reply);
        upstream.fix("/v1/responses", Reply::error(404, "Not found"));
    }
    provider(&upstream, Some(KEY)).check_key().is_err()
}

#[test]
fn only_a_definite_rejection_is_a_fault() {
    for (status, message, expected) in [
        (401, "invalid x-api-key", true),
        (403, "Forbidden", true),
        (400, "API key not valid. Please pass a valid API key.", true),
        (400, "bad request: Authorization header is badly formatted", true),
        (400, "Bad request", false),
        (404, "Not found", false),
        (402, "Payment required", false),
        (403, "Key limit exceeded", false),
        (401, "Your credit balance is too low", false),
        (429, "Slow down", false),
        (503, "Try later", false),
    ] {
        let reply = Reply::error(status, message);
        assert_eq!(is_rejected(reply.clone(), Some(reply)), expected, "{status} {message}");
    }
}

#[test]
fn a_key_that_may_only_not_list_models_is_good() {
    assert!(!is_rejected(Reply::error(401, "Missing scopes: api.model.read"), None));
}

#[test]
fn a_provider_out_of_reach_has_rejected_nothing() {
    let closed = "http://127.0.0.1:1/v1".parse().unwrap();
    Provider::new(Profile::OpenAi, closed, Some(KEY.into())).unwrap().check_key().unwrap();
}

#[test]
fn a_server_that_wants_a_key_says_which_variable_to_set() {
    let upstream = upstream();
    upstream.accept_only(KEY);
    let error = provider(&upstream, None).check_key().unwrap_err().to_string();
    assert!(error.ends_with("needs a key (HTTP 401); set OPENAI_API_KEY"), "{error}");
}

#[test]
fn a_verdict_is_remembered_for_a_while_so_a_revoked_key_is_noticed_later() {
    let (upstream, start) = (upstream(), Instant::now());
    let provider = provider(&upstream, Some(KEY));
    let check =
        |after| (provider.clone().check_key_at(start + after).is_ok(), upstream.received().len());
    assert_eq!(check(Duration::ZERO), (true, 1));

    upstream.accept_only("another");
    assert_eq!(check(TRUST_FOR / 2), (true, 1));
    assert_eq!(check(TRUST_FOR), (false, 4));

    upstream.accept_only(KEY);
    assert_eq!(check(TRUST_FOR + DISTRUST_FOR / 2), (false, 4));
    assert_eq!(check(TRUST_FOR + DISTRUST_FOR), (true, 5));
}
