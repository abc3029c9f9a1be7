//! The `service:` map.

use std::time::Duration;

use super::assert_mistakes;
use crate::workflow::{Credential, Workflow};

const ENCLAVES: &str = "\
enclaves:
  - script:
    repos:
      - {repo: acme/billing, sensitivity: confidential, cap: 64/30d}
      - {repo: acme/svc-*, sensitivity: internal, cap: 256/30d}
      - {repo: acme/keys, sensitivity: sealed}
questions:
  licence: {script: licence.py, schema: {type: boolean}}
";
const SERVICE: &str = "\
service:
  jobs: 2
  refresh: 15m
  callers:
    - name: triage
      oidc:
        issuer: https://issuer.example
        audience: https://pinhole.example
        claims: {repository_id: 4711}
      repos: [acme/svc-*]
      ask: [script, licence]
      approve: [script]
      cap: 32/30d
    - name: laptop
      token-sha256: HASH
";

fn valid() -> String {
    [ENCLAVES, &SERVICE.replace("HASH", &"ab".repeat(32))].concat()
}

#[test]
fn a_caller_has_what_it_is_granted_and_by_default_nothing() {
    let service = Workflow::parse("w.md", &valid()).unwrap().service.unwrap();
    assert_eq!((service.jobs, service.refresh), (2, Duration::from_secs(900)));
    let (triage, laptop) = (&service.callers[0], &service.callers[1]);
    let [web, billing] = ["acme/svc-web", "acme/billing"].map(|name| name.parse().unwrap());
    assert!(triage.is_granted(&web) && !triage.is_granted(&billing));
    assert_eq!(triage.ask, ["script", "licence"]);
    assert_eq!(triage.approve, ["script"]);
    assert_eq!(triage.cap, Some("32/30d".parse().unwrap()));
    assert!(laptop.repos.is_empty() && laptop.ask.is_empty() && laptop.cap.is_none());
    assert_eq!(laptop.credential, Credential::Token([0xab; 32]));
}

#[test]
fn a_service_may_have_no_callers() {
    for written in ["service:", "service: {callers: []}", "service:\n  callers:\n  # - name: a"] {
        let workflow = Workflow::parse("w.md", &[ENCLAVES, written].concat()).unwrap();
        let service = workflow.service.unwrap();
        assert!(service.callers.is_empty());
        assert_eq!((service.jobs, service.refresh), (1, Duration::from_secs(3600)));
    }
}

#[test]
fn a_service_explains_refusals_unless_it_is_told_not_to() {
    let explains = |text: &str| Workflow::parse("w.md", text).unwrap().entries[0].explain;
    assert!(explains(&valid()));
    assert!(!explains(&valid().replace("- script:", "- script:\n    explain: false")));
}

#[test]
fn mistakes() {
    let hash = "ab".repeat(32);
    let token = format!("token-sha256: {hash}");
    let twin =
        format!("- {{name: twin, token-sha256: {}}}\n    - name: laptop", hash.to_uppercase());
    assert_mistakes(
        &valid(),
        &[
            (", cap: 64/30d", "", "needs a `cap`, such as 64/30d, and acme/billing has none"),
            (", cap: 256/30d", "", "acme/svc-* has none"),
            ("sealed", "public", "acme/keys is unmetered"),
            ("jobs: 2", "jobs: 0", "w.md:10:9: expected a whole number from 1 to 256"),
            ("15m", "15", "expected a time in s, m, h, d or w"),
            ("15m", "0s", "expected a time in s, m, h, d or w"),
            ("callers:", "caller:", "did you mean `callers`?"),
            ("callers:", "callers: []", "remove the [] above this item"),
            ("name: laptop", "name: triage", "a second caller is named triage"),
            ("name: laptop", "name: my laptop", "a name is up to 64 letters"),
            ("name: laptop", "ask: []", "`name` is missing"),
            ("- name: laptop", &twin, "twin has the same credential"),
            (&token, "ask: []", "either `token-sha256:` or `oidc:`"),
            ("cap: 32/30d", &token, "either `token-sha256:` or `oidc:`"),
            (&hash, &hash[2..], "64 hexadecimal digits"),
            ("token-sha256", "token", "did you mean `token-sha256`?"),
            ("{repository_id: 4711}", "{}", "`claims` is empty"),
            ("4711", "[1, 2]", "the one value that this claim must have"),
            ("        audience: https://pinhole.example\n", "", "`audience` is missing"),
            ("[acme/svc-*]", "['*']", "is not a pattern"),
            ("[script, licence]", "[script, license]", "did you mean `licence`?"),
            ("[script, licence]", "[script, agent]", "expected one of script, licence"),
            ("[script, licence]", "[licence]", "`approve` takes only what `ask` lists"),
            ("[script, licence]", "[]", "`approve` takes only what `ask` lists"),
            ("approve:", "aprove:", "did you mean `approve`?"),
            ("32/30d", "32", "as in 64/30d"),
        ],
    );
}
