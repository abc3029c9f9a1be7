//! MCP clients that show exactly what is on the wire.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub const TOKEN: &str = "a-token-for-tests";

pub fn message(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn tool_call(id: u64, tool: &str, arguments: &Value) -> Value {
    message(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

pub fn cancellation(id: u64) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

/// `pinhole serve` on standard I/O.
pub struct Piped {
    pub server: Child,
    output: Lines<BufReader<ChildStdout>>,
    stderr: BufReader<ChildStderr>,
    warnings: String,
    early: HashMap<String, Value>,
    pub notifications: Vec<Value>,
}

impl Piped {
    pub fn start(mut serve: Command) -> Self {
        let mut server = serve
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap()).lines();
        let stderr = BufReader::new(server.stderr.take().unwrap());
        let mut client = Self {
            server,
            output,
            stderr,
            warnings: String::new(),
            early: HashMap::new(),
            notifications: Vec::new(),
        };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.request("initialize", hello)["protocolVersion"], "2025-06-18");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into().to_string();
        while !self.early.contains_key(&id) {
            let message: Value =
                serde_json::from_str(&self.output.next().unwrap().unwrap()).unwrap();
            match message.get("method") {
                Some(_) => self.notifications.push(message),
                None => drop(self.early.insert(message["id"].to_string(), message)),
            }
        }
        self.early.remove(&id).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(message(0, method, params));
        self.response(0)["result"].take()
    }

    /// The structured content of the result.
    pub fn tool(&mut self, name: &str, arguments: &Value) -> Value {
        self.send(tool_call(0, name, arguments));
        self.response(0)["result"]["structuredContent"].take()
    }

    pub fn wait_for_warning(&mut self, text: &str) {
        while !self.warnings.contains(text) {
            assert!(self.stderr.read_line(&mut self.warnings).unwrap() > 0, "{}", self.warnings);
        }
    }

    /// Closes standard input, and returns what the server told the operator.
    pub fn disconnect(mut self) -> String {
        drop(self.server.stdin.take());
        self.stderr.read_to_string(&mut self.warnings).unwrap();
        assert!(self.server.wait().unwrap().success(), "{}", self.warnings);
        self.warnings
    }
}

/// `pinhole serve --http`, killed when dropped.
pub struct Http {
    pub server: Child,
    pub address: String,
}

impl Http {
    pub fn start(mut serve: Command) -> Self {
        serve.args(["--http", "127.0.0.1:0"]).env("PINHOLE_TOKEN", TOKEN);
        let mut server = serve.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address =
            lines.find_map(|line| Some(line.split_once("serving http://")?.1.replace("/mcp", "")));
        Self { server, address: address.unwrap() }
    }

    /// Sends a request, and leaves its response unread. HTTP/1.0 keeps the response in one piece.
    pub fn open(&self, headers: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let request = format!(
            "POST /mcp HTTP/1.0\r\nHost: {}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {length}\r\n{headers}\r\n{body}",
            self.address
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, body: impl ToString) -> TcpStream {
        let body = body.to_string();
        self.open(&format!("Authorization: Bearer {TOKEN}\r\n"), body.len(), &body)
    }

    /// The status, and the last JSON message of the body.
    pub fn read(mut stream: TcpStream) -> (u16, Value) {
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let mut messages = response
            .lines()
            .filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
        (response[9..12].parse().unwrap(), messages.next_back().unwrap_or_default())
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
