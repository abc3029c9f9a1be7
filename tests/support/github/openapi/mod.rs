//! Holds a mock, and whatever talks to it, to GitHub's published OpenAPI description.

mod operation;
mod schema;

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use serde_json::json;

type Breaches = Arc<Mutex<Vec<String>>>;

/// Fails the test, when dropped, if any request or response broke the description. An error
/// status would not be enough, since many tests expect a request to fail.
#[derive(Default)]
pub struct Referee(Breaches);

/// Marks a response that a test dictated, and which is therefore not checked.
#[derive(Clone)]
pub struct Dictated;

impl Referee {
    pub fn watch(&self, router: Router) -> Router {
        router.layer(from_fn_with_state(Arc::clone(&self.0), exchange))
    }

    /// The breaches so far, which then no longer fail the test.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Drop for Referee {
    fn drop(&mut self) {
        let breaches = self.take().join("\n");
        if !breaches.is_empty() {
            eprintln!("{breaches}");
            assert!(std::thread::panicking(), "GitHub's description of its API was broken");
        }
    }
}

async fn exchange(State(breaches): State<Breaches>, request: Request, next: Next) -> Response {
    if is_git(request.uri().path()) {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let line = format!("{} {}", head.method, head.uri);
    let operation = match operation::check_request(&head, &body) {
        Ok(operation) => operation,
        Err(why) => {
            breaches.lock().unwrap().push(format!("The request {line}: {why}"));
            let body = axum::Json(json!({"message": why}));
            return (StatusCode::UNPROCESSABLE_ENTITY, body).into_response();
        }
    };
    let (mut head, body) = next.run(Request::from_parts(head, body.into())).await.into_parts();
    let mut body = to_bytes(body, usize::MAX).await.unwrap().to_vec();
    head.headers.remove("content-length");
    if head.extensions.get::<Dictated>().is_none()
        && let Some(Err(why)) =
            operation.map(|operation| operation.check_response(&head, &mut body))
    {
        breaches.lock().unwrap().push(format!("The mock's response to {line}: {why}"));
    }
    Response::from_parts(head, Body::from(body))
}

/// A mock also stands for the host that serves git, which is no part of the API.
fn is_git(path: &str) -> bool {
    path.split('/').nth(2).is_some_and(|name| name.ends_with(".git"))
}
