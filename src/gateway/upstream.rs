//! One of the workflow's `mcp-servers`. It runs outside the container, with its secrets.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, Tool};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::toolbox::Toolbox;
use crate::event::{Event, Recorder};
use crate::http;
use crate::workflow::{McpServer, Transport};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// What a server gets of the operator's environment, beside its own `env`.
const INHERITED: [&str; 9] = [
    "PATH",
    "HOME",
    "LANG",
    "TMPDIR",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

pub struct Upstream {
    name: String,
    client: RunningService<RoleClient, ()>,
    /// Each tool as the agent sees it, and the server's own name for it.
    tools: Vec<(Tool, String)>,
    /// A server's complaint may quote one.
    secrets: Vec<String>,
    recorder: Recorder,
    _processes: Processes,
}

/// A server's process group, killed when this is dropped: one that hangs would not see its input close.
struct Processes(Option<Pid>);

impl Drop for Processes {
    fn drop(&mut self) {
        self.0.map(|group| killpg(group, Signal::SIGKILL));
    }
}

/// Fills in each `${{ secrets.X }}` from the variable X. Returns the values, to be masked in outputs.
pub fn fill_secrets(server: &mut McpServer) -> Result<Vec<String>> {
    let texts: Vec<&mut String> = match &mut server.transport {
        Transport::Stdio { args, env, .. } => args.iter_mut().chain(env.values_mut()).collect(),
        Transport::Http { url, headers } => headers.values_mut().chain([url]).collect(),
    };
    let mut secrets = Vec::new();
    for text in texts {
        let mut parts = text.split("${{");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let reference = part
                .split_once("}}")
                .and_then(|(inner, rest)| Some((inner.trim().strip_prefix("secrets.")?, rest)));
            let (name, rest) = reference.with_context(|| {
                format!("mcp-servers: {}: only ${{{{ secrets.X }}}} is understood", server.name)
            })?;
            let secret = std::env::var(name).ok().with_context(|| {
                format!("mcp-servers: {}: set the variable {name}", server.name)
            })?;
            filled += &[&secret, rest].concat();
            secrets.push(secret);
        }
        *text = filled;
    }
    Ok(secrets)
}

impl Upstream {
    pub async fn start(
        server: McpServer,
        secrets: Vec<String>,
        recorder: Recorder,
    ) -> Result<Self> {
        let mut processes = Processes(None);
        let listed = async {
            let client = connect(server.transport, &mut processes).await?;
            let tools = client.list_all_tools().await.ok().context("it gave no list of tools")?;
            anyhow::Ok((client, tools))
        };
        let listed =
            timeout(START_TIMEOUT, listed).await.context("it did not answer in time").flatten();
        let (client, tools) =
            listed.with_context(|| format!("the MCP server {} is not available", server.name))?;
        for name in server
            .allowed
            .iter()
            .filter(|name| *name != "*" && !tools.iter().any(|tool| tool.name == **name))
        {
            tracing::warn!("the MCP server {} has no tool {name}", server.name);
        }
        let is_allowed =
            |tool: &Tool| server.allowed.iter().any(|name| name == "*" || *name == tool.name);
        let tools = tools
            .into_iter()
            .filter(is_allowed)
            .map(|tool| (tool.clone(), tool.name.into()))
            .collect();
        Ok(Self { name: server.name, client, tools, secrets, recorder, _processes: processes })
    }

    /// Puts the server's name before that of each tool that one of `others` has too.
    pub fn avoid(&mut self, others: &[Box<dyn Toolbox>]) {
        let taken: Vec<_> =
            others.iter().flat_map(|toolbox| toolbox.tools()).map(|tool| tool.name).collect();
        for (tool, own_name) in self.tools.iter_mut().filter(|(tool, _)| taken.contains(&tool.name))
        {
            tool.name = format!("{}_{own_name}", self.name).into();
        }
    }
}

/// The library's errors may quote the URL, which may hold a secret, so they are not passed on.
async fn connect(
    transport: Transport,
    processes: &mut Processes,
) -> Result<RunningService<RoleClient, ()>> {
    let client = match transport {
        Transport::Stdio { command: program, args, env } => {
            let inherited =
                INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            let mut command = Command::new(&program);
            // In the workspace, it would load whatever modules the agent put there.
            command
                .args(args)
                .env_clear()
                .envs(inherited)
                .envs(env)
                .current_dir("/")
                .process_group(0);
            // Its standard error may quote its secrets, and the agent can read ours.
            let child = TokioChildProcess::builder(command).stderr(Stdio::null()).spawn();
            let (child, _) = child.with_context(|| format!("cannot run {program}"))?;
            processes.0 = child.id().map(|id| Pid::from_raw(id as i32));
            ().serve(child).await
        }
        Transport::Http { url, headers } => {
            let headers =
                headers.into_iter().map(|(name, value)| Ok((name.parse()?, value.parse()?)));
            let config = StreamableHttpClientTransportConfig::with_uri(url)
                .custom_headers(headers.collect::<Result<_>>()?);
            ().serve(StreamableHttpClientTransport::with_client(http::client().build()?, config))
                .await
        }
    };
    client.ok().context(
        "it did not complete MCP's handshake; run it by hand in /, or check its url and headers",
    )
}

impl Toolbox for Upstream {
    fn tools(&self) -> Vec<Tool> {
        self.tools.iter().map(|(tool, _)| tool.clone()).collect()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let call = async move {
            let (_, own_name) =
                self.tools.iter().find(|(tool, _)| tool.name == name).ok_or("has no such tool")?;
            let request = CallToolRequestParams::new(own_name.clone()).with_arguments(arguments);
            let result = timeout(CALL_TIMEOUT, self.client.call_tool(request)).await;
            match result.map_err(|_| "did not answer in time")? {
                Err(rmcp::ServiceError::McpError(refusal)) => {
                    let secrets = self.secrets.iter().filter(|secret| !secret.is_empty());
                    let masked = secrets.fold(refusal.message.into_owned(), |text, secret| {
                        text.replace(secret, "***")
                    });
                    Ok(CallToolResult::error(vec![ContentBlock::text(masked)]))
                }
                result => result.map_err(|_| "has stopped"),
            }
        };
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
            let explain = |problem| {
                vec![ContentBlock::text(format!("The MCP server {} {problem}.", self.name))]
            };
            result.unwrap_or_else(|problem| CallToolResult::error(explain(problem)))
        };
        call.map(conclude).boxed()
    }
}
