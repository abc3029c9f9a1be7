//! Answers that a test prepares, for what Pinhole only reads and so needs no state.

use std::collections::HashMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Call, World, ok};

/// By path, which for GraphQL is `/graphql/` and the name of the query.
#[derive(Default)]
pub struct Prepared(pub HashMap<String, Answer>);

#[derive(Clone)]
pub enum Answer {
    /// A list is given in pages.
    Json(Value),
    /// A pull request, and what is given for it to those who ask for a diff.
    Pull(Value, String),
    /// A file in GitHub's storage, to which the request is redirected.
    Stored(String),
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self::Json(value)
    }
}

pub fn answer(world: &mut World, path: &[&str], call: &Call) -> Option<Response> {
    let mut path = format!("/{}", path.join("/"));
    if let Some(document) = call.json()["query"].as_str() {
        path = format!("{path}/{}", document.split([' ', '(']).nth(1)?);
    } else if call.method != "GET" {
        return None;
    }
    Some(match world.extra.of::<Prepared>().0.get(&path)?.clone() {
        Answer::Json(data) if path.starts_with("/graphql") => ok(json!({"data": data})),
        Answer::Json(Value::Array(items)) => call.page(items.into_iter()),
        Answer::Pull(_, diff) if call.header("accept")?.ends_with("diff") => diff.into_response(),
        Answer::Json(value) | Answer::Pull(value, _) => ok(value),
        Answer::Stored(text) => (StatusCode::FOUND, [("location", store(text))]).into_response(),
    })
}

/// Serves `text` from a server of its own, which like GitHub's storage refuses a token.
fn store(text: String) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/file?signature=download-token", listener.local_addr().unwrap());
    let give = async move |headers: axum::http::HeaderMap| match headers.get("authorization") {
        Some(_) => Err(StatusCode::UNAUTHORIZED),
        None => Ok(text),
    };
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(give)).into_future());
    url
}
