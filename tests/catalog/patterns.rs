//! What a pattern stands for.

use serde_json::json;

use crate::accounts::USER;
use crate::support::{ERROR, TRUE};
use crate::{Owner, entry, repos, run};

#[test]
fn an_exact_name_wins_and_then_the_smaller_budget() {
    let owner = Owner::new(&[
        "Acme/Svc-Web",
        "acme/svc-pay",
        "acme/svc-pay-docs",
        "acme/site",
        "acme/x-keys",
        "other/svc-a",
    ]);
    let rules = [
        "acme/svc-pay-docs public",
        "acme/svc-pay* confidential",
        "acme/svc-* internal",
        "acme/*web confidential, bits: 100",
        "acme/*-keys sealed",
    ];
    let expected = [
        "acme/svc-pay-docs public",
        "acme/svc-pay confidential",
        "acme/svc-web internal",
        "acme/x-keys sealed",
    ];
    assert_eq!(owner.serves(&rules).repos(), expected);
    assert_eq!(owner.serves(&Vec::from_iter(rules.into_iter().rev())).repos(), expected);

    let table = owner.run(&["check"]).stdout;
    assert!(table.contains("acme/svc-web (acme/svc-*)") && !table.contains("docs ("), "{table}");
    let row = &owner.run(&["check", "--json"]).lines()[0]["repos"][1];
    assert_eq!((&row["pattern"], &row["bits"]), (&json!("acme/svc-pay*"), &json!(8)));
}

#[test]
fn a_match_is_staged_and_charged_and_nothing_else_is() {
    let owner = Owner::new(&["acme/svc-a", "acme/svc-keys", "acme/site"]);
    owner.serves(&["acme/svc-* confidential", "acme/*-keys sealed"]);
    owner.run(&["stage"]).succeeds();
    owner.ask("r", "acme/svc-a").is(0, TRUE);
    for refused in ["acme/svc-a", "acme/svc-keys", "acme/site", "acme/svc-none"] {
        owner.ask("r", refused).is(1, ERROR);
    }
    assert_eq!(owner.world.spent(), 6.0);
    assert_eq!(owner.requests(".git"), owner.requests("svc-a.git"));
}

#[test]
fn a_cap_holds_even_if_its_pattern_has_the_larger_budget() {
    let owner = Owner::new(&["acme/a"]);
    owner.serves(&["acme/* internal, cap: 8/30d", "acme/a* confidential"]);
    owner.ask("first", "acme/a").is(0, TRUE);
    owner.ask("second", "acme/a").is(1, ERROR);
}

#[test]
fn a_repository_has_one_sensitivity_in_both_entries() {
    let owner = Owner::new(&["acme/a", "acme/b", "acme/c"]);
    let script = entry("script: {}", &["acme/a* confidential", "acme/b internal", "acme/c public"]);
    let agent = entry(
        "agent: {model: m, tools: {github: {}}}",
        &["acme/a** public", "acme/b* public", "acme/c* sealed"],
    );
    owner.world.workflow(&format!("enclaves:\n{script}{agent}"));
    let agent = &owner.run(&["check", "--json"]).lines()[0]["enclaves"]["agent"];
    assert_eq!(agent["repos"], json!({"acme/a": "confidential", "acme/b": "internal"}));
    assert_eq!(agent["agent"]["github"]["repos"], json!(["acme/a", "acme/b"]));

    let agent = entry(
        "agent: {model: m, tools: {github: {allowed-repos: [acme/b]}}}",
        &["acme/* internal"],
    );
    owner.world.workflow(&format!("enclaves:\n{agent}"));
    let agent = &owner.run(&["check", "--json"]).lines()[0]["enclaves"]["agent"];
    assert_eq!(agent["agent"]["github"]["repos"], json!(["acme/b"]));
}

#[test]
fn every_page_is_read_or_nothing_is_served() {
    let owner = Owner::new(&[]);
    for number in 0..1001 {
        owner.github.site().create(&format!("acme/r{number}"));
    }
    assert_eq!(owner.serves(&["acme/* internal"]).repos().len(), 1001);
    assert_eq!(owner.requests(""), 11);
    for status in [401, 429, 502] {
        owner.github.site().fault = Some(("page=3", status));
        owner.run(&["check"]).is(2, "").says("cannot list the repositories of acme");
    }
}

#[test]
fn a_users_private_repositories_are_listed_too() {
    let owner = Owner::new(&["mona/diary", "acme/diary", "odd_owner/diary"]);
    owner.github.site().create("mona/blog").is_public = true;
    owner.serves(&[&format!("{USER}/* internal")]);
    assert_eq!(owner.repos(), ["mona/blog internal", "mona/diary internal"]);
    let anonymous = run(owner.pinhole(&["check", "--json"]).env_remove("GH_TOKEN"));
    assert_eq!(repos(&anonymous), ["mona/blog internal"]);
}

#[test]
fn a_pattern_that_matches_nothing_is_an_error() {
    let owner = Owner::new(&["acme/a"]);
    for command in ["check", "stage", "serve"] {
        owner.serves(&["acme/* internal", "acme/secert-* sealed"]);
        owner.run(&[command]).is(2, "").says("acme/secert-* matches no repository");
    }
    owner
        .serves(&["nobody/* internal"])
        .run(&["check"])
        .is(2, "")
        .says("of nobody: GitHub answered 404");
}

#[test]
fn a_submodule_may_not_match_a_metered_pattern() {
    let owner = Owner::new(&["acme/app", "acme/lib-a"]);
    for inner in ["acme/lib-a", "acme/lib-unlisted"] {
        owner.serves(&[&format!("acme/app internal, submodules: [{inner}]"), "acme/lib-* sealed"]);
        owner.run(&["check"]).is(2, "").says("remove it from `submodules`");
    }
}

#[test]
fn a_sealed_pattern_closes_the_primary_agents_ways_in_whether_listed_or_not() {
    let owner = Owner::new(&["acme/secret-a"]);
    let tools =
        "tools: {github: {allowed-repos: [acme/secret-a, acme/secret-unlisted, acme/docs]}}";
    owner
        .world
        .workflow(&format!("enclaves:\n{}{tools}", entry("script: {}", &["acme/secret-* sealed"])));
    let ran = owner.run(&["run", "--", "true"]);
    ran.succeeds().says("acme/secret-a is metered").says("acme/secret-unlisted is metered");
    assert!(!ran.stderr.contains("acme/docs"), "{ran:?}");

    let work = owner.world.path("work");
    crate::support::git(&work, &["init", "-q"]);
    crate::support::git(
        &work,
        &["remote", "add", "origin", "git@github.example:acme/secret-unlisted.git"],
    );
    owner.run(&["run", "--", "true"]).is(2, "").says("metered");
}
