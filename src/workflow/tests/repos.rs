//! The keys of a repository, and `explain` and `questions-only`.

use super::assert_mistakes;
use crate::workflow::Workflow;

const REPOS: &str = "\
enclaves:
  - script:
    explain: true
    repos:
      - repo: acme/billing
        sensitivity: confidential
        about: Invoices
        bits: 20
        history: true
      - {repo: acme/site, sensitivity: public, submodules: [acme/theme]}
      - {repo: Acme/svc-*, sensitivity: internal, lfs: true}
  - agent: {model: m}
    questions-only: true
    repos:
      - {repo: acme/billing, sensitivity: confidential, cap: 64/30d, history: true}
";

#[test]
fn what_one_entry_says_of_a_repository_holds_in_both() {
    let workflow = Workflow::parse("w.md", REPOS).unwrap();
    let [script, agent] = [0, 1].map(|entry| &workflow.entries[entry].repos[0]);
    assert_eq!(script, agent);
    assert_eq!((script.budget(), script.about.as_deref()), (Some(20), Some("Invoices")));
    assert_eq!(script.cap, Some("64/30d".parse().unwrap()));
}

#[test]
fn a_pattern_is_kept_apart_until_it_is_expanded() {
    let workflow = Workflow::parse("w.md", REPOS).unwrap();
    let [(pattern, repo)] = &workflow.entries[0].patterns[..] else { panic!("not one pattern") };
    assert_eq!((pattern.to_string(), repo.budget()), ("acme/svc-*".into(), Some(64)));
    assert_eq!(workflow.repos().len(), 2);
}

#[test]
fn explain_and_questions_only_belong_to_one_entry_and_are_off_by_default() {
    let entries = Workflow::parse("w.md", REPOS).unwrap().entries;
    let switches = [0, 1].map(|entry| (entries[entry].explain, entries[entry].questions_only));
    assert_eq!(switches, [(true, false), (false, true)]);
}

#[test]
fn mistakes() {
    let long = "x".repeat(501);
    assert_mistakes(
        REPOS,
        &[
            ("explain: true", "explain: yes", "w.md:3:14: expected true or false"),
            ("questions-only: true", "questions-only:", "expected true or false"),
            ("questions-only", "questions_only", "did you mean `questions-only`?"),
            ("{model: m}", "{model: m, questions-only: true}", "beside `agent:`; indent it less"),
            ("Invoices", "\"one\\ntwo\"", "w.md:7:16: expected one line"),
            ("Invoices", "\"\\e[2J\"", "expected one line"),
            ("Invoices", &long, "up to 500 characters"),
            ("bits: 20", "bits: 0", "w.md:8:15: expected a whole number from 1 to 1024"),
            ("bits: 20", "bits: 1025", "from 1 to 1024"),
            ("bits: 20", "bits: 8.5", "from 1 to 1024"),
            ("bits: 20", "bit: 20", "did you mean `bits`?"),
            ("public,", "public, bits: 8,", "`bits` is for an internal or confidential"),
            ("public,", "sealed, bits: 8,", "`bits` is for an internal or confidential"),
            ("public,", "public, cap: 8/1d,", "a public repository is unmetered"),
            ("64/30d", "64", "as in 64/30d"),
            ("64/30d", "64/0d", "as in 64/30d"),
            ("bits: 20", "cap: 8/1d", "acme/billing has a different `cap` above"),
            ("cap: 64/30d", "bits: 21", "a different `bits` above"),
            ("cap: 64/30d", "about: Other", "a different `about` above"),
            ("history: true}", "history: false}", "a different `history`, `lfs` or `submodules`"),
            ("Acme/svc-*", "'*/svc'", "only the name may hold a `*`"),
            ("acme/site", "acme/SVC-*", "acme/svc-* is listed twice"),
            ("[acme/theme]", "acme/theme", "expected a list"),
            ("acme/theme", "acme/billing", "acme/billing is confidential, and its content would"),
        ],
    );
}
