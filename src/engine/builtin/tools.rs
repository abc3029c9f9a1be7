//! The model's tools: four over the snapshot, and the gateway's. They check no path, since the
//! enclave is what confines them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::ServiceExt;
use rmcp::model::{CallToolRequestParams, JsonObject, Tool};
use rmcp::service::{RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};

use super::command;
use crate::engine::Gateway;

pub const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// Room for a whole page of issues, which cannot be read in parts as a file can.
const MAX_REMOTE_BYTES: usize = 128 << 10;
/// The limit on all calls together: about 100,000 tokens, which leaves a hosted model room to answer.
pub const MAX_TOTAL_BYTES: usize = 384 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Tools {
    directory: PathBuf,
    remote: Option<Remote>,
    total_bytes: usize,
}

struct Remote {
    service: RunningService<RoleClient, ()>,
    tools: Vec<Tool>,
}

impl Tools {
    pub async fn new(gateway: &Gateway, directory: &Path) -> Result<Self> {
        let remote = match gateway.mcp_url().await? {
            Some(url) => Some(
                Remote::connect(gateway, url).await.context("cannot list the gateway's tools")?,
            ),
            None => None,
        };
        Ok(Self { directory: directory.to_owned(), remote, total_bytes: 0 })
    }

    pub fn list(&self) -> Vec<Tool> {
        let text = |description: &str| json!({"type": "string", "description": description});
        let tool = |name: &'static str,
                    description: &'static str,
                    required: &[&str],
                    properties: Value| {
            let schema = json!({"type": "object", "properties": properties, "required": required});
            Tool::new(name, description, rmcp::model::object(schema))
        };
        let line = json!({"type": "integer", "description": "The line to start at; 1 by default"});
        let within = text("A file or folder; the whole repository by default");
        let local = [
            tool(
                "read",
                "Reads a text file.",
                &["path"],
                json!({"path": text("The file"), "line": line}),
            ),
            tool(
                "list",
                "Lists a folder.",
                &[],
                json!({"path": text("The folder; the top by default")}),
            ),
            tool(
                "search",
                "Finds the lines that match a pattern, with their files and numbers.",
                &["pattern"],
                json!({"pattern": text("An extended regular expression"), "path": within}),
            ),
            tool(
                "shell",
                "Runs a command in sh, with python3, coreutils, grep, find and sed. /tmp is writable.",
                &["command"],
                json!({"command": text("The command")}),
            ),
        ];
        local
            .into_iter()
            .chain(self.remote.iter().flat_map(|remote| remote.tools.clone()))
            .collect()
    }

    /// Runs a tool, and returns the text that the model gets. An error is returned as text too, so
    /// that the model can correct its call.
    pub async fn call(&mut self, name: &str, arguments: Value) -> String {
        if self.total_bytes >= MAX_TOTAL_BYTES {
            return "[there is no room for more output: give your answer now]".into();
        }
        let mut output = self.run(name, arguments).await.unwrap_or_else(|e| format!("[{e:#}]"));
        let most = self.remote_for(name).map_or(MAX_OUTPUT_BYTES, |_| MAX_REMOTE_BYTES);
        if output.len() > most {
            output.truncate(output.floor_char_boundary(most));
            let lines = output.matches('\n').count();
            output +=
                &format!("\n[cut off after {lines} whole lines: ask for less, or for the rest]");
        } else if output.is_empty() {
            output += "[no output]";
        }
        self.total_bytes += output.len();
        output
    }

    fn remote_for(&self, name: &str) -> Option<&Remote> {
        self.remote.as_ref().filter(|remote| remote.tools.iter().any(|tool| tool.name == name))
    }

    async fn run(&self, name: &str, arguments: Value) -> Result<String> {
        let Value::Object(arguments) = arguments else {
            bail!("the arguments must be a JSON object")
        };
        let text = |key: &str| {
            arguments
                .get(key)
                .and_then(Value::as_str)
                .with_context(|| format!("`{key}` must be a string"))
        };
        let path = text("path").ok().filter(|path| !path.is_empty()).unwrap_or(".");
        let line = format!("+{}", arguments.get("line").and_then(Value::as_u64).unwrap_or(1));
        let (program, words): (_, &[&str]) = match (name, self.remote_for(name)) {
            ("read", _) => ("tail", &["-n", &line, "--", text("path")?]),
            ("list", _) => ("ls", &["-Ap", "--", path]),
            ("search", _) => ("grep", &["-rnIHE", "-e", text("pattern")?, "--", path]),
            ("shell", _) => ("sh", &["-c", "--", text("command")?]),
            (_, Some(remote)) => return remote.call(name, arguments).await,
            _ => bail!("there is no such tool"),
        };
        Ok(command::run(program, words, &self.directory, MAX_OUTPUT_BYTES, TIMEOUT).await?)
    }
}

impl Remote {
    async fn connect(gateway: &Gateway, url: String) -> Result<Self> {
        let config = StreamableHttpClientTransportConfig::with_uri(url);
        let transport = StreamableHttpClientTransport::with_client(gateway.client.clone(), config);
        let service = ().serve(transport).await?;
        Ok(Self { tools: service.list_all_tools().await?, service })
    }

    async fn call(&self, name: &str, arguments: JsonObject) -> Result<String> {
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        let result = self.service.call_tool(request).await?;
        let texts = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()));
        Ok(texts.collect::<Vec<_>>().join("\n"))
    }
}
