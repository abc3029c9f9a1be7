//! What the proxy does about a busy provider, and about one that turns a wire format down.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderMap, HeaderName};
use serde_json::json;

use super::Served;
use super::mock::{self, Reply};
use crate::gateway::model::wire::Wire::{Chat, Responses};
use crate::gateway::model::{Rules, retry};

fn busy(header: &str) -> Reply {
    Reply::Raw(429, header.into(), String::new())
}

async fn enclave(upstream: &mock::Provider, max_requests: u64) -> Served {
    let rules =
        Rules { model: Some("m".into()), max_requests: Some(max_requests), max_tokens: None };
    Served::start(upstream, rules, Router::new()).await
}

impl Served {
    async fn model_route(&self) -> String {
        let request = super::client().get(format!("{}/model-route", self.url));
        request.send().await.unwrap().text().await.unwrap()
    }
}

#[test]
fn a_wait_is_read_in_each_form_and_rounded_up() {
    let now = "2026-01-01T00:00:00Z".parse().unwrap();
    for (name, value, seconds) in [
        ("retry-after", "0", Some(1)),
        ("retry-after", "2", Some(2)),
        ("retry-after", "2.1", Some(4)),
        ("retry-after", "-5", Some(1)),
        ("retry-after", "1e99", Some(1 << 32)),
        ("retry-after", "Thu, 01 Jan 2026 00:00:17 GMT", Some(32)),
        ("retry-after", "Wed, 31 Dec 2025 00:00:00 GMT", Some(1)),
        ("retry-after", "soon", None),
        ("retry-after-ms", "5500", Some(8)),
    ] {
        let headers =
            HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())]);
        assert_eq!(retry::wait_asked(&headers, now), seconds.map(Duration::from_secs), "{value}");
    }
}

#[tokio::test]
async fn the_proxy_waits_as_asked_and_the_container_sees_only_the_answer() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let upstream = mock::Provider::start(move |_| {
        let mut seen = seen.lock().unwrap();
        seen.push(Instant::now());
        if seen.len() == 1 { busy("retry-after: 1") } else { Reply::Text("hi".into()) }
    });
    let served = enclave(&upstream, 2).await;
    let (status, reply) = served.ask(Chat, json!({})).await;
    assert!(status == 200 && !reply.contains("retry"), "{reply}");
    let [first, second] = times.lock().unwrap()[..] else { panic!("two requests are sent") };
    assert!(second - first >= Duration::from_secs(1));
    let busy = "HTTP 429: the provider is busy or failing; waiting 1s";
    assert_eq!(served.outcomes(2).await, [busy, "ok"]);
}

#[tokio::test]
async fn retries_stay_within_the_limit_on_requests() {
    let upstream = mock::Provider::start(|_| busy("retry-after-ms: 1"));
    let (status, reply) = enclave(&upstream, 2).await.ask(Chat, json!({})).await;
    assert!(status == 400 && reply.contains("max-model-requests"), "{reply}");
    assert_eq!(upstream.requests().len(), 2);
}

#[tokio::test]
async fn a_wait_of_hours_ends_the_request_without_telling_how_long() {
    let upstream = mock::Provider::start(|_| busy("retry-after: 76543"));
    let (status, reply) = enclave(&upstream, 9).await.ask(Chat, json!({})).await;
    assert!(status == 400 && reply.contains("too long") && !reply.contains("76543"), "{reply}");
    assert_eq!(upstream.requests().len(), 1);
}

#[tokio::test]
async fn only_a_complaint_about_the_route_changes_the_wire_format() {
    for (status, message, expected) in [
        (400, "To use function tools, use /v1/responses or set reasoning_effort", Responses),
        (400, "model \"m\" is not accessible via the /chat/completions endpoint", Responses),
        (400, "The chatCompletion operation does not work with the specified model", Responses),
        (404, "Not found", Responses),
        (501, "Not implemented", Responses),
        (400, "The prompt is too long", Chat),
        (401, "Incorrect API key provided", Chat),
        (503, "Responses are slow today", Chat),
    ] {
        let upstream = mock::Provider::start(move |_| Reply::error(status, message));
        let served = enclave(&upstream, 9).await;
        served.ask(Chat, json!({})).await;
        assert_eq!(served.model_route().await, expected.route(), "{message}");
    }
}

#[tokio::test]
async fn the_format_changes_once_within_the_limit_and_no_later_call_can_tell() {
    let upstream = mock::Provider::start(|_| Reply::error(404, "Not found"));
    let provider = super::provider(&upstream, crate::values::Profile::OpenAi);
    let rules = Rules { model: Some("m".into()), max_requests: Some(2), max_tokens: None };
    for calls in 1..=2 {
        let served = Served::of(vec![provider.clone()], rules.clone(), Router::new()).await;
        assert_eq!(served.model_route().await, Chat.route());
        for wire in [Chat, Responses].repeat(4) {
            served.ask(wire, json!({})).await;
        }
        assert_eq!(served.model_route().await, Responses.route());
        assert_eq!(upstream.requests().len(), 2 * calls);
    }
}

#[tokio::test]
async fn a_wire_format_that_has_worked_is_kept() {
    let upstream = mock::Provider::start(|_| Reply::Text("hi".into()));
    let served = enclave(&upstream, 9).await;
    assert_eq!(served.ask(Chat, json!({})).await.0, 200);
    upstream.fix(Chat.route(), Reply::error(404, "Not found"));
    assert_eq!(served.ask(Chat, json!({})).await.0, 404);
    assert_eq!(served.model_route().await, Chat.route());
}
