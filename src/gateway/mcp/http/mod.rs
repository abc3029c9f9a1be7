//! MCP as streamable HTTP, at `POST /mcp`.
//!
//! Guarantees that no body is read before its sender is identified, and that a request reaches only
//! its own caller's tools and cancels only its own caller's calls. Relies on [`Callers`] to say who
//! is who. No session is stored, so the server does not grow with its clients: a session ID only
//! tells one client's request IDs from another's.

mod account;
mod body;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, AUTHORIZATION, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::future::BoxFuture;
use http_body_util::BodyExt;
use rmcp::model::JsonObject;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::account::{Accounts, OpenRequest};
use super::Server;
use super::message::{self, Message};
use crate::gateway::accept::{Kept, Place};

const SESSION: &str = "mcp-session-id";
/// A header on a service's responses. It tells a client that repeating a request costs nothing.
pub const KEEPS_REPLIES: &str = "pinhole-keeps-replies";
/// For one caller of a service: room for 17 calls, and for lists, quotes and cancellations beside them.
const MAX_OPEN_REQUESTS: usize = 32;

/// The callers of a service.
pub trait Callers: Send + Sync {
    /// The name of the caller whose token or JWT this is, and a server with that caller's tools.
    fn identify<'a>(&'a self, bearer: &'a str) -> BoxFuture<'a, Option<(String, Server)>>;
}

/// What [`Server`] needs from the HTTP request. It travels in the request's extensions, which rmcp
/// passes on unread.
#[derive(Clone)]
pub(super) struct CallContext {
    /// Cancelled when the client cancels the request, or closes the connection.
    pub abandoned: CancellationToken,
    /// The tool's arguments, which `message` took out so that rmcp would not copy them.
    pub arguments: Arc<Mutex<Option<JsonObject>>>,
}

/// Serves one caller. Only an enclave's own socket goes without a `token`.
pub fn router(server: Server, token: Option<SecretString>) -> Router {
    let state = Arc::new((server, token, Accounts::default()));
    Router::new().route("/mcp", post(handle_for_one)).with_state(state)
}

/// Serves many callers, each with its own tools and its own limits.
pub fn router_for(callers: Arc<dyn Callers>) -> Router {
    Router::new().fallback(handle_for_many).with_state((callers, Accounts::default()))
}

async fn handle_for_one(
    State(state): State<Arc<(Server, Option<SecretString>, Accounts)>>,
    request: Request,
) -> Response {
    let (server, token, accounts) = &*state;
    let is_given = |token: &SecretString| {
        let token = token.expose_secret().as_bytes();
        bearer(request.headers()).is_some_and(|given| given.as_bytes().ct_eq(token).into())
    };
    if !token.as_ref().is_none_or(is_given) {
        return unauthorized("send Authorization: Bearer with the value of PINHOLE_TOKEN\n");
    }
    respond(server.clone(), accounts.open(String::new()), None, request).await
}

async fn handle_for_many(
    State((callers, accounts)): State<(Arc<dyn Callers>, Accounts)>,
    request: Request,
) -> Response {
    let Some(bearer) = bearer(request.headers()) else { return unauthorized("") };
    let Some((name, server)) = callers.identify(bearer).await else { return unauthorized("") };
    if request.uri().path() != "/mcp" {
        return (StatusCode::NOT_FOUND, "MCP is served at /mcp\n").into_response();
    }
    if request.method() != Method::POST {
        return (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response();
    }
    let place = request.extensions().get::<Arc<Place>>();
    let open = accounts.open(name);
    if open.count() > MAX_OPEN_REQUESTS {
        return busy(&format!("a caller may have {MAX_OPEN_REQUESTS} requests open"));
    }
    if open.count() > 1 && place.is_some_and(|place| place.is_crowded()) {
        return busy("the service is short of connections, and this caller already has one");
    }
    // The limits above bound a caller's stalled bodies, so a slow upload can be left in peace.
    let kept = place.cloned().map(Place::keep);
    ([(KEEPS_REPLIES, "true")], respond(server, open, kept, request).await).into_response()
}

/// Answers a request whose sender is known.
async fn respond(
    server: Server,
    mut open: OpenRequest,
    kept: Option<Kept>,
    request: Request,
) -> Response {
    let (mut parts, body) = request.into_parts();
    if !parts.headers.get_all(ORIGIN).iter().all(is_local) {
        return (StatusCode::FORBIDDEN, "only a page on this machine may call\n").into_response();
    }
    let bytes = match body::read(body, &mut open).await {
        Ok(bytes) => bytes,
        Err(refusal) => return refusal.into_response(),
    };
    // rmcp holds on to the extensions, and the place should be free as soon as the connection closes.
    let place = parts.extensions.remove::<Arc<Place>>();
    let kept = kept.or_else(|| place.map(Place::keep));
    let Message { envelope, arguments, .. } = match message::read(bytes).await {
        Ok(message) => message,
        Err(error) => return (StatusCode::BAD_REQUEST, Json(error)).into_response(),
    };

    let key = |id: &Value| (parts.headers.get(SESSION).cloned(), id.to_string());
    if envelope["method"] == "notifications/cancelled" {
        open.cancel_other(&key(&envelope["params"]["requestId"]));
    }
    let abandoned = open.register(key(&envelope["id"]));
    parts.extensions.insert(CallContext { abandoned, arguments: Arc::new(Mutex::new(arguments)) });
    let request = Request::from_parts(parts, Body::from(envelope.to_string()));
    let mut response = transport(server).handle(request).await;
    if let (true, Ok(session)) = (envelope["method"] == "initialize", getrandom::u64()) {
        response.headers_mut().insert(SESSION, session.into());
    }
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            let _held_until_the_response_ends = (&open, &kept);
            frame
        }))
    })
}

fn transport(server: Server) -> StreamableHttpService<Server, NeverSessionManager> {
    // A web page that points its own name at this address is stopped by the token, so the Host
    // header need not be checked.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts();
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim_start())
}

fn unauthorized(hint: &'static str) -> Response {
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], hint).into_response()
}

fn busy(problem: &str) -> Response {
    let error = Json(message::refusal(problem));
    (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")], error).into_response()
}

fn is_local(origin: &HeaderValue) -> bool {
    let url = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
    url.as_ref().is_some_and(crate::http::is_loopback)
}
