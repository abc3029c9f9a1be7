//! The endpoint from which a GitHub Actions job gets its identity token, on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

pub const REQUEST_TOKEN: &str = "request-token-2c81f0d94e";
const PATH: &str = "/7//idtoken/plan/job";

pub struct Actions {
    url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// The audience and the token of each request that was granted.
    pub issued: Vec<(String, String)>,
    /// Each replaces one answer.
    pub faults: Vec<u16>,
}

impl Actions {
    /// `sign` makes a token for an audience.
    pub fn start(sign: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        let (state, sign) = (Arc::new(Mutex::new(State::default())), Arc::new(sign));
        let shared = Arc::clone(&state);
        let issue = move |request: Request| {
            let mut state = shared.lock().unwrap();
            let query = request.uri().query().unwrap_or_default().as_bytes();
            let query: HashMap<_, _> = url::form_urlencoded::parse(query).collect();
            let given = request.headers().get("authorization").map(|value| value.as_bytes());
            let bearer = format!("Bearer {REQUEST_TOKEN}");
            std::future::ready(if let Some(status) = state.faults.pop() {
                Err(StatusCode::from_u16(status).unwrap())
            } else if !given.is_some_and(|given| given.eq_ignore_ascii_case(bearer.as_bytes())) {
                Err(StatusCode::UNAUTHORIZED)
            } else if query.get("api-version").is_none_or(|version| version != "2.0") {
                Err(StatusCode::BAD_REQUEST)
            } else {
                // GitHub's default is the address of the repository's owner.
                let audience = query.get("audience").map_or("https://github.example/acme", |a| a);
                let token = sign(audience);
                state.issued.push((audience.into(), token.clone()));
                Ok(Json(json!({"count": token.len(), "value": token})))
            })
        };
        Self { url: serve(Router::new().route(PATH, get(issue))), state }
    }

    /// What a job with `id-token: write` has in its environment.
    pub fn variables(&self) -> [(&str, String); 2] {
        [
            ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}{PATH}?api-version=2.0", self.url)),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", REQUEST_TOKEN.into()),
        ]
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

/// Serves on a free port until the test process ends. Returns the URL.
pub fn serve(router: Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
        })
    });
    url
}

/// A JWT that expires in `seconds`, with a random signature.
pub fn unsigned_token(audience: &str, seconds: i64) -> String {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    let claims = json!({"aud": audience, "exp": jiff::Timestamp::now().as_second() + seconds});
    let parts = [json!({"alg": "RS256"}), claims, json!(getrandom::u64().unwrap())];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}
