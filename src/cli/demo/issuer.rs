//! An issuer of identity tokens on loopback, which stands in for that of GitHub Actions.

use anyhow::{Result, anyhow};
use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

const AUDIENCE: &str = "https://pinhole.acme.example";
const REPOSITORY: &str = "acme/sdk";
const LIFETIME_SECONDS: i64 = 300;

pub struct Issuer {
    url: String,
    key: Ed25519KeyPair,
}

impl Issuer {
    /// Publishes a new key until the program ends.
    pub fn start() -> Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed)?;
        let key = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|error| anyhow!("{error}"))?;
        let runtime = crate::gateway::runtime()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}", listener.local_addr()?);

        let discovery = json!({"issuer": url, "jwks_uri": format!("{url}/keys")});
        let public = BASE64.encode(key.public_key());
        let keys = json!({"keys": [{"kid": "demo", "kty": "OKP", "crv": "Ed25519", "x": public}]});
        let constant = |value: Value| get(async move || Json(value.clone()));
        let router = Router::new()
            .route("/.well-known/openid-configuration", constant(discovery))
            .route("/keys", constant(keys));
        std::thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
        Ok(Self { url, key })
    }

    /// The `oidc` of a caller that has this issuer's tokens.
    pub fn settings(&self) -> Value {
        json!({"issuer": self.url, "audience": AUDIENCE, "claims": {"repository": REPOSITORY}})
    }

    /// What a job of the CI run with this number would be given.
    pub fn token(&self, run: u32) -> String {
        let claims = json!({
            "iss": self.url, "aud": AUDIENCE, "exp": Timestamp::now().as_second() + LIFETIME_SECONDS,
            "repository": REPOSITORY, "run_id": run.to_string(), "run_attempt": "1",
        });
        let parts = [json!({"alg": "EdDSA", "kid": "demo"}), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64.encode(self.key.sign(signed.as_bytes())))
    }
}
