//! What proves that a request comes from one caller of a service: `token-sha256:` or `oidc:`.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::scalars::members;
use super::yaml::{Map, Node, Result};

/// The claims of GitHub's tokens that name the repository of the job, or its owner.
/// `job_workflow_ref` is not one: anyone can call a public reusable workflow.
const PINNING_CLAIMS: [&str; 5] =
    ["repository_id", "repository_owner_id", "repository", "repository_owner", "workflow_ref"];

/// What a caller's bearer token must be.
#[derive(Debug, PartialEq, serde::Serialize)]
pub enum Credential {
    /// A secret with this SHA-256.
    Token([u8; 32]),
    /// A JWT of this issuer, for this audience, with all of these claims.
    Oidc { issuer: String, audience: String, claims: BTreeMap<String, String> },
}

impl Credential {
    pub(super) fn read_token(node: &Node) -> Result<Self> {
        let digest = hex::decode(node.text()?).ok().and_then(|bytes| bytes.try_into().ok());
        let digest: [u8; 32] = digest.ok_or_else(|| {
            node.error("expected the token's SHA-256, as 64 hexadecimal digits; `pinhole token` prints one")
        })?;
        if digest[..] == Sha256::digest("")[..] {
            return Err(node.error("this is the SHA-256 of nothing; `pinhole token` makes a token"));
        }
        Ok(Self::Token(digest))
    }

    pub(super) fn read_oidc(map: Map) -> Result<Self> {
        map.only(&["issuer", "audience", "claims"])?;
        let (issuer, listed) = (map.require("issuer")?, map.require("claims")?);
        let url = issuer_url(issuer)?;
        let claims =
            members(listed)?.into_iter().map(|(name, node)| Ok((name.into(), claim(node)?)));
        let claims: BTreeMap<String, String> = claims.collect::<Result<_>>()?;
        // These two are the same in every token that anyone can get for this service.
        if claims.keys().all(|name| name == "iss" || name == "aud") {
            return Err(listed.error(
                "`claims` is empty of anything that names the caller, so every token of the issuer would do",
            ));
        }
        if is_github(&url) && !claims.iter().any(|(name, value)| pins_owner(name, value)) {
            return Err(listed.error(
                "a job in any repository on GitHub could have these claims; add `repository_id` \
                 or `repository_owner_id`",
            ));
        }
        let audience = map.require("audience")?.text()?.to_owned();
        Ok(Self::Oidc { issuer: issuer.text()?.to_owned(), audience, claims })
    }

    /// Whether every token that matches `other` matches this too.
    pub(super) fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Oidc { issuer, audience, claims },
                Self::Oidc { issuer: other_issuer, audience: other_audience, claims: others },
            ) => {
                (issuer, audience) == (other_issuer, other_audience)
                    && claims.iter().all(|(name, value)| others.get(name) == Some(value))
            }
            _ => self == other,
        }
    }
}

fn issuer_url(node: &Node) -> Result<Url> {
    let is_plain = |url: &Url| {
        (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
    };
    let is_protected = |url: &Url| {
        url.scheme() == "https" || (url.scheme() == "http" && crate::http::is_loopback(url))
    };
    Url::parse(node.text()?).ok().filter(is_plain).filter(is_protected).ok_or_else(|| {
        node.error(
            "expected the issuer's https:// URL, without a login or a query; http:// is only for loopback",
        )
    })
}

/// Claims compare as text, so a whole number or a Boolean needs no quotes.
fn claim(node: &Node) -> Result<String> {
    match node.scalar() {
        Some(Value::String(text)) if !text.is_empty() => Ok(text.clone()),
        Some(value) if value.is_f64() => Err(node.error("quote this, so that no digit is lost")),
        Some(value @ (Value::Number(_) | Value::Bool(_))) => Ok(value.to_string()),
        _ => Err(node.error("expected the one value that this claim must have")),
    }
}

/// The issuer of github.com (an enterprise may add its name as a path), of a company on ghe.com, or
/// of a GitHub Enterprise Server.
fn is_github(issuer: &Url) -> bool {
    let host = issuer.host_str().unwrap_or_default().trim_end_matches('.');
    host.ends_with(".actions.githubusercontent.com")
        || host.ends_with(".ghe.com")
        || issuer.path().trim_end_matches('/').ends_with("/_services/token")
}

fn pins_owner(name: &str, value: &str) -> bool {
    // A subject is `key:value:key:value`. An owner chooses the keys, so only a leading one counts.
    let first_key = value.split_once(':').map(|(key, _)| key).filter(|_| name == "sub");
    first_key == Some("repo") || PINNING_CLAIMS.contains(&first_key.unwrap_or(name))
}

#[cfg(test)]
mod tests {
    use super::super::Workflow;

    const GITHUB: &str = "https://token.actions.githubusercontent.com";

    /// The error for callers with these issuers and claims, or nothing.
    fn error(callers: &[(&str, &str)]) -> String {
        let caller = |(index, (issuer, claims))| {
            format!(
                "{{name: c{index}, oidc: {{issuer: '{issuer}', audience: a, claims: {{{claims}}}}}}}"
            )
        };
        let callers: Vec<_> = callers.iter().copied().enumerate().map(caller).collect();
        let read = Workflow::parse("w", &format!("service: {{callers: [{}]}}", callers.join(",")));
        read.err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn every_form_of_githubs_issuer_needs_a_repository_or_an_owner() {
        for issuer in [
            GITHUB,
            "https://TOKEN.actions.githubusercontent.com./",
            "https://token.actions.githubusercontent.com/acme-inc",
            "https://token.actions.acme.ghe.com",
            "https://github.acme.example/_services/token",
        ] {
            for loose in [
                "ref: refs/heads/main",
                "repository_visibility: private, actor: octocat",
                "job_workflow_ref: acme/ci/.github/workflows/a.yml@refs/heads/main",
                "sub: 'environment:repo:acme/sdk'",
            ] {
                assert!(
                    error(&[(issuer, loose)]).contains("add `repository_id`"),
                    "{issuer} {loose}"
                );
            }
            for pinned in [
                "repository_id: 4711",
                "repository_owner: acme, ref_protected: true",
                "sub: 'repo:acme/sdk:ref:refs/heads/main'",
                "sub: 'repository_owner_id:17'",
            ] {
                assert_eq!(error(&[(issuer, pinned)]), "");
            }
        }
        assert_eq!(error(&[("https://id.acme.example", "team: sdk")]), "");
    }

    #[test]
    fn an_issuer_needs_tls_unless_it_is_on_loopback() {
        for good in ["http://127.0.0.1:8", "http://[::1]:8/x", "http://localhost"] {
            assert_eq!(error(&[(good, "a: b")]), "");
        }
        for bad in [
            "http://id.example",
            "http://127.0.0.1.example",
            "id.example",
            "ftp://localhost",
            "https://me@id.example",
            "https://id.example?a",
        ] {
            assert!(error(&[(bad, "a: b")]).contains("https:// URL"), "{bad}");
        }
    }

    #[test]
    fn claims_name_the_caller_with_one_exact_value_each() {
        for (claims, message) in [
            ("", "every token of the issuer"),
            ("aud: a", "every token of the issuer"),
            ("a: [b, c]", "the one value"),
            ("a: ''", "the one value"),
            ("a: 1.10", "quote this"),
        ] {
            assert!(error(&[("https://id.example", claims)]).contains(message), "{claims}");
        }
    }

    #[test]
    fn a_caller_that_no_token_could_reach_is_an_error() {
        let (wide, narrow) = ((GITHUB, "repository_id: 1"), (GITHUB, "repository_id: '1', ref: x"));
        assert_eq!(error(&[narrow, wide]), "");
        assert!(error(&[wide, narrow]).contains("c0 comes first"));
        assert!(error(&[wide, wide]).contains("the same credential"));
    }
}
