//! An OpenID Connect issuer on loopback, which signs identity tokens as GitHub Actions does.
//!
//! It writes tokens by hand, so that the library under test does not check its own output.

#![allow(dead_code, reason = "each suite uses its own part")]

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use num_bigint::BigUint;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};
use serde_json::{Value, json};

/// The audience of a token, unless a test gives another.
pub const AUDIENCE: &str = "https://pinhole.acme.example";

/// Serves until the test process ends.
pub struct Issuer {
    /// For `issuer:` in a workflow.
    pub url: String,
    /// Published from the start.
    pub key: Key,
    site: Arc<Mutex<Site>>,
}

/// What the issuer serves, and how.
#[derive(Default)]
pub struct Site {
    pub discovery: Value,
    /// The published keys, each from [`Key::public`].
    pub keys: Vec<Value>,
    /// Replaces every answer.
    pub status: Option<u16>,
    /// Holds back every answer for as long as it is set.
    pub stalled: bool,
    /// The path of every request so far.
    pub requests: Vec<String>,
}

pub struct Key {
    id: String,
    pair: Pair,
}

enum Pair {
    Rsa(RsaKeyPair),
    P256(EcdsaKeyPair),
}

impl Issuer {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let key = Key::rsa("first", 0);
        let site = Arc::new(Mutex::new(Site {
            discovery: json!({"issuer": url, "jwks_uri": format!("{url}/.well-known/jwks")}),
            keys: vec![key.public()],
            ..Site::default()
        }));
        let router = axum::Router::new().fallback(serve).with_state(Arc::clone(&site));
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
            })
        });
        Self { url, key, site }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    /// The claims of a job in `acme/sdk`, with `changes` laid over them. A null removes a claim.
    pub fn claims(&self, changes: Value) -> Value {
        let now = jiff::Timestamp::now().as_second();
        let usual = json!({
            "iss": self.url, "aud": AUDIENCE, "sub": "repo:acme/sdk:ref:refs/heads/main",
            "iat": now, "nbf": now - 300, "exp": now + 3600,
            "repository": "acme/sdk", "repository_id": "4711", "repository_owner": "acme",
            "ref": "refs/heads/main", "ref_protected": "true", "run_id": "100", "run_attempt": "1",
        });
        overlay(usual, changes)
    }

    /// A token with [`Self::claims`], signed with the first key.
    pub fn token(&self, changes: Value) -> String {
        self.key.sign(json!({}), &self.claims(changes))
    }
}

async fn serve(State(site): State<Arc<Mutex<Site>>>, uri: Uri) -> Response {
    site.lock().unwrap().requests.push(uri.path().to_owned());
    while site.lock().unwrap().stalled {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let site = site.lock().unwrap();
    match (site.status, uri.path()) {
        (Some(status), _) => {
            (StatusCode::from_u16(status).unwrap(), [("location", "/moved")]).into_response()
        }
        (_, "/.well-known/openid-configuration") => axum::Json(&site.discovery).into_response(),
        (_, "/.well-known/jwks") => axum::Json(json!({"keys": site.keys})).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

impl Key {
    /// The key of [`rsa_der`], for RS256.
    pub fn rsa(id: &str, index: usize) -> Self {
        Self { id: id.into(), pair: Pair::Rsa(RsaKeyPair::from_der(&rsa_der(index)).unwrap()) }
    }

    /// A new key, for ES256.
    pub fn p256(id: &str) -> Self {
        let (scheme, random) = (&signature::ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let der = EcdsaKeyPair::generate_pkcs8(scheme, &random).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(scheme, der.as_ref(), &random).unwrap();
        Self { id: id.into(), pair: Pair::P256(pair) }
    }

    /// The key as a JWK.
    pub fn public(&self) -> Value {
        let own = match &self.pair {
            Pair::Rsa(pair) => {
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = pair.public().into();
                json!({"kty": "RSA", "n": encode(n), "e": encode(e)})
            }
            Pair::P256(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)})
            }
        };
        overlay(own, json!({"kid": self.id, "alg": self.algorithm(), "use": "sig"}))
    }

    /// `header` is laid over the usual one, and changes nothing about how the token is signed.
    pub fn sign(&self, header: Value, claims: &Value) -> String {
        let header =
            overlay(json!({"typ": "JWT", "alg": self.algorithm(), "kid": self.id}), header);
        let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let random = SystemRandom::new();
        let signature = match &self.pair {
            Pair::Rsa(pair) => {
                let mut bytes = vec![0; pair.public().modulus_len()];
                let scheme = &signature::RSA_PKCS1_SHA256;
                pair.sign(scheme, &random, message.as_bytes(), &mut bytes).unwrap();
                encode(bytes)
            }
            Pair::P256(pair) => encode(pair.sign(&random, message.as_bytes()).unwrap()),
        };
        format!("{message}.{signature}")
    }

    fn algorithm(&self) -> &str {
        match self.pair {
            Pair::Rsa(_) => "RS256",
            Pair::P256(_) => "ES256",
        }
    }
}

/// One of two 2048-bit private keys, in PKCS #1. ring cannot make RSA keys, and a search for primes
/// is slow, so these are built from the four largest primes below 2^1024. They protect nothing.
pub fn rsa_der(index: usize) -> Vec<u8> {
    let prime = |gap: u32| (BigUint::from(1u8) << 1024u32) - gap;
    let [p, q]: [BigUint; 2] = [[105, 179], [1397, 3177]][index].map(prime);
    let (e, p_less_one, q_less_one) = (BigUint::from(65537u32), &p - 1u8, &q - 1u8);
    let d = e.modinv(&(&p_less_one * &q_less_one)).unwrap();
    let (dp, dq, q_inverse) = (&d % p_less_one, &d % q_less_one, q.modinv(&p).unwrap());
    let integer = |number: BigUint| {
        let fills_its_bytes = number.bits() > 0 && number.bits().is_multiple_of(8);
        let sign = if fills_its_bytes { &[0][..] } else { &[] };
        der(0x02, &[sign, &number.to_bytes_be()].concat())
    };
    der(0x30, &[BigUint::from(0u8), &p * &q, e, d, p, q, dp, dq, q_inverse].map(integer).concat())
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..128] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], content].concat()
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn overlay(mut base: Value, changes: Value) -> Value {
    let members = base.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    base
}
