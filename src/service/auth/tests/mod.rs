//! Real tokens, checked against issuers on loopback.

mod issuers;
mod tokens;

use std::sync::Arc;

use serde_json::{Value, json};

use super::mock::{AUDIENCE, Issuer};
use super::{Authenticator, Timing};
use crate::workflow::{Caller, Workflow};

/// An authenticator, and the callers of a workflow.
struct Door {
    authenticator: Authenticator,
    callers: Vec<Arc<Caller>>,
}

impl Door {
    fn new(callers: Value) -> Self {
        let workflow = json!({"service": {"callers": callers}}).to_string();
        let callers = Workflow::parse("w", &workflow).unwrap().service.unwrap().callers;
        // A busy machine must not turn a fetch into a failure.
        let timing = Timing { timeout: HOUR, between_fetches: HOUR, ..Timing::default() };
        Self { authenticator: Authenticator { timing, ..Authenticator::default() }, callers }
    }

    /// With one caller, `sdk`, whom the issuer's usual token matches.
    fn of(issuer: &Issuer) -> Self {
        Self::new(json!([caller("sdk", issuer, json!({"repository_id": 4711}))]))
    }

    /// The caller's name, or the reason that the owner is given.
    async fn answer(&self, bearer: &str) -> String {
        match self.authenticator.try_identify(&self.callers, bearer).await {
            Ok(identity) => identity.caller.name.clone(),
            Err(reason) => format!("{reason:#}"),
        }
    }

    async fn rejects(&self, bearer: &str, expected: &str) {
        let reason = self.answer(bearer).await;
        assert!(reason.contains(expected), "{reason:?} lacks {expected:?}");
        assert!(bearer.split('.').all(|part| part.len() < 8 || !reason.contains(part)), "{reason}");
    }
}

const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);

fn caller(name: &str, issuer: &Issuer, claims: Value) -> Value {
    json!({"name": name, "oidc": {"issuer": issuer.url, "audience": AUDIENCE, "claims": claims}})
}
