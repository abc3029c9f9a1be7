//! Which row of the threat model's table a workflow falls under.

use crate::workflow::{Bound, Workflow};

const QUESTIONS: &str = "
questions:
  licence: {script: licence.py, schema: {type: boolean}}
";
const PROMPT: &str = "  risky: {prompt: Is it risky, schema: {type: boolean}}\n";

fn entry(kind: &str, sensitivity: &str, settings: &str) -> String {
    let cap = if sensitivity == "internal" { ", cap: 64/30d" } else { "" };
    let repo = format!("{{repo: acme/{sensitivity}, sensitivity: {sensitivity}{cap}}}");
    format!("\n  - {{{kind}, repos: [{repo}], {settings}}}")
}

fn bounds(entries: &[String], rest: &str) -> [Option<Bound>; 2] {
    let text = format!("enclaves:{}{QUESTIONS}{rest}", entries.concat());
    [false, true].map(|is_frozen| Workflow::parse("w", &text).unwrap().bound(is_frozen))
}

#[test]
fn on_one_machine_it_depends_on_whose_code_reaches_a_metered_repository() {
    let script = |sensitivity, settings| entry("script: {}", sensitivity, settings);
    let agent = |sensitivity, settings| entry("agent: {model: m}", sensitivity, settings);
    let open = [Bound::Nothing, Bound::BudgetAndTraces].map(Some);
    let owners = [Bound::OwnersScriptsWatched, Bound::OwnersScriptsFrozen].map(Some);
    let named = script("internal", "questions-only: true");

    assert_eq!(bounds(&[script("internal", "runtime: gvisor")], ""), open);
    assert_eq!(bounds(&[named.clone(), agent("public", "")], ""), owners);
    assert_eq!(bounds(&[named.clone(), agent("internal", "questions-only: true")], ""), owners);
    assert_eq!(bounds(&[named, agent("internal", "questions-only: true")], PROMPT), open);
    assert_eq!(bounds(&[script("public", ""), agent("sealed", "")], ""), [None; 2]);
}

#[test]
fn in_a_service_it_depends_on_the_grants_the_runtimes_and_the_jobs() {
    let bound = |runtimes: [&str; 2], jobs: u32, ask: &str| {
        let entry = |kind, runtime| entry(kind, "internal", &format!("runtime: {runtime}"));
        let entries = [entry("script: {}", runtimes[0]), entry("agent: {model: m}", runtimes[1])];
        let token = "ab".repeat(32);
        let caller = format!("{{name: c, token-sha256: {token}, repos: [acme/*], ask: [{ask}]}}");
        bounds(&entries, &format!("{PROMPT}service: {{jobs: {jobs}, callers: [{caller}]}}"))[0]
    };
    assert_eq!(bound(["docker"; 2], 4, "licence"), Some(Bound::OwnersScriptsInService));
    assert_eq!(bound(["docker"; 2], 1, "risky"), Some(Bound::SumOfCaps));
    assert_eq!(bound(["gvisor"; 2], 1, "script"), Some(Bound::Cap));
    assert_eq!(bound(["gvisor"; 2], 2, "script"), Some(Bound::SumOfCaps));
    assert_eq!(bound(["gvisor", "docker"], 1, "script"), Some(Bound::SumOfCaps));
}
