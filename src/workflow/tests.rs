mod bound;
mod questions;
mod repos;
mod service;

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::values::Limits;

const BOTH: &str = "\
---
on: issues
enclaves:
  - script:
    repos:
      - repo: Acme/Billing
        sensitivity: confidential
    timeout: 45
    memory-limit: 1G
    cpu-limit: '0.5'
    runtime: docker
  - agent:
      model: claude-opus
      github: {cli: issues-read-v1}
    repos:
      - {repo: acme/billing, sensitivity: confidential}
      - {repo: acme/site, sensitivity: public}
---
# The body: [is not YAML
---
";

fn load(bytes: &[u8]) -> Result<Workflow> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Workflow::load(file.path())
}

/// Each row changes `valid` in one place, and gives a part of the error that this must cause.
#[track_caller]
fn assert_mistakes(valid: &str, rows: &[(&str, &str, &str)]) {
    Workflow::parse("w.md", valid).unwrap();
    for (from, to, message) in rows {
        assert!(valid.contains(from), "no {from:?} to replace");
        let error = Workflow::parse("w.md", &valid.replacen(from, to, 1)).expect_err(to);
        assert!(error.to_string().contains(message), "{to}: {error}");
    }
}

#[test]
fn both_kinds_are_read_with_their_defaults() {
    let workflow = Workflow::parse("w.md", BOTH).unwrap();
    let (script, agent) = (&workflow.entries[0], &workflow.entries[1]);
    let defaults = Limits::SCRIPT;
    let timeout = Duration::from_secs(45);
    assert_eq!(script.limits, Limits { timeout, memory_bytes: 1 << 30, cpus: 0.5, ..defaults });
    assert_eq!((script.max_invocations, script.max_task_bytes), (32, 65536));
    assert_eq!((agent.max_invocations, agent.max_task_bytes), (8, 4096));
    assert_eq!(agent.limits.timeout, Duration::from_secs(120));
    assert_eq!(
        json!(agent.agent),
        json!({
            "model": "claude-opus", "engine": "builtin", "profile": "anthropic",
            "maxModelRequests": 64, "maxModelTokens": null,
            "github": {
                "tools": ["list_issues", "issue_read"],
                "repos": ["acme/billing", "acme/site"],
                "minIntegrity": "approved",
            },
        })
    );
    assert_eq!(
        serde_json::Value::from_iter(
            workflow.repos().iter().map(|(name, repo)| (name.as_str(), repo.sensitivity.name()))
        ),
        json!({"acme/billing": "confidential", "acme/site": "public"})
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = json!(load(BOTH.as_bytes()).unwrap().entries);
    let windows = format!("\u{feff}{}", BOTH.replace('\n', "\r\n"));
    let plain_yaml = BOTH.split("---\n").nth(1).unwrap();
    for saved in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\n\n{}", BOTH.replace('\n', " \n")).into_bytes(),
        [BOTH.as_bytes(), b"caf\xe9"].concat(),
        plain_yaml.into(),
        format!("# a comment\n---\n{plain_yaml}").into_bytes(),
    ] {
        assert_eq!(json!(load(&saved).unwrap().entries), clean);
    }
}

#[test]
fn a_mistake_is_named_with_its_place_and_its_fix() {
    for (from, to, message) in [
        ("timeout:", "timout:", "w.md:8:5: unknown key `timout`; did you mean `timeout`?"),
        ("1G", "512", "without a unit this counts bytes"),
        ("45", "4741", "w.md:8:14: `timeout`: expected a whole number from 1 to 4740"),
        ("1G", "1GiB", "w.md:9:19: `memory-limit`: expected a whole number above zero and a unit"),
        ("1G", "0", "w.md:9:19: `memory-limit`"),
        ("1G", "99999999999999g", "w.md:9:19: `memory-limit`"),
        ("'0.5'", "NaN", "w.md:10:16: `cpu-limit`"),
        ("docker", "sbx", "w.md:11:14: `runtime: sbx` is not supported; use `gvisor`"),
        ("runtime", "dynamic", "w.md:11:5: `dynamic` is not supported"),
        ("Acme/Billing", "acme/..", "w.md:6:15: \"acme/..\" is not a repository"),
        ("sensitivity: confidential\n", "sensitivity: Internal\n", "did you mean `internal`?"),
        ("confidential}", "public}", "w.md:16:43: acme/billing is `confidential` above"),
        ("acme/site", "ACME/billing", "acme/billing is `confidential` above"),
        ("site, sensitivity: public", "billing, sensitivity: confidential", "listed twice"),
        ("model: claude-opus", "engine: claude", "`model` is missing"),
        ("github: {cli: issues-read-v1}", "engine: codex", "needs `profile: openai`"),
        (
            "github: {cli: issues-read-v1}",
            "tools: {github: {allowed-repos: [a/b]}}",
            "a/b is not in",
        ),
        (
            "agent:\n      model: claude-opus\n      github: {cli: issues-read-v1}",
            "script:",
            "a second `script`",
        ),
        ("    timeout: 45", "\ttimeout: 45", "found a tab"),
        ("runtime: docker", "timeout: 5", "w.md:11:5: not valid YAML"),
    ] {
        let error = Workflow::parse("w.md", &BOTH.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(message), "{to}: {error}");
    }
}

#[test]
fn a_workflow_past_the_limit_is_not_read() {
    let error = Workflow::load(Path::new("/dev/zero")).unwrap_err();
    assert_eq!(error.to_string(), "/dev/zero is larger than 1 MiB");
}

#[test]
fn names_follow_the_rules_of_github() {
    for name in ["a/b", "a-1/.github", "A/b_c.d-e"] {
        assert_eq!(name.parse::<RepoName>().unwrap().as_str(), name.to_lowercase());
    }
    for name in ["a", "a/", "/b", "-a/b", "_a/c", "a/.", "a/b..c", "a/b/c", "é/b", "a/b\n"] {
        assert!(name.parse::<RepoName>().is_err(), "{name}");
    }
}

#[test]
fn a_fix_is_never_a_far_guess() {
    let error =
        |entry| Workflow::parse("w", &format!("enclaves: [{entry}]")).unwrap_err().to_string();
    assert!(error("{script: {timeout: 5}}").ends_with("beside `script:`; indent it less"));
    assert!(error("{agent: {}, model: m}").ends_with("indent it more"));
    assert!(!error("{script: {}, repos: [{repo: a/b, sensitivity: restricted}]}").contains("mean"));
}

#[test]
fn a_file_that_was_saved_or_pasted_badly_is_told_why() {
    let folder = tempfile::tempdir().unwrap();
    let load = |comment: &[u8], about: &[u8]| {
        let entry = b"\nenclaves:\n- script:\n  repos:\n  - repo: a/b\n    sensitivity: public\n    about: ";
        let file = folder.path().join("w.yml");
        std::fs::write(&file, [comment, entry, about].concat()).unwrap();
        Workflow::load(&file).map_err(|error| error.to_string())
    };
    let workflow = load(b"# caf\xe9", "café".as_bytes()).unwrap();
    assert_eq!(workflow.repos()[0].about.as_deref(), Some("café"));
    assert!(load(b"", b"caf\xe9").unwrap_err().contains(":7:12: this text is not UTF-8"));
    assert!(load(b"", b"").unwrap_err().contains("there is none"));
    assert!(load(b"```yaml", b"a\n```").unwrap_err().contains("remove the ``` lines"));
}
