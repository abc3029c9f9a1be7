mod accounts;
mod filter;
#[path = "../../../../tests/support/provider.rs"]
pub mod mock;
mod relay;

use std::sync::{Arc, Mutex};

use axum::Router;
use serde_json::Value;

use super::{Provider, Rules, router};
use crate::event::Recorder;
use crate::values::Profile;

const KEY: &str = "sk-canary-0123456789abcdef";

/// The proxy on loopback, in front of a mock under both profiles.
pub struct Served {
    pub url: String,
    log: Arc<Mutex<Vec<Value>>>,
}

impl Served {
    pub async fn start(upstream: &mock::Provider, rules: Rules, beside: Router) -> Self {
        let providers = [(Profile::OpenAi, "openai"), (Profile::Anthropic, "anthropic")].map(
            |(profile, name)| {
                Provider::new(profile, upstream.url(name).parse().unwrap(), Some(KEY.into()))
                    .unwrap()
            },
        );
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
}
