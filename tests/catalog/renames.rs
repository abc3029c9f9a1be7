//! A repository keeps its limits under a new name.

use crate::support::{ERROR, TRUE};
use crate::{Owner, run};

#[test]
fn an_exact_name_still_wins_after_a_rename_or_a_transfer() {
    let owner = Owner::new(&["acme/keys", "labs/pay", "acme/docs"]);
    owner.serves(&[
        "acme/keys sealed",
        "labs/pay confidential",
        "acme/docs public",
        "acme/* internal",
    ]);
    for (old, new) in [("acme/keys", "acme/k"), ("labs/pay", "acme/p"), ("acme/docs", "acme/d")] {
        owner.github.site().rename(old, new);
    }
    assert_eq!(owner.repos()[3..], ["acme/d internal", "acme/k sealed", "acme/p confidential"]);
    owner.ask("r", "acme/k").is(1, ERROR).says("acme/k was acme/keys");
    assert_eq!(owner.requests(".git"), 0);

    owner.github.site().fault = Some(("/repos/acme/keys", 500));
    owner.run(&["check"]).is(2, "").says("cannot look up acme/keys");
}

#[test]
fn a_rename_refills_no_cap() {
    for (before, after) in [("acme/*", "acme/*"), ("acme/old", "acme/new"), ("acme/old", "acme/n*")]
    {
        let owner = Owner::new(&["acme/old"]);
        owner
            .serves(&[&format!("{before} internal, cap: 12/30d")])
            .ask("1", "acme/old")
            .is(0, TRUE);
        owner.github.site().rename("acme/old", "acme/new");
        owner.serves(&[&format!("{after} internal, cap: 12/30d")]).ask("2", "acme/new").is(0, TRUE);
        owner.ask("3", "acme/new").is(1, ERROR).says("cap");
    }
}

#[test]
fn two_names_of_one_repository_share_a_budget() {
    let owner = Owner::new(&["acme/old"]);
    owner.github.site().rename("acme/old", "acme/new");
    owner.serves(&["acme/old confidential", "acme/new confidential"]);
    owner.ask("r", "acme/old").is(0, TRUE);
    owner.ask("r", "acme/new").is(1, ERROR);
}

#[test]
fn a_rename_into_a_looser_pattern_loosens_nothing() {
    let owner = Owner::new(&["acme/secret-a", "acme/secret-b", "acme/site"]);
    owner.serves(&["acme/secret-* sealed", "acme/* internal"]).ask("1", "acme/site").is(0, TRUE);
    owner.github.site().rename("acme/secret-a", "acme/a");
    for run in ["1", "2"] {
        owner.ask(run, "acme/a").is(1, ERROR).says("sealed");
    }
    assert!(owner.repos().contains(&"acme/a sealed".into()));
    // The owner can still decide otherwise, by its exact name.
    owner.serves(&["acme/secret-* sealed", "acme/* internal", "acme/a internal"]);
    owner.ask("3", "acme/a").is(0, TRUE);
}

#[test]
fn a_source_on_github_has_its_id_too() {
    let mut owner = Owner::new(&["acme/app"]);
    for alias in ["acme/one", "acme/two"] {
        owner.world.source(alias, &format!("{}/acme/app.git#main", owner.github.url));
    }
    owner.serves(&["acme/one confidential", "acme/two confidential"]);
    owner.ask("r", "acme/one").is(0, TRUE);
    owner.ask("r", "acme/two").is(1, ERROR);
}

#[test]
fn exact_names_work_without_the_api() {
    let mut owner = Owner::new(&["acme/a"]);
    owner.world.repo("acme/local", &[]);
    owner.serves(&["acme/local internal, cap: 64/30d", "acme/keys sealed"]);
    owner.ask("r", "acme/local").is(0, TRUE);
    owner.serves(&["acme/a internal", "acme/local internal"]).run(&["check"]).succeeds();
    assert_eq!(owner.requests(""), 0);

    for status in [403, 429, 500] {
        owner.github.site().fault = Some(("/repos/", status));
        assert_eq!(owner.ask("r", "acme/a").is(0, TRUE).stderr, "");
    }
    owner.serves(&["acme/a internal, cap: 64/30d"]);
    owner.ask("r", "acme/a").is(0, TRUE).says("no ID for acme/a");
}

#[test]
fn many_exact_names_take_one_list() {
    let names = Vec::from_iter((0..40).map(|number| format!("acme/r{number}")));
    let owner = Owner::new(&Vec::from_iter(names.iter().map(String::as_str)));
    let rules = Vec::from_iter(names.iter().map(|name| format!("{name} internal, cap: 64/30d")));
    owner.serves(&Vec::from_iter(rules.iter().map(String::as_str)));
    assert_eq!(owner.ask("r", "acme/r39").is(0, TRUE).stderr, "");
    assert_eq!(owner.requests("/repos"), 1);
}

#[test]
fn a_folder_is_tried_without_expanding_the_workflow() {
    let owner = Owner::new(&[]);
    owner.serves(&["acme/* internal"]);
    let question = ["--schema", r#"{"type":"boolean"}"#, "--script", "print('true')"];
    run(owner.pinhole(&["try", "--dir", "."]).args(question)).is(0, TRUE);
    assert_eq!(owner.requests(""), 0);
}
