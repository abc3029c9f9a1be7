//! A model provider on loopback that speaks Chat Completions, Responses and Messages, streamed or
//! not. A closure plays the model, and sees only the requests that a real service would accept.

#[path = "provider/formats.rs"]
mod formats;
#[path = "provider/request.rs"]
mod request;
#[path = "provider/rules.rs"]
mod rules;

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

pub use request::Request;

/// In every reply as the count of cached tokens, and in its rate-limit headers.
pub const ACCOUNT_STATE: u64 = 7_654_321;
/// What a model's reasoning looks like to a client, which must send it back unchanged.
pub const REASONING: &str = "gAAAAB-encrypted-reasoning";

const JSON: &str = "content-type: application/json";
const EVENTS: &str = "content-type: text/event-stream";

/// A running provider. It lasts as long as the test process.
pub struct Provider {
    origin: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The only key that is accepted. Without one, any is.
    key: Option<String>,
    /// Paths that give the same reply to every request.
    fixed: Vec<(&'static str, Reply)>,
    received: Vec<Request>,
}

/// What the provider does about a request.
#[derive(Clone, Debug)]
pub enum Reply {
    /// The model ends its turn with this message.
    Text(String),
    /// The model calls the offered tool whose name ends like this, with these arguments.
    Call(String, Value),
    /// The model runs this command in whichever shell tool the agent offers.
    Shell(String),
    /// This status, header line and body.
    Raw(u16, String, String),
    /// Nothing, until the client leaves.
    Hang,
    /// A stream that never ends.
    Endless,
    /// Half of a reply, and then the connection closes.
    Cut,
}

impl Reply {
    /// An error in OpenAI's format.
    pub fn error(status: u16, message: &str) -> Self {
        let error = json!({"message": message, "type": "invalid_request_error", "code": null});
        Self::Raw(status, JSON.into(), json!({"error": error}).to_string())
    }
}

impl Provider {
    /// Starts a provider that answers each request as `model` says.
    pub fn start(model: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::new((model, state.clone()));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (model, state) = &*shared;
                    let request = Request::read(&stream)?;
                    let reply = state.lock().unwrap().receive(&request);
                    respond(&stream, &request, reply.unwrap_or_else(|| model(&request)))
                });
            }
        });
        Self { origin, state }
    }

    /// A model that takes `action`, and gives `answer` only if the result holds `marker`.
    pub fn expecting(action: Reply, marker: &str, answer: &str) -> Self {
        let (marker, answer) = (marker.to_owned(), answer.to_owned());
        Self::start(move |request| match request.tool_results().last() {
            None => action.clone(),
            Some(result) if result.contains(&marker) => Reply::Text(answer.clone()),
            Some(result) => Reply::Text(format!("There is no marker in: {result}")),
        })
    }

    /// The base URL as the SDK of `profile` (`openai` or `anthropic`) takes it.
    pub fn url(&self, profile: &str) -> String {
        format!("{}{}", self.origin, if profile == "openai" { "/v1" } else { "" })
    }

    /// From now on, any other key gets 401.
    pub fn accept_only(&self, key: &str) {
        self.state.lock().unwrap().key = Some(key.into());
    }

    /// From now on, every request for `path` gets `reply`: 404, say, for a route that is missing.
    pub fn fix(&self, path: &'static str, reply: Reply) {
        self.state.lock().unwrap().fixed.insert(0, (path, reply));
    }

    /// Every request for a model so far, accepted or not.
    pub fn requests(&self) -> Vec<Request> {
        self.received().into_iter().filter(|request| !request.path.ends_with("/models")).collect()
    }

    /// The same, with the requests for the list of models.
    pub fn received(&self) -> Vec<Request> {
        self.state.lock().unwrap().received.clone()
    }
}

impl State {
    /// The service's own reply, unless the request is for the model to answer.
    fn receive(&mut self, request: &Request) -> Option<Reply> {
        self.received.push(request.clone());
        if let Some((_, reply)) = self.fixed.iter().find(|(path, _)| *path == request.path) {
            return Some(reply.clone());
        }
        let given = request.key();
        if self.key.as_ref().is_some_and(|key| key != given) {
            return Some(Reply::error(401, &format!("Incorrect API key provided: {given}.")));
        }
        if request.path == "/v1/models" {
            return Some(Reply::Raw(200, JSON.into(), r#"{"object":"list","data":[]}"#.into()));
        }
        rules::check(request).err()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn respond(mut stream: &TcpStream, request: &Request, reply: Reply) -> io::Result<()> {
    let head = |status: u16, header: &str| {
        format!(
            "HTTP/1.1 {status} Mock\r\nconnection: close\r\n{header}\r\n\
             x-ratelimit-remaining-tokens: {ACCOUNT_STATE}\r\n"
        )
    };
    let item = request.item(&reply);
    let (whole, events) = match request.path.as_str() {
        "/v1/chat/completions" => formats::chat(request, &item),
        "/v1/responses" => formats::responses(request, &item),
        "/v1/messages" => formats::messages(request, &item),
        _ => Default::default(),
    };
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    let (head, body) = match &reply {
        Reply::Hang => return stream.read(&mut [0]).map(drop),
        Reply::Endless => {
            write!(stream, "{}\r\n", head(200, EVENTS))?;
            loop {
                stream.write_all(frame(&events[0]).as_bytes())?;
                thread::sleep(Duration::from_millis(10));
            }
        }
        Reply::Raw(status, header, body) => (head(*status, header), body.clone()),
        _ if request.body["stream"] == true => {
            (head(200, EVENTS), events.iter().map(frame).collect())
        }
        _ => (head(200, JSON), whole.to_string()),
    };
    let sent = if matches!(reply, Reply::Cut) { body.len() / 4 } else { body.len() };
    let head = format!("{head}content-length: {}\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), &body.as_bytes()[..sent]].concat())
}
