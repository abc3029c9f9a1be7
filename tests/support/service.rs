//! The owner's service as a process, and a client for each of its callers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::eventually;
use super::mcp::{Http, message, tool_call};

/// `pinhole serve --http` with a workflow that has `service`. It is killed when dropped.
pub struct Service {
    pub process: Child,
    log: Arc<Mutex<String>>,
    pub address: String,
}

pub struct Client {
    address: String,
    bearer: String,
}

/// The result of a tool.
#[derive(Debug, PartialEq)]
pub struct Told {
    pub reply: Value,
    /// The second text block, or nothing.
    pub reason: String,
}

/// A caller for `service.callers`, whose token is its name. `grants` are the other keys.
pub fn caller(name: &str, mut grants: Value) -> Value {
    grants["name"] = json!(name);
    if grants.get("oidc").is_none() && grants.get("token-sha256").is_none() {
        grants["token-sha256"] = json!(digest(name));
    }
    grants
}

pub fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

impl Service {
    /// Returns as soon as the process exists.
    pub fn spawn(mut serve: Command) -> Self {
        serve.args(["--http", "127.0.0.1:0", "--admin", "127.0.0.1:0"]);
        let mut process = serve.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, log) = (process.stderr.take().unwrap(), Arc::<Mutex<String>>::default());
        let sink = Arc::clone(&log);
        std::thread::spawn(move || {
            for line in BufReader::new(stderr).lines().map_while(Result::ok) {
                sink.lock().unwrap().push_str(&format!("{line}\n"));
            }
        });
        Self { process, log, address: String::new() }
    }

    pub fn start(serve: Command) -> Self {
        Self::spawn(serve).ready()
    }

    pub fn ready(mut self) -> Self {
        let url = self.wait_for("serving ", 1);
        self.address = url.split('/').nth(2).unwrap().into();
        self
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits until the log has `text` for the `nth` time, and returns the rest of that line.
    pub fn wait_for(&mut self, text: &str, nth: usize) -> String {
        eventually(text, || {
            let log = self.log();
            let rest = log.split(text).nth(nth).map(|rest| rest.lines().next().unwrap_or_default());
            assert!(rest.is_some() || self.process.try_wait().unwrap().is_none(), "{log}");
            rest.map(String::from)
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
    }

    pub fn reload(&mut self) {
        let done = self.log().matches("reloaded the workflow").count();
        self.signal(Signal::SIGHUP);
        self.wait_for("reloaded the workflow", done + 1);
    }

    pub fn client(&self, bearer: &str) -> Client {
        Client { address: self.address.clone(), bearer: bearer.into() }
    }

    /// The status and the body.
    pub fn admin(&mut self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.wait_for("metrics are at ", 1)).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("The service said:\n{}", self.log());
        }
    }
}

impl Client {
    fn post(&self, body: &Value) -> TcpStream {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        let request = format!(
            "POST /mcp HTTP/1.0\r\nHost: service\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nAuthorization: Bearer {}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            self.bearer,
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Leaves the response unread.
    pub fn send(&self, tool: &str, arguments: &Value) -> TcpStream {
        self.post(&tool_call(1, tool, arguments))
    }

    pub fn tool(&self, tool: &str, arguments: &Value) -> Told {
        Told::read(self.send(tool, arguments))
    }

    /// The whole JSON-RPC response.
    pub fn raw(&self, tool: &str, arguments: &Value) -> Value {
        Http::read(self.send(tool, arguments)).1
    }

    pub fn status(&self) -> u16 {
        Http::read(self.post(&message(1, "ping", json!({})))).0
    }

    pub fn tools(&self) -> Value {
        Http::read(self.post(&message(1, "tools/list", json!({})))).1["result"]["tools"].take()
    }
}

impl Told {
    pub fn read(response: TcpStream) -> Self {
        let (status, response) = Http::read(response);
        assert_eq!(status, 200, "{response}");
        Self::of(&response["result"])
    }

    pub fn of(result: &Value) -> Self {
        let first: Value = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
        assert!(
            first == result["structuredContent"] && result.get("isError").is_none(),
            "{result}"
        );
        Self {
            reply: first,
            reason: result["content"][1]["text"].as_str().unwrap_or_default().into(),
        }
    }

    #[track_caller]
    pub fn answers(&self, result: impl Into<Value>) {
        assert_eq!(
            *self,
            Self { reply: json!({"status": "ok", "result": result.into()}), reason: "".into() }
        );
    }

    #[track_caller]
    pub fn is_refused(&self, reason: &str) {
        assert!(
            self.reply == json!({"status": "error"}) && self.reason.contains(reason),
            "{self:?}"
        );
    }
}
