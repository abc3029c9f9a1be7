mod accounts;
mod filter;
mod keys;
#[path = "../../../../tests/support/provider.rs"]
pub mod mock;
mod needs;
mod relay;
mod retries;

use std::sync::{Arc, Mutex};

use axum::Router;
use serde_json::{Value, json};

use super::{Provider, Rules, Wire, router};
use crate::event::Recorder;
use crate::http;
use crate::values::Profile;

const KEY: &str = "sk-canary-0123456789abcdef";

/// The proxy on loopback, in front of a mock under both profiles.
pub struct Served {
    pub url: String,
    log: Arc<Mutex<Vec<Value>>>,
}

impl Served {
    pub async fn start(upstream: &mock::Provider, rules: Rules, beside: Router) -> Self {
        let providers = [Profile::OpenAi, Profile::Anthropic].map(|of| provider(upstream, of));
        Self::of(providers.to_vec(), rules, beside).await
    }

    async fn of(providers: Vec<Provider>, rules: Rules, beside: Router) -> Self {
        let log = Arc::<Mutex<Vec<Value>>>::default();
        let sink = log.clone();
        let recorder = Recorder::new(move |event| sink.lock().unwrap().push(event.detail));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(listener, router(providers, rules, recorder).merge(beside)).into_future(),
        );
        Self { url, log }
    }

    fn post(&self, path: &str) -> reqwest::RequestBuilder {
        client().post(format!("{}{path}", self.url))
    }

    /// Sends a request with these members. Returns the status, and the headers with the body.
    /// A broken connection is status 0.
    async fn ask(&self, wire: Wire, body: Value) -> (u16, String) {
        let exchange = async {
            let response = self.post(wire.route()).json(&valid(wire, body)).send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            reqwest::Result::Ok((status, format!("{headers:?}\n{}", response.text().await?)))
        };
        exchange.await.unwrap_or_default()
    }

    /// Waits for that many lines in the log.
    async fn outcomes(&self, count: usize) -> Vec<String> {
        while self.log.lock().unwrap().len() < count {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        let log = self.log.lock().unwrap();
        log.iter().map(|line| line["outcome"].as_str().unwrap().to_owned()).collect()
    }
}

fn provider(upstream: &mock::Provider, profile: Profile) -> Provider {
    let url = upstream.url(if profile == Profile::OpenAi { "openai" } else { "anthropic" });
    Provider::new(profile, url.parse().unwrap(), Some(KEY.into())).unwrap()
}

fn client() -> reqwest::Client {
    http::client().tls_certs_only([]).no_proxy().build().unwrap()
}

/// Adds the members that a provider requires.
fn valid(wire: Wire, mut request: Value) -> Value {
    let history = if wire == Wire::Responses { "input" } else { "messages" };
    request[history] = json!([{"role": "user", "content": "Hello"}]);
    request["model"] = "m".into();
    request[wire.token_limit(super::Dialect::Compatible)] = 99.into();
    request
}
