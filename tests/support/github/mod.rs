//! A GitHub on loopback: the REST routes and GraphQL documents that Pinhole uses, and git over HTTP.

#![allow(dead_code, unused_imports, reason = "each suite uses its own part")]

mod call;
pub mod changes;
pub mod discussions;
mod extra;
mod history;
mod issues;
pub mod openapi;
pub mod prepared;
pub mod pushing;
pub mod reviewing;
mod routes;
mod search;
pub mod viewer;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

use call::{Call, created, failure, no_content, ok};
use extra::Extra;
pub use history::git;
use issues::filled;
use openapi::{Dictated, Referee};

/// Serves until the test process ends.
pub struct Github {
    /// For `--github-url`.
    pub url: String,
    pub referee: Referee,
    world: Arc<Mutex<World>>,
}

#[derive(Default)]
pub struct World {
    /// By `owner/name`, in lower case.
    pub repos: BTreeMap<String, Repo>,
    /// Each is used once, by the first request that it fits.
    pub faults: Vec<Fault>,
    /// Every request so far, with `line` (such as `GET /repos/a/b?x=1`), `authorization`, `body`
    /// and `at` (milliseconds since 1970).
    pub requests: Vec<Value>,
    pub extra: Extra,
}

#[derive(Default)]
pub struct Repo {
    pub private: bool,
    /// A bare repository, whose default branch is `main`.
    pub git: Option<PathBuf>,
    /// Issues and pull requests, numbered from 1. What one leaves out is filled in, with a member
    /// as its author. `parent` makes it a sub-issue of that number.
    pub issues: Vec<Value>,
    /// Likewise; `issue` is the number that a comment is on.
    pub comments: Vec<Value>,
    pub extra: Extra,
}

#[derive(Default)]
pub struct Fault {
    /// How the request's line starts.
    pub on: String,
    /// Replaces the response, unless 0.
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// Whether the request takes effect all the same.
    pub carried_out: bool,
}

impl Github {
    /// Listens on a free port.
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let world = Arc::new(Mutex::new(World::default()));
        let router = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable());
        let referee = Referee::default();
        let router = referee.watch(router.with_state(Arc::clone(&world)));
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
            })
        });
        Self { url, referee, world }
    }

    /// Requests wait while this is held.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

impl World {
    /// The repository of that `owner/name`, unless it is private and the caller has no token.
    fn visible(&mut self, name: &str, call: &Call) -> Option<&mut Repo> {
        self.repos.get_mut(&name.to_lowercase()).filter(|repo| call.is_signed_in() || !repo.private)
    }
}

async fn serve(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut world = world.lock().unwrap();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    let line = format!("{method} {uri}");
    let fault = world.faults.iter().position(|fault| line.starts_with(&fault.on));
    let fault = fault.map(|index| world.faults.remove(index)).unwrap_or_default();
    world.requests.push(json!({
        "line": line, "authorization": header("authorization"),
        "body": serde_json::from_slice::<Value>(&body).ok(),
        "at": jiff::Timestamp::now().as_millisecond(),
    }));

    let path: Vec<&str> = uri.path().split('/').skip(1).collect();
    let name = path.strip_prefix(&["repos"]).unwrap_or(&path).get(..2).unwrap_or_default();
    let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let call = Call {
        method: method.as_str(),
        origin: format!("http://{}", header("host").unwrap()),
        name: name.join("/").trim_end_matches(".git").to_lowercase(),
        query: query.into_owned().collect(),
        headers: &headers,
        body: &body,
    };
    let mut response = None;
    if fault.status == 0 || fault.carried_out {
        response = routes::answer(&mut world, &path, &call);
    }
    if fault.status != 0 {
        response = Some((axum::Extension(Dictated), failure(fault.status)).into_response());
    }
    (AppendHeaders(fault.headers), response.unwrap_or_else(|| failure(404))).into_response()
}
