//! One of the workflow's `mcp-servers`. It runs outside the container, with its secrets.
//!
//! Guarantees that the agent reaches only the `allowed` tools, that every call ends within the
//! workflow's timeouts, and that what comes back has its secrets masked. Relies on the server
//! itself: it is not confined, and whatever it chooses to tell the agent is not metered.

mod authorized;
mod connection;
mod secrets;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, Tool};
use tokio::time::timeout;

use self::connection::{Connection, connect};
use self::secrets::Secrets;
pub use self::secrets::fill_secrets;
use super::toolbox::Toolbox;
use crate::event::{Event, Recorder};
use crate::workflow::{McpServer, Timeouts};

pub struct Upstream {
    name: String,
    connection: Connection,
    /// Each tool as the agent sees it, and the server's own name for it.
    tools: Vec<(Tool, String)>,
    timeouts: Timeouts,
    secrets: Secrets,
    recorder: Recorder,
}

impl Upstream {
    /// `to_mask` holds the secrets that the agent must not be shown.
    pub async fn start(
        server: McpServer,
        to_mask: Vec<String>,
        recorder: Recorder,
    ) -> Result<Self> {
        let McpServer { name, allowed, transport, timeouts, .. } = server;
        let secrets = Secrets::default();
        to_mask.iter().for_each(|secret| secrets.add(secret));
        let listed = async {
            let connection = connect(transport, &secrets).await?;
            let tools = connection.client.list_all_tools().await.ok();
            anyhow::Ok((connection, tools.context("it gave no list of tools")?))
        };
        let listed = timeout(timeouts.start, listed).await.context("it did not answer in time");
        let (connection, tools) =
            listed.flatten().with_context(|| format!("the MCP server {name} is not available"))?;
        for wanted in allowed.iter().filter(|wanted| *wanted != "*") {
            if !tools.iter().any(|tool| tool.name == **wanted) {
                tracing::warn!("the MCP server {name} has no tool {wanted}");
            }
        }
        let tools = tools
            .into_iter()
            .filter(|tool| allowed.iter().any(|wanted| wanted == "*" || *wanted == tool.name))
            .filter_map(|tool| Some((secrets.mask(tool.clone(), false)?, tool.name.into())))
            .collect();
        Ok(Self { name, connection, tools, timeouts, secrets, recorder })
    }

    /// Puts the server's name before that of each tool that one of `others` has too.
    pub fn rename_clashes(&mut self, others: &[Box<dyn Toolbox>]) {
        for (tool, _) in &mut self.tools {
            if others.iter().any(|other| other.offers(&tool.name)) {
                tool.name = format!("{}_{}", self.name, tool.name).into();
            }
        }
    }

    /// The server's result, or else the end of a sentence that says why there is none.
    async fn forward(&self, name: &str, arguments: JsonObject) -> Result<CallToolResult, &str> {
        let (_, own_name) =
            self.tools.iter().find(|(tool, _)| tool.name == name).ok_or("has no such tool")?;
        let request = CallToolRequestParams::new(own_name.clone()).with_arguments(arguments);
        let client = &self.connection.client;
        let fell_silent = async {
            while timeout(self.timeouts.silence, client.service().0.notified()).await.is_ok() {}
        };
        let answered = tokio::select! {
            answered = timeout(self.timeouts.call, client.call_tool(request)) => answered.ok(),
            () = fell_silent => None,
        };
        let result = match answered.ok_or("did not answer in time")? {
            Ok(result) => result,
            Err(ServiceError::McpError(refusal)) => failure(refusal.message.into_owned()),
            Err(_) if client.is_transport_closed() => return Err("has stopped"),
            Err(_) => return Err("gave no answer; the call may be tried again"),
        };
        let is_error = result.is_error == Some(true);
        self.secrets.mask(result, is_error).ok_or("gave an answer that holds a secret")
    }
}

impl Toolbox for Upstream {
    fn tools(&self) -> Vec<Tool> {
        self.tools.iter().map(|(tool, _)| tool.clone()).collect()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let conclude = move |result: Result<CallToolResult, &str>| {
            let outcome = match &result {
                Ok(result) if result.is_error == Some(true) => "refused the call",
                Ok(_) => "ok",
                Err(problem) => problem,
            };
            self.recorder.record(Event::Mcp {
                server: self.name.clone(),
                tool: name.into(),
                outcome: outcome.into(),
            });
            result.unwrap_or_else(|problem| {
                failure(format!("The MCP server {} {problem}.", self.name))
            })
        };
        self.forward(name, arguments).map(conclude).boxed()
    }
}

fn failure(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::gateway::{accept, mcp};
    use crate::workflow::Transport;

    /// Answers after two reports of progress.
    struct Slow;

    impl Toolbox for Slow {
        fn tools(&self) -> Vec<Tool> {
            vec![Tool::new("slow", "", JsonObject::new())]
        }

        fn call<'a>(&'a self, _: &'a str, _: JsonObject) -> BoxFuture<'a, CallToolResult> {
            let done = |()| CallToolResult::structured(json!({"done": true}));
            tokio::time::sleep(Duration::from_secs(5)).map(done).boxed()
        }
    }

    #[tokio::test]
    async fn progress_extends_a_call_but_not_past_its_limit() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let server = mcp::Server::new(vec![Box::new(Slow)], Recorder::new(drop));
        let router = mcp::http::router(server, None);
        tokio::spawn(accept::serve(listener, router, None, CancellationToken::new()));
        let is_answered = async |silence, call| {
            let [start, silence, call] = [60, silence, call].map(Duration::from_secs);
            let server = McpServer {
                is_required: false,
                name: "test".into(),
                allowed: vec!["*".into()],
                transport: Transport::Http { url: url.clone(), headers: [].into(), audience: None },
                timeouts: Timeouts { start, call, silence },
            };
            let upstream = Upstream::start(server, Vec::new(), Recorder::new(drop)).await.unwrap();
            upstream.call("slow", JsonObject::new()).await.structured_content.is_some()
        };
        let answered = tokio::join!(is_answered(4, 60), is_answered(1, 60), is_answered(4, 3));
        assert_eq!(answered, (true, false, false));
    }
}
