//! The proxy between a real client and a mock provider.

use axum::Router;
use futures::future::join_all;
use serde_json::json;

use super::mock::{self, ACCOUNT_STATE, Reply};
use super::{KEY, Served, valid};
use crate::gateway::model::wire::Wire::{self, Chat, Messages, Responses};
use crate::gateway::model::{Provider, Rules, reply, request};
use crate::values::Profile;

const WIRES: [Wire; 3] = [Chat, Responses, Messages];
const JSON: &str = "content-type: application/json";
const EVENTS: &str = "content-type: text/event-stream";

async fn proxy(reply: Reply, rules: Rules) -> (mock::Provider, Served) {
    let upstream = mock::Provider::start(move |_| reply.clone());
    let served = Served::start(&upstream, rules, Router::new()).await;
    (upstream, served)
}

#[tokio::test]
async fn a_reply_keeps_its_text_and_totals_and_nothing_of_the_account() {
    let (_, served) = proxy(Reply::Text(format!("héllo {KEY}")), Rules::default()).await;
    for wire in WIRES {
        for stream in [false, true] {
            let (status, reply) = served.ask(wire, json!({"stream": stream})).await;
            assert_eq!(status, 200);
            assert_eq!(reply.contains("text/event-stream"), stream);
            assert!(reply.contains("héllo [key]") && reply.contains(r#"_tokens":100"#), "{reply}");
            assert!(
                !reply.contains(&ACCOUNT_STATE.to_string()) && !reply.contains("cache_read"),
                "{reply}"
            );
        }
    }
    assert_eq!(served.outcomes(6).await, ["ok"; 6]);
    let line = served.log.lock().unwrap()[0].clone();
    assert_eq!(
        line,
        json!({"route": Chat.route(), "status": 200, "ms": line["ms"], "outcome": "ok"})
    );
}

#[test]
fn extensions_and_stream_errors_tell_nothing_of_the_account() {
    let mut event = json!({"timings": {"cache_n": 77}, "copilot_usage": 77,
        "choices": [{"usage": {"cached_tokens": 77}}], "response": {
        "prompt_cache_diagnostics": 77, "usage": {"prompt_cache_hit_tokens": 77, "cost": 77},
        "error": {"code": "rate_limit_exceeded", "message": "Used 77"}, "output": [{"cache": 1}]}});
    reply::scrub(Responses, &mut event);
    assert!(!event.to_string().contains("77"), "{event}");
    assert_eq!(event["response"]["output"], json!([{"cache": 1}]));
}

#[tokio::test]
async fn the_provider_gets_our_key_and_no_header_or_query_of_the_containers() {
    let (upstream, served) = proxy(Reply::Text("hi".into()), Rules::default()).await;
    for wire in WIRES {
        let mut request =
            served.post(&format!("{}?planted", wire.route())).json(&valid(wire, json!({})));
        for name in
            ["authorization", "x-api-key", "openai-project", "user-agent", "anthropic-version"]
        {
            request = request.header(name, "planted");
        }
        let betas = "mcp-client-2025-11-20, effort-2025-11-24,planted";
        assert_eq!(request.header("anthropic-beta", betas).send().await.unwrap().status(), 200);
    }
    let seen = upstream.requests();
    assert!(!format!("{seen:?}").contains("planted"), "{seen:?}");
    assert_eq!(seen[0].headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(seen[2].headers["x-api-key"], KEY);
    assert_eq!(seen[2].headers["anthropic-beta"], "effort-2025-11-24");
}

#[tokio::test]
async fn only_the_profiles_routes_are_served() {
    let upstream = mock::Provider::start(|_| Reply::Hang);
    let provider = Provider::new(Profile::OpenAi, upstream.url("openai").parse().unwrap(), None);
    let served = Served::of(vec![provider.unwrap()], Rules::default(), Router::new()).await;
    for path in ["/v1/messages", "/v1/files", "/v1/responses/resp_1", "/v1/responses/"] {
        assert_eq!(served.post(path).json(&json!({})).send().await.unwrap().status(), 404);
    }
    assert!(upstream.requests().is_empty());
}

#[tokio::test]
async fn the_provider_sees_exactly_the_limit_and_the_log_stays_short() {
    let rules = Rules { max_requests: Some(5), ..Rules::default() };
    let (upstream, served) = proxy(Reply::Text("hi".into()), rules.clone()).await;
    assert_eq!(served.ask(Chat, json!({"web_search_options": {}})).await.0, 400);
    let replies = join_all((0..90).map(|n| served.ask(WIRES[n % 3], json!({})))).await;
    let spent =
        |(status, text): &&(u16, String)| *status == 400 && text.contains("max-model-requests");
    assert_eq!((upstream.requests().len(), replies.iter().filter(spent).count()), (5, 85));
    assert_eq!(served.outcomes(0).await.len(), 5 + 64);

    let next_call = Served::start(&upstream, rules, Router::new()).await;
    assert_eq!(next_call.ask(Chat, json!({})).await.0, 200);
}

#[tokio::test]
async fn an_oversized_request_is_not_sent() {
    let (upstream, served) = proxy(Reply::Hang, Rules::default()).await;
    let sent = served.post(Chat.route()).body(vec![b' '; request::MAX_BYTES + 1]).send().await;
    assert_eq!(sent.unwrap().status(), 400);
    assert!(served.outcomes(1).await[0].contains("32 MiB") && upstream.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_is_neither_followed_nor_passed_on() {
    let elsewhere = mock::Provider::start(|_| Reply::Text("hi".into()));
    let location = format!("location: {}/chat/completions", elsewhere.url("openai"));
    let (_, served) = proxy(Reply::Raw(307, location, String::new()), Rules::default()).await;
    let (status, reply) = served.ask(Chat, json!({})).await;
    assert!(status == 400 && !reply.contains("location") && elsewhere.requests().is_empty());
}

#[tokio::test]
async fn only_a_complaint_about_the_request_is_quoted_and_never_logged() {
    let error =
        json!({"error": {"message": format!("detail {KEY}"), "code": "context_length_exceeded"}});
    for (sent, passed) in [(400, 400), (401, 400), (403, 400), (429, 429), (503, 503)] {
        let (_, served) =
            proxy(Reply::Raw(sent, JSON.into(), error.to_string()), Rules::default()).await;
        let (status, reply) = served.ask(Chat, json!({})).await;
        assert_eq!(status, passed);
        assert_eq!(reply.contains("detail [key]") && reply.contains("context_length"), sent == 400);
        assert!(!reply.contains(KEY) && !reply.contains("retry-after"));
        let outcome = &served.outcomes(1).await[0];
        assert!(outcome.contains(&sent.to_string()) && !outcome.contains("detail"), "{outcome}");
    }
}

#[tokio::test]
async fn a_faulty_reply_fails_with_its_cause() {
    let raw = |header: &str, body: &str| Reply::Raw(200, header.into(), body.into());
    let cases = [
        (Reply::Cut, false, 502, "broke off"),
        (raw(JSON, "<html>"), false, 502, "not in its wire format"),
        (raw(JSON, &" ".repeat(17 << 20)), false, 502, "longer than"),
        (raw(EVENTS, "data: {}\n\n"), true, 0, "broke off"),
        (raw(EVENTS, "data: {\n\n"), true, 0, "not in its wire format"),
        (raw(EVENTS, "<html>\n"), true, 0, "not in its wire format"),
        (raw(EVENTS, "data: {\"error\":{}}\n\ndata: [DONE]\n\n"), true, 200, "reported an error"),
        (Reply::Cut, true, 0, "broke off"),
    ];
    for (reply, stream, status, cause) in cases {
        let (_, served) = proxy(reply, Rules::default()).await;
        assert_eq!(served.ask(Chat, json!({"stream": stream})).await.0, status, "{cause}");
        let outcome = &served.outcomes(1).await[0];
        assert!(outcome.contains(cause), "{outcome} is not {cause}");
    }
}

#[tokio::test]
async fn a_stream_passes_before_it_ends_and_is_logged_when_given_up() {
    let (_, served) = proxy(Reply::Endless, Rules::default()).await;
    let request = served.post(Messages.route()).json(&valid(Messages, json!({})));
    let mut response = request.send().await.unwrap();
    assert!(response.chunk().await.unwrap().unwrap().starts_with(b"event: message_start\n"));
    drop(response);
    assert!(served.outcomes(1).await[0].contains("had not finished"));
}
