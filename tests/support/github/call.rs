//! A request as the routes see it, and the responses that they give.

use std::collections::HashMap;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

pub struct Call<'a> {
    pub method: &'a str,
    /// The mock's own address, for links.
    pub origin: String,
    /// The `owner/name` that the path names, in lower case.
    pub name: String,
    pub query: HashMap<String, String>,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

impl Call<'_> {
    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn is_signed_in(&self) -> bool {
        self.header("authorization").is_some()
    }

    /// As on GitHub, the link to the next page names the repository by a number.
    pub fn page(&self, items: impl Iterator<Item = Value>) -> Response {
        let number = |name, default| self.query.get(name).map_or(default, |n| n.parse().unwrap());
        let (size, page): (usize, usize) = (number("per_page", 30), number("page", 1));
        let mut items = items.skip((page - 1) * size);
        let shown: Value = items.by_ref().take(size).collect();
        let link = items.next().map(|_| {
            let url = format!("{}/repositories/1/list?per_page={size}&page=", self.origin);
            ("link", format!("<{url}1>; rel=\"first\", <{url}{}>; rel=\"next\"", page + 1))
        });
        (AppendHeaders(link), axum::Json(shown)).into_response()
    }
}

pub fn ok(value: Value) -> Response {
    axum::Json(value).into_response()
}

pub fn created(value: Value) -> Response {
    (StatusCode::CREATED, axum::Json(value)).into_response()
}

pub fn no_content() -> Response {
    StatusCode::NO_CONTENT.into_response()
}

pub fn failure(status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (status, axum::Json(json!({"message": status.canonical_reason()}))).into_response()
}
