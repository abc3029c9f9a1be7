//! Bearer tokens, put to a real authenticator whose issuer is on loopback.
//!
//! No fuzzer finds a signature, so the input is signed here, and the checks behind the signature
//! are reached too.

use std::sync::{Arc, LazyLock};

use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::runtime::{Builder, Runtime};

use super::oracle;
use crate::service::auth::mock::{Issuer, encode};
use crate::service::auth::{Authenticator, Identity};
use crate::workflow::{Caller, Workflow};

const TOKEN: &str = "laptop-token";
/// The 30 seconds by which clocks may differ, and some for the check itself.
const SLACK: f64 = 60.0;

struct Door {
    issuer: Issuer,
    /// The issuer publishes the first, as `own`, and not the second.
    keys: [Ed25519KeyPair; 2],
    callers: Vec<Arc<Caller>>,
    authenticator: Authenticator,
    runtime: Runtime,
}

static DOOR: LazyLock<Door> = LazyLock::new(|| {
    let issuer = Issuer::start();
    let keys = [1, 2].map(|byte| Ed25519KeyPair::from_seed_unchecked(&[byte; 32]).unwrap());
    let point = encode(keys[0].public_key());
    issuer.site().keys.push(json!({"kid": "own", "kty": "OKP", "crv": "Ed25519", "x": point}));
    let oidc = |claims| json!({"issuer": issuer.url, "audience": "pinhole", "claims": claims});
    let callers = json!([
        {"name": "laptop", "token-sha256": hex::encode(Sha256::digest(TOKEN))},
        {"name": "main", "oidc": oidc(json!({"repository_id": 4711, "ref": "main"}))},
        {"name": "any", "oidc": oidc(json!({"repository_id": 4711}))},
    ]);
    let workflow = json!({"service": {"callers": callers}}).to_string();
    let callers = Workflow::parse("workflow", &workflow).unwrap().service.unwrap().callers;
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    Door { issuer, keys, callers, authenticator: Authenticator::default(), runtime }
});

/// The input's lines are a header, claims in which `ISSUER` stands for the issuer's address, and a
/// false signature. Only the issuer's own signature on the right claims makes a caller.
pub fn bearer(data: &[u8]) {
    let text = String::from_utf8_lossy(data).replace("ISSUER", &DOOR.issuer.url);
    assert_eq!(name(&identify(&text)), (text == TOKEN).then_some("laptop"));
    let [header, claims, guess] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let message = format!("{}.{}", encode(header), encode(claims));
    let [signature, foreign] = DOOR.keys.each_ref().map(|key| encode(key.sign(message.as_bytes())));
    for forged in [&foreign, guess, &format!("{signature}{guess}")] {
        assert!(forged == signature || identify(&format!("{message}.{forged}")).is_none());
    }

    let identity = identify(&format!("{message}.{signature}"));
    // RFC 7519 lets a reader either refuse a repeated key, or take the last.
    let has_one_reading = [header, claims].iter().all(|it| oracle::read(it.as_bytes()).is_some());
    let [header, claims] = [header, claims].map(|it| it.parse::<Value>().unwrap_or_default());
    if let Some(Identity { run, .. }) = &identity {
        assert_eq!(name(&identity), caller(&header, &claims, SLACK));
        assert_eq!(run.as_ref().map(|(id, _)| id), as_text(&claims["run_id"]).as_ref());
    } else if has_one_reading && is_usual(&header, &claims) && message.len() < 16_000 {
        assert_eq!(caller(&header, &claims, -SLACK), None, "a good token was rejected");
    }
}

fn identify(bearer: &str) -> Option<Identity> {
    DOOR.runtime.block_on(DOOR.authenticator.identify(&DOOR.callers, bearer))
}

fn name(identity: &Option<Identity>) -> Option<&str> {
    identity.as_ref().map(|identity| identity.caller.name.as_str())
}

/// Whose a truly signed token is, if each of its times may be off by `slack` seconds.
fn caller(header: &Value, claims: &Value, slack: f64) -> Option<&'static str> {
    let now = jiff::Timestamp::now().as_second() as f64;
    let is_past = |time: &Value| time.as_f64().is_some_and(|time| time <= now + slack);
    let audiences = claims["aud"].as_array().cloned().unwrap_or(vec![claims["aud"].clone()]);
    let is_valid = header["alg"] == "EdDSA"
        && header["kid"] == "own"
        && (header["crit"].is_null() || header["crit"] == json!(["b64"]))
        && claims["iss"] == DOOR.issuer.url
        && audiences.contains(&"pinhole".into())
        && claims["exp"].as_f64().is_some_and(|end| end >= now - slack)
        && ["nbf", "iat"].iter().all(|name| claims.get(name).is_none_or(is_past))
        && as_text(&claims["repository_id"]).is_some_and(|id| id == "4711");
    is_valid.then_some(if claims["ref"] == "main" { "main" } else { "any" })
}

/// Whether the token has a form that issuers use. Any other may be rejected.
fn is_usual(header: &Value, claims: &Value) -> bool {
    let all = |names: &[&str], test: fn(&Value) -> bool| {
        names.iter().all(|name| claims.get(name).is_none_or(test))
    };
    *header == json!({"alg": "EdDSA", "kid": "own"})
        && all(&["exp", "nbf", "iat"], Value::is_u64)
        && all(&["sub"], Value::is_string)
        && claims["aud"].as_array().into_iter().flatten().all(Value::is_string)
}

fn as_text(claim: &Value) -> Option<String> {
    let scalar = (claim.is_number() || claim.is_boolean()).then(|| claim.to_string());
    claim.as_str().map(String::from).or(scalar)
}
