//! Which run a request belongs to.
//!
//! Guarantees that no two callers share a run: all of its ID before the last dot is the caller's
//! name. A caller may well be able to get new runs, so the bound rests on caps.

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::auth::Identity;
use crate::values::RunId;

pub fn run_of(Identity { caller, run }: &Identity, now: Timestamp) -> Option<RunId> {
    let is_number =
        |text: &str| (1..=20).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_digit());
    let which = match run {
        None => format!("day-{}", now.strftime("%Y-%m-%d")),
        Some((id, attempt)) if is_number(id) && is_number(attempt) => format!("run-{id}-{attempt}"),
        // An issuer may sign any text, which is no safe name for a file.
        Some(claims) => {
            let digest = Sha256::digest(serde_json::json!(claims).to_string());
            format!("run-{}", hex::encode(&digest[..16]))
        }
    };
    format!("{}.{which}", caller.name).parse().ok()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Arc;

    use super::*;
    use crate::workflow::{Caller, Credential, is_name};

    fn id(name: &str, run: Option<(&str, &str)>, now: &str) -> String {
        let (repos, ask, approve) = Default::default();
        let credential = Credential::Token([0; 32]);
        let caller =
            Arc::new(Caller { name: name.into(), credential, repos, ask, approve, cap: None });
        let run = run.map(|(id, attempt)| (id.into(), attempt.into()));
        run_of(&Identity { caller, run }, now.parse().unwrap()).unwrap().to_string()
    }

    #[test]
    fn a_token_has_one_run_for_each_day_in_utc() {
        assert_eq!(id("laptop", None, "2031-03-01T23:59:59Z"), "laptop.day-2031-03-01");
        assert_eq!(id("laptop", None, "2031-03-01T20:00:00-04:00"), "laptop.day-2031-03-02");
    }

    #[test]
    fn no_claims_make_two_runs_one() {
        let (now, longest, long) = ("2031-03-01T00:00:00Z", "n".repeat(64), "9".repeat(500));
        assert!(is_name(&longest) && !is_name(&format!("{longest}n")));
        assert_eq!(id("ci", Some(("17", "2")), now), "ci.run-17-2");
        let claims = [
            ("1", "23"),
            ("12", "3"),
            ("1-2", "3"),
            ("1", "2-3"),
            ("../x", ""),
            (&long, "1"),
            (&long[..20], &long[..20]),
        ];
        let ids =
            ["ci", "ci.run-1", &longest].map(|name| claims.map(|run| id(name, Some(run), now)));
        assert_eq!(HashSet::<_>::from_iter(ids.as_flattened()).len(), 3 * claims.len());
    }
}
