//! A request to the mock provider, read the same way in all three wire formats.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Reply, items};

/// What the provider received.
#[derive(Clone, Debug)]
pub struct Request {
    /// With the query, if any.
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    /// Null if it was not JSON.
    pub body: Value,
}

impl Request {
    /// The key, from either vendor's header.
    pub fn key(&self) -> &str {
        let bearer = self.headers.get("authorization").and_then(|v| v.strip_prefix("Bearer "));
        bearer.or(self.headers.get("x-api-key").map(String::as_str)).unwrap_or_default()
    }

    /// Whether the model's name holds `word`.
    pub(super) fn is_for(&self, word: &str) -> bool {
        self.body["model"].as_str().is_some_and(|model| model.contains(word))
    }

    /// The output of each tool call so far.
    pub fn tool_results(&self) -> Vec<String> {
        let history = items(&self.body["messages"]).chain(items(&self.body["input"]));
        let parts = history.flat_map(|item| [item].into_iter().chain(items(&item["content"])));
        let results = parts.filter_map(|part| match part["type"].as_str() {
            Some("function_call_output" | "custom_tool_call_output") => Some(&part["output"]),
            Some("tool_result") => Some(&part["content"]),
            _ => (part["role"] == "tool").then(|| &part["content"]),
        });
        results.map(|text| text.as_str().map_or_else(|| text.to_string(), str::to_owned)).collect()
    }

    /// The name of each tool on offer, and its namespace or null.
    pub fn tools(&self) -> Vec<(&str, &Value)> {
        let lists = items(&self.body["input"]).chain([&self.body]);
        let mut tools = Vec::new();
        for tool in lists.flat_map(|holder| items(&holder["tools"])) {
            if tool["type"] == "namespace" {
                let names = items(&tool["tools"]).filter_map(|inner| inner["name"].as_str());
                tools.extend(names.map(|name| (name, &tool["name"])));
            } else if let Some(name) = tool.get("function").unwrap_or(tool)["name"].as_str() {
                tools.push((name, &Value::Null));
            }
        }
        tools
    }

    pub(super) fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split(' ').nth(1));
        let path = path.ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> =
            fields.map(|(k, v)| (k.to_lowercase(), v.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
        reader.read_exact(&mut body)?;
        Ok(Self { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
    }

    /// What the model says, as an output item of Responses. The other formats are made from it.
    pub(super) fn item(&self, reply: &Reply) -> Value {
        let id = format!("call_{}", self.tool_results().len());
        let tools = self.tools();
        let offered = |name: &str| tools.iter().any(|(tool, _)| *tool == name);
        let (wanted, arguments) = match reply {
            Reply::Call(name, arguments) => (name.as_str(), arguments.clone()),
            Reply::Shell(command) if offered("shell") => ("shell", json!({"command": command})),
            Reply::Shell(command) if offered("Bash") => ("Bash", json!({"command": command})),
            Reply::Shell(command) if offered("bash") => {
                ("bash", json!({"command": command, "description": "Look"}))
            }
            Reply::Shell(command) => ("exec_command", json!({"cmd": command})),
            _ => {
                let text = if let Reply::Text(text) = reply { text } else { "true" };
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                return json!({"type": "message", "id": "msg_1", "role": "assistant",
                    "status": "completed", "content": content});
            }
        };
        let tool = tools.iter().find(|(name, _)| *name == wanted);
        let tool = tool.or_else(|| tools.iter().find(|(name, _)| name.ends_with(wanted)));
        if tool.is_none() && offered("exec") {
            // Codex has its newer models call tools from JavaScript.
            let name = format!("ALL_TOOLS.find(tool => tool.name.endsWith({wanted:?})).name");
            let input = format!("text(await tools[{name}]({arguments}))");
            return json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": input});
        }
        let (name, namespace) = tool.copied().unwrap_or((wanted, &Value::Null));
        let mut call = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id,
            "name": name, "arguments": arguments.to_string(), "status": "completed"});
        if !namespace.is_null() {
            call["namespace"] = namespace.clone();
        }
        call
    }
}
