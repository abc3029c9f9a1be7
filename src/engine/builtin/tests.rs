//! The built-in engine, through the proxy, against a mock provider.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::tools::{MAX_OUTPUT_BYTES, MAX_TOTAL_BYTES, Tools};
use super::{Conversation, command, run};
use crate::engine::tests::task;
use crate::engine::{Gateway, Task, Wire};
use crate::gateway::model::Rules;
use crate::gateway::model::tests::Served;
use crate::gateway::model::tests::mock::{Provider, Reply};
use crate::values::{Engine, Profile};

/// One for each wire format, and one for each way in which a server wants its reasoning back.
const MODELS: [&str; 6] =
    ["m", "gpt-6-sol", "claude-opus", "google/gemini-3-pro", "deepseek-v4", "magistral-medium"];

struct Repository {
    folder: tempfile::TempDir,
    marker: String,
}

impl Repository {
    fn new() -> Self {
        let (folder, marker) =
            (tempfile::tempdir().unwrap(), format!("m{:x}", getrandom::u64().unwrap()));
        fs::write(folder.path().join("-a $(b).txt"), format!("first\n-x {marker}\n")).unwrap();
        fs::create_dir_all(folder.path().join("src").join(&marker)).unwrap();
        Self { folder, marker }
    }

    async fn ask(&self, model: &Provider, name: &str, beside: Router) -> Result<String, String> {
        let rules = Rules { model: Some(name.into()), max_requests: Some(4), max_tokens: None };
        let gateway = Gateway::new(Served::start(model, rules, beside).await.url).unwrap();
        let task =
            Task { profile: Profile::default_for(Engine::Builtin, name), ..task(Engine::Builtin) };
        run(&task, &gateway, self.folder.path()).await.map_err(|error| error.to_string())
    }

    async fn tools(&self) -> Tools {
        let served = Served::start(&in_turn([]), Rules::default(), Router::new()).await;
        Tools::new(&Gateway::new(served.url).unwrap(), self.folder.path()).await.unwrap()
    }
}

/// Gives these replies, and then the last one again.
fn in_turn<const N: usize>(replies: [Reply; N]) -> Provider {
    let next = AtomicUsize::new(0);
    Provider::start(move |_| replies[next.fetch_add(1, Ordering::Relaxed).min(N - 1)].clone())
}

fn text(text: &str) -> Reply {
    Reply::Text(text.into())
}

fn failure(status: u16) -> Reply {
    Reply::Raw(status, "content-type: text/plain".into(), String::new())
}

#[tokio::test]
async fn each_tool_shows_the_model_the_repository() {
    let repository = Repository::new();
    let actions = [
        Reply::Call("read".into(), json!({"path": "-a $(b).txt", "line": 2})),
        Reply::Call("list".into(), json!({"path": "src"})),
        Reply::Call("search".into(), json!({"pattern": "-x (m|n)"})),
        Reply::Shell("cat ./*.txt >&2".into()),
    ];
    for name in MODELS {
        for action in &actions {
            let model = Provider::expecting(action.clone(), &repository.marker, "true");
            assert_eq!(repository.ask(&model, name, Router::new()).await.unwrap(), "true");
            let first = model.requests()[0].body.to_string();
            assert!(first.contains(r#"{\"type\":\"boolean\"}"#) && first.contains("Is it so?"));
        }
    }
}

#[tokio::test]
async fn the_gateways_tools_are_offered_too() {
    let repository = Repository::new();
    let marker = repository.marker.clone();
    let mcp = post(async move |Json(request): Json<Value>| {
        let params = &request["params"];
        let result = match request["method"].as_str().unwrap() {
            "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                "serverInfo": {"name": "mock", "version": "1"}}),
            "tools/list" => {
                json!({"tools": [{"name": "issue_read", "inputSchema": {"type": "object"}}]})
            }
            "tools/call" if params["arguments"]["issue_number"] == 7 => {
                json!({"content": [{"type": "text", "text": marker}]})
            }
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
    });
    let action = Reply::Call("issue_read".into(), json!({"issue_number": 7}));
    let model = Provider::expecting(action, &repository.marker, "true");
    let answer = repository.ask(&model, "m", Router::new().route("/mcp", mcp)).await;
    assert_eq!(answer.unwrap(), "true");
    assert_eq!(model.requests()[0].tools().len(), 5);
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_asked_for_twice_more() {
    for name in MODELS {
        let model = in_turn([text(""), text("\"yes\""), text("false")]);
        assert_eq!(Repository::new().ask(&model, name, Router::new()).await.unwrap(), "false");
        assert!(model.requests().last().unwrap().body.to_string().contains("is not true or false"));

        let model = in_turn([text("true, since")]);
        assert_eq!(
            Repository::new().ask(&model, name, Router::new()).await.unwrap(),
            "true, since"
        );
        let turned_down = usize::from(name == "gpt-6-sol");
        assert_eq!(model.requests().len(), 3 + turned_down);
    }
}

#[tokio::test]
async fn a_busy_provider_is_retried_and_a_refusing_one_is_not() {
    let ask = async |model| Repository::new().ask(&model, "m", Router::new()).await;
    assert_eq!(ask(in_turn([failure(429), failure(503), text("true")])).await.unwrap(), "true");
    assert!(ask(in_turn([failure(401), text("true")])).await.unwrap_err().contains("the key"));
    let restless = in_turn([Reply::Shell("true".into())]);
    assert!(ask(restless).await.unwrap_err().contains("max-model-requests"));
}

#[test]
fn a_comment_before_the_answer_and_reasoning_without_content_are_left_out() {
    let said = |text| {
        json!({"type": "message", "role": "assistant",
        "content": [{"type": "output_text", "text": text}]})
    };
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let reply = json!({"output": [reasoning, said("Let me think."), said("true")]});
    let mut conversation = Conversation::new(&task(Engine::Builtin), Wire::Responses, &[]);
    assert_eq!(conversation.add_reply(&reply).unwrap().text, "true");
    assert!(!conversation.request()["input"].to_string().contains("rs_1"));
}

#[tokio::test]
async fn a_mistaken_call_is_explained_to_the_model() {
    let mut tools = Repository::new().tools().await;
    assert_eq!(tools.call("write", json!({})).await, "[there is no such tool]");
    assert_eq!(tools.call("read", json!("{")).await, "[the arguments must be a JSON object]");
    assert_eq!(tools.call("shell", json!({"command": 1})).await, "[`command` must be a string]");
}

#[tokio::test]
async fn output_is_bounded_for_each_call_and_in_all() {
    let repository = Repository::new();
    let mut tools = repository.tools().await;
    for _ in 0..MAX_TOTAL_BYTES / MAX_OUTPUT_BYTES {
        let output = tools.call("shell", json!({"command": "yes é"})).await;
        assert!(
            output.len() < MAX_OUTPUT_BYTES + 100 && output.contains("[cut off after 5461 whole")
        );
    }
    assert!(tools.call("list", json!({})).await.contains("give your answer now"));
}

#[tokio::test]
async fn a_command_ends_with_all_that_it_started() {
    let run = async |script, timeout| {
        command::run("sh", &["-c", script], ".".as_ref(), 99, timeout).await.unwrap()
    };
    assert_eq!(
        run("sleep 900 & printf a; exit 3", Duration::from_secs(600)).await,
        "a\n[exit status: 3]"
    );
    assert_eq!(run("sleep 900", Duration::from_millis(20)).await, "\n[stopped after 20ms]");
}
