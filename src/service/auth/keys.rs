//! An issuer's published keys, and checking a token against one of them.
//!
//! Guarantees that a token passes only with a key published for signatures, an algorithm that fits
//! that key, the right issuer, and times that include the present. A key or a key's address in the
//! token's own header is never used. Relies on [`crate::jwt`].

use anyhow::{Context, Result, anyhow, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{CommonParameters, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;

use crate::jwt::{self, Claims};

/// How far the issuer's clock and ours may differ.
const LEEWAY_SECONDS: u64 = 30;

pub struct Keys(Vec<Key>);

pub struct Key {
    about: CommonParameters,
    public: DecodingKey,
}

impl Keys {
    /// Reads a JWK set. Keys of other kinds or for other uses are left out, as RFC 7517 asks.
    pub fn read(set: &Value) -> Result<Self> {
        let listed = set["keys"].as_array().context("its key set has no list of `keys`")?;
        Ok(Self(listed.iter().filter_map(Key::read).collect()))
    }

    /// A token may leave out the ID only if there is just one key.
    pub fn find(&self, id: Option<&str>) -> Option<&Key> {
        match (id, &self.0[..]) {
            (None, [only]) => Some(only),
            (None, _) => None,
            (id, keys) => keys.iter().find(|key| key.about.key_id.as_deref() == id),
        }
    }
}

impl Key {
    fn read(listed: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(listed).ok()?;
        let (public, about) = (DecodingKey::from_jwk(&jwk).ok()?, jwk.common);
        let is_for_signatures =
            about.public_key_use.iter().all(|to| *to == PublicKeyUse::Signature)
                && about.key_operations.iter().all(|all| all.contains(&KeyOperations::Verify));
        is_for_signatures.then_some(Self { about, public })
    }

    /// The audience is not checked here, since each caller has its own.
    pub fn verify(&self, token: &str, algorithm: Algorithm, issuer: &str) -> Result<Claims> {
        let wrong_algorithm = || anyhow!("its algorithm, {algorithm:?}, does not fit its key");
        if self.about.key_algorithm.is_some_and(|published| published != algorithm.into()) {
            return Err(wrong_algorithm());
        }
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[issuer]);
        validation.set_required_spec_claims(&["iss", "exp"]);
        validation.leeway = LEEWAY_SECONDS;
        validation.validate_nbf = true;
        validation.validate_aud = false;

        // The library's own messages can quote the token, so none is passed on.
        let verified = jwt::verify(token, &self.public, &validation);
        let claims = verified.map_err(|error| match error.kind() {
            ErrorKind::InvalidAlgorithm => wrong_algorithm(),
            ErrorKind::InvalidSignature => anyhow!("its signature is wrong"),
            ErrorKind::ExpiredSignature => anyhow!("it has expired"),
            ErrorKind::ImmatureSignature => anyhow!("it is not valid yet"),
            ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
                anyhow!("it has no proper `{name}`")
            }
            _ => anyhow!("it is malformed"),
        })?;
        let latest = (jsonwebtoken::get_current_timestamp() + LEEWAY_SECONDS) as f64;
        let is_past = |time: &Value| time.as_f64().is_some_and(|time| time <= latest);
        ensure!(claims.get("iat").is_none_or(is_past), "its time of issue is not in the past");
        Ok(claims)
    }
}
