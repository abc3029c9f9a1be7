use std::net::SocketAddr;

use futures::FutureExt;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::*;
use crate::event::Recorder;
use crate::gateway::accept;
use crate::gateway::toolbox::Toolbox;

/// The token `NAME-token` belongs to the caller NAME, whose one tool is named after it. A call adds
/// to `started`, and returns after `release`.
#[derive(Clone)]
struct Team {
    name: String,
    started: Arc<Semaphore>,
    release: CancellationToken,
}

impl Callers for Team {
    fn identify<'a>(&'a self, bearer: &'a str) -> BoxFuture<'a, Option<(String, Server)>> {
        let caller = |name: &str| {
            let tools = Self { name: name.into(), ..self.clone() };
            (name.into(), Server::new(vec![Box::new(tools)], Recorder::new(drop)))
        };
        std::future::ready(bearer.strip_suffix("-token").map(caller)).boxed()
    }
}

impl Toolbox for Team {
    fn tools(&self) -> Vec<Tool> {
        vec![Tool::new(self.name.clone(), "", JsonObject::new())]
    }

    fn call<'a>(&'a self, _: &'a str, _: JsonObject) -> BoxFuture<'a, CallToolResult> {
        self.started.add_permits(1);
        let done = |()| CallToolResult::success(vec![ContentBlock::text("done")]);
        self.release.cancelled().map(done).boxed()
    }
}

struct Service {
    address: SocketAddr,
    team: Team,
    shutdown: CancellationToken,
    serving: JoinHandle<anyhow::Result<()>>,
}

impl Service {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, shutdown) = (listener.local_addr().unwrap(), CancellationToken::new());
        let started = Arc::new(Semaphore::new(0));
        let team = Team { name: String::new(), started, release: CancellationToken::new() };
        let router = router_for(Arc::new(team.clone()));
        let serving = tokio::spawn(accept::serve(listener, router, None, shutdown.clone()));
        Self { address, team, shutdown, serving }
    }

    async fn write(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    async fn send(&self, caller: &str, mut message: Value) -> TcpStream {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        self.write(&(head(caller, body.len()) + &body)).await
    }

    /// Returns once the tool has been called.
    async fn call(&self, caller: &str, id: usize) -> TcpStream {
        let params = json!({"name": caller, "_meta": {"progressToken": id}});
        let message = json!({"id": id, "method": "tools/call", "params": params});
        let stream = self.send(caller, message).await;
        self.team.started.acquire().await.unwrap().forget();
        stream
    }

    async fn list(&self, caller: &str) -> String {
        response(self.send(caller, json!({"id": 0, "method": "tools/list"})).await).await
    }
}

fn head(caller: &str, length: usize) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nHost: pinhole.example\r\nAuthorization: Bearer {caller}-token\r\n\
         Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
         Content-Length: {length}\r\n\r\n"
    )
}

async fn response(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn a_caller_has_its_own_tools_and_anyone_else_learns_nothing() {
    let service = Service::start().await;
    let tools = service.list("ann").await;
    assert!(tools.contains(r#""name":"ann""#), "{tools}");
    let other = json!({"id": 1, "method": "tools/call", "params": {"name": "ann"}});
    assert!(response(service.send("bob", other).await).await.contains("there is no tool"));

    // None of these sends the body that it announces.
    let wrong = head("ann", 10).replace("-token", "");
    for request in [
        wrong.replace("/mcp", "/elsewhere"),
        wrong.replace("POST", "GET"),
        wrong.replace("Authorization", "Other"),
        head("ann", 10).replace("Bearer", "Basic"),
        wrong,
    ] {
        let text = response(service.write(&request).await).await;
        assert!(text.starts_with("HTTP/1.1 401") && text.ends_with("\r\n\r\n"), "{text}");
    }
    let padded = head("ann", 0).replace("pinhole.example", &"x".repeat(33 << 10));
    assert!(response(service.write(&padded).await).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn a_caller_cancels_its_own_requests_and_no_others() {
    let service = Service::start().await;
    let (ann, bob) = (service.call("ann", 1).await, service.call("bob", 1).await);
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}});
    response(service.send("bob", cancel).await).await;
    assert!(response(bob).await.contains("the call was cancelled"));
    service.team.release.cancel();
    assert!(response(ann).await.contains("done"));
}

#[tokio::test]
async fn a_caller_at_its_limit_is_refused_and_keeps_nobody_else_out() {
    let service = Service::start().await;
    let mut calls = Vec::new();
    for id in 0..MAX_OPEN_REQUESTS {
        calls.push(service.call("ann", id).await);
    }
    let refusal = service.list("ann").await;
    assert!(refusal.starts_with("HTTP/1.1 429") && refusal.contains("32 requests"), "{refusal}");
    assert!(service.list("bob").await.starts_with("HTTP/1.1 200"));

    service.team.release.cancel();
    response(calls.remove(0)).await;
    assert!(service.list("ann").await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_stalled_head_or_body_is_given_up_while_a_call_gets_progress() {
    let service = Service::start().await;
    let call = service.call("ann", 1).await;
    let (idle, stalled) = (service.write("POST /m").await, service.write(&head("ann", 9)).await);
    let refusal = response(stalled).await;
    assert!(refusal.starts_with("HTTP/1.1 408") && refusal.contains("within 10 s"), "{refusal}");
    response(idle).await;

    service.team.release.cancel();
    let text = response(call).await;
    assert!(text.contains(r#""progress":2.0"#) && text.contains("done"), "{text}");
}

#[tokio::test]
async fn shutting_down_finishes_open_requests_and_waits_for_no_stranger() {
    let service = Service::start().await;
    let (idle, call) = (service.write("").await, service.call("ann", 1).await);
    service.shutdown.cancel();
    assert_eq!(response(idle).await, "");
    assert!(TcpStream::connect(service.address).await.is_err() && !service.serving.is_finished());
    service.team.release.cancel();
    assert!(response(call).await.contains("done"));
    service.serving.await.unwrap().unwrap();
}
