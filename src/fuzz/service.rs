//! One HTTP request to a service's router, whose callers have tools that only take notes.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::Request;
use axum::http::request::Parts;
use futures::future::{BoxFuture, ready};
use futures::{FutureExt, stream};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use rmcp::model::{CallToolResult, JsonObject, Tool};
use serde_json::{Value, json};

use super::oracle;
use crate::event::Recorder;
use crate::gateway::mcp::Server;
use crate::gateway::mcp::http::{Callers, router_for};
use crate::gateway::toolbox::Toolbox;

const USUAL_HEAD: &str = "POST /mcp\nauthorization:Bearer ann-token\nhost:x\n\
    content-type:application/json\naccept:application/json, text/event-stream";

/// The callers `ann` and `bob`. Each has the token `NAME-token`, and one tool, `enclave_NAME`.
#[derive(Clone, Default)]
struct Team {
    tool: String,
    /// The `name` and `arguments` of each call that reached a tool.
    calls: Arc<Mutex<Vec<Value>>>,
}

/// The input is `METHOD PATH`, lines of `name:value`, an empty line and the body. A stranger's
/// body is never read, and a tool gets exactly the call that its own caller wrote.
pub fn service_request(data: &[u8]) {
    let Some(end) = data.windows(2).position(|pair| pair == b"\n\n") else { return };
    let (head, body) = (String::from_utf8_lossy(&data[..end]), &data[end + 2..]);
    let Some(parts) = parts(&head) else { return };
    let (team, was_read) = (Team::default(), Arc::new(AtomicBool::new(false)));
    let (status, response) = send(&team, parts.clone(), body, was_read.clone());
    let (calls, was_read) = (team.calls.lock().unwrap(), was_read.load(Ordering::Relaxed));

    assert!(status < 500, "{status} {response}");
    let Some(caller) = caller(&parts) else {
        return assert_eq!((status, &*response, was_read, calls.len()), (401, "", false, 0));
    };
    assert_ne!(status, 401);
    if parts.method != "POST" || parts.uri.path() != "/mcp" {
        return assert!(status >= 400 && !was_read && calls.is_empty());
    }
    let (tool, message) = (format!("enclave_{caller}"), oracle::read(body));
    assert!(calls.len() <= 1 && calls.iter().all(|call| call["name"] == tool));
    let Some(message) = message else {
        // An enclave's tool hears of a repeated key, so that it can refuse the request itself.
        return match calls.first() {
            Some(call) => assert!(call["arguments"].get("a repeated key").is_some()),
            None => assert!(status >= 400 || !response.contains(r#""result":"#), "{response}"),
        };
    };

    let arguments = Some(&message["params"]["arguments"]).filter(|given| !given.is_null());
    let wanted = json!({"name": tool, "arguments": arguments.unwrap_or(&json!({}))});
    if let Some(call) = calls.first() {
        assert!(message["method"] == "tools/call" && message["params"]["name"] == tool);
        assert_eq!(*call, wanted);
    }
    let id = message["id"].as_i64().map(Value::from);
    let usual = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": wanted});
    if head == USUAL_HEAD && message == usual && id.is_some() && wanted["arguments"].is_object() {
        assert_eq!((status, calls.len()), (200, 1), "{response}");
    }
    for event in response.lines().filter_map(|line| line.strip_prefix("data: ")) {
        let event = oracle::read(event.as_bytes()).unwrap();
        assert!(event["method"] == "notifications/progress" || event["id"] == message["id"]);
        let mut tools = event["result"]["tools"].as_array().into_iter().flatten();
        assert!(tools.all(|listed| listed["name"] == tool));
    }
}

fn parts(head: &str) -> Option<Parts> {
    let mut lines = head.split('\n');
    let (method, path) = lines.next()?.split_once(' ')?;
    let mut request = Request::builder().method(method).uri(path);
    for line in lines {
        let (name, value) = line.split_once(':')?;
        // An HTTP parser drops the blanks around a value.
        request = request.header(name, value.trim_ascii());
    }
    Some(request.body(()).ok()?.into_parts().0)
}

fn caller(parts: &Parts) -> Option<&'static str> {
    let header = parts.headers.get("authorization")?.as_bytes();
    let (scheme, token) = header.split_at_checked("bearer ".len())?;
    let token = scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())?;
    ["ann", "bob"].into_iter().find(|name| token == format!("{name}-token").as_bytes())
}

/// The response's status and body.
fn send(team: &Team, parts: Parts, body: &[u8], was_read: Arc<AtomicBool>) -> (u16, String) {
    let body = Bytes::copy_from_slice(body);
    let body = Body::from_stream(stream::once(async move {
        was_read.store(true, Ordering::Relaxed);
        Ok::<_, Infallible>(body)
    }));
    let router = TowerToHyperService::new(router_for(Arc::new(team.clone())));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        let response = router.call(Request::from_parts(parts, body)).await.unwrap();
        let status = response.status().as_u16();
        let body = axum::body::to_bytes(response.into_body(), 1 << 20).await.unwrap();
        (status, String::from_utf8(body.into()).unwrap())
    })
}

impl Callers for Team {
    fn identify<'a>(&'a self, bearer: &'a str) -> BoxFuture<'a, Option<(String, Server)>> {
        let name = bearer.strip_suffix("-token").filter(|name| ["ann", "bob"].contains(name));
        let caller = name.map(|name| {
            let tools = Self { tool: format!("enclave_{name}"), calls: self.calls.clone() };
            (name.into(), Server::new(vec![Box::new(tools)], Recorder::new(drop)))
        });
        ready(caller).boxed()
    }
}

impl Toolbox for Team {
    fn tools(&self) -> Vec<Tool> {
        vec![Tool::new(self.tool.clone(), "", JsonObject::new())]
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        self.calls.lock().unwrap().push(json!({"name": name, "arguments": arguments}));
        ready(CallToolResult::success(Vec::new())).boxed()
    }
}
