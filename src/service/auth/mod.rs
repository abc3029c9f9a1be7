//! Which caller a bearer token belongs to.
//!
//! Guarantees that a request acts as a caller only if it holds that caller's token, or an identity
//! token (an OIDC JWT) whose signature, issuer, audience, times and listed claims all match. Only
//! issuers that the workflow names are ever contacted. No token is logged or kept.
//!
//! Relies on each issuer to sign only true claims, on TLS for its keys, and on the host's clock.

mod discovery;
mod issuer;
mod keys;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/support/issuer.rs"]
pub mod mock;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use self::issuer::{Issuer, Timing};
use crate::jwt::Claims;
use crate::workflow::{Caller, Credential};

/// GitHub's identity tokens take about 2 KiB.
const MAX_BEARER_BYTES: usize = 16 << 10;

/// Remembers issuers' keys, so one should outlive reloads of the workflow.
#[derive(Default)]
pub struct Authenticator {
    issuers: Mutex<HashMap<String, Arc<Issuer>>>,
    timing: Timing,
}

/// Who is asking.
#[derive(Clone, Debug)]
pub struct Identity {
    pub caller: Arc<Caller>,
    /// The `run_id` and `run_attempt` of an identity token. They are any text that the issuer signed.
    pub run: Option<(String, String)>,
}

impl Authenticator {
    /// The first of `callers` that `bearer` matches. The reason for a rejection is traced at the
    /// debug level, for the owner alone.
    pub async fn identify(&self, callers: &[Arc<Caller>], bearer: &str) -> Option<Identity> {
        let identity = self.try_identify(callers, bearer).await;
        identity.inspect_err(|reason| tracing::debug!("rejected a token: {reason:#}")).ok()
    }

    async fn try_identify(&self, callers: &[Arc<Caller>], bearer: &str) -> Result<Identity> {
        ensure!((1..=MAX_BEARER_BYTES).contains(&bearer.len()), "it is empty or too long");
        if let Some(caller) = holder_of(callers, bearer) {
            return Ok(Identity { caller: Arc::clone(caller), run: None });
        }
        // Nothing is proved yet: these claims only choose whose keys must have signed the token.
        let Ok(unverified) = jsonwebtoken::dangerous::insecure_decode_claims::<Claims>(bearer)
        else {
            bail!("it is no JWT, and no caller has its `token-sha256`");
        };
        let url = unverified.get("iss").and_then(Value::as_str).context("it has no issuer")?;
        let claims = self.issuer(callers, url)?.verify(bearer).await?;

        let mut differences = Vec::new();
        for caller in callers.iter().filter(|caller| issuer_of(caller) == Some(url)) {
            match first_difference(caller, &claims) {
                None => return Ok(Identity { caller: Arc::clone(caller), run: run(&claims) }),
                Some(name) => {
                    let value = shown(claims.get(name).unwrap_or(&Value::Null));
                    differences.push(format!("not {}, since `{name}` is {value}", caller.name));
                }
            }
        }
        bail!("{url} signed it, but it matches no caller: {}", differences.join("; "))
    }

    fn issuer(&self, callers: &[Arc<Caller>], url: &str) -> Result<Arc<Issuer>> {
        let is_named = |url: &str| callers.iter().any(|caller| issuer_of(caller) == Some(url));
        ensure!(is_named(url), "no caller has the issuer {}", shown(&url.into()));
        let mut issuers = self.issuers.lock().unwrap_or_else(PoisonError::into_inner);
        if !issuers.contains_key(url) {
            issuers.retain(|url, _| is_named(url));
            issuers.insert(url.to_owned(), Arc::new(Issuer::new(url, self.timing)?));
        }
        Ok(Arc::clone(&issuers[url]))
    }
}

fn holder_of<'a>(callers: &'a [Arc<Caller>], token: &str) -> Option<&'a Arc<Caller>> {
    let digest = Sha256::digest(token);
    callers.iter().find(|caller| match &caller.credential {
        Credential::Token(sha256) => sha256[..].ct_eq(&digest[..]).into(),
        Credential::Oidc { .. } => false,
    })
}

fn issuer_of(caller: &Caller) -> Option<&str> {
    match &caller.credential {
        Credential::Token(_) => None,
        Credential::Oidc { issuer, .. } => Some(issuer),
    }
}

/// The name of a claim that keeps a token from being this caller's, if there is one.
fn first_difference<'a>(caller: &'a Caller, signed: &Claims) -> Option<&'a str> {
    let Credential::Oidc { audience, claims, .. } = &caller.credential else { return Some("iss") };
    let is_for_us = match signed.get("aud") {
        Some(Value::Array(audiences)) => audiences.iter().any(|one| one == audience),
        one => one.is_some_and(|one| one == audience),
    };
    if !is_for_us {
        return Some("aud");
    }
    let different =
        claims.iter().find(|(name, wanted)| text(signed, name).as_ref() != Some(wanted));
    different.map(|(name, _)| name.as_str())
}

fn run(claims: &Claims) -> Option<(String, String)> {
    Some((text(claims, "run_id")?, text(claims, "run_attempt").unwrap_or_else(|| "1".into())))
}

/// Claims compare as text, since GitHub writes numbers and Booleans as strings and others do not.
fn text(claims: &Claims, name: &str) -> Option<String> {
    match claims.get(name)? {
        Value::String(text) => Some(text.clone()),
        scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A value from outside, made short and safe for a log or a terminal.
fn shown(value: &Value) -> String {
    let json = value.to_string();
    json.chars().take(200).map(|c| if c == ' ' || c.is_ascii_graphic() { c } else { '?' }).collect()
}
