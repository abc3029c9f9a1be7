use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Setup, column, with_issues};
use crate::github::mock::Repo;
use crate::github::reads::query::Query;

fn setup(repos: &str) -> Setup {
    let issues = [json!({"body": "a bug"}), json!({"body": "a bug", "author_association": "NONE"})];
    let setup =
        Setup::with(&format!("toolsets: search, allowed-repos: {repos}"), with_issues(issues));
    setup.add_repo("acme/docs", with_issues([json!({"body": "a bug"})]));
    setup.add_repo("acme/svc-pay", with_issues([json!({"body": "a bug, canary"})]));
    let listed = |name| json!({"full_name": name, "private": false, "default_branch": "main"});
    let names = ["acme/site", "acme/billing", "acme/docs", "acme/svc-pay"];
    setup.prepare("/orgs/acme/repos", json!(names.map(listed)));
    setup
}

fn search(setup: &Setup, query: &str) -> Result<Value, String> {
    setup.call("search_issues", json!({"query": query, "owner": null, "repo": null}))
}

#[test]
fn a_search_names_each_open_repository_and_no_other() {
    for (repos, query, searched) in [
        ("current", "bug", &["acme/site"][..]),
        ("current", "bug org:acme", &["acme/site"]),
        ("'acme/*'", "bug", &["acme/site", "acme/docs"]),
        ("'acme/*'", "bug REPO:Acme/Docs", &["acme/docs"]),
        ("'acme/d*'", "bug user:acme", &["acme/docs"]),
        ("all", "bug", &["acme/site"]),
        ("public", "bug AND org:\"acme\"", &["acme/site", "acme/docs"]),
    ] {
        let setup = setup(repos);
        let result = search(&setup, query).unwrap();
        assert_eq!(result["searched"], json!(searched), "{repos}: {query}");
        assert_eq!(column(&result["items"], "body"), vec!["a bug"; searched.len()]);
        assert_eq!(result["filtered"].is_string(), searched.contains(&"acme/site"));
        let asked = setup.asked().join(" ");
        assert!(
            !["billing", "svc", "org%3A", "user%3A"].iter().any(|it| asked.contains(it)),
            "{asked}"
        );
    }
}

#[test]
fn no_query_widens_a_search() {
    let setup = setup("all");
    for query in [
        "bug OR canary",
        "NOT repo:acme/site",
        "(repo:acme/billing)",
        "canary repo:acme/site repo:acme/billing",
        "canary -repo:acme/site",
        "canary repo:acme/site,acme/billing",
        "\"x\"repo:acme/billing",
        "label:\"x\\\" repo:acme/billing \"y\"",
        "label:x,org:acme",
        "linked:pr",
        "no:parent-issue",
        "is:private",
        "is:pr",
        "org:acme/billing",
        "\"canary",
    ] {
        search(&setup, query).unwrap_err();
        assert_eq!(setup.asked(), [""; 0], "{query}");
    }
    for query in ["canary", "@acme canary", "bug or canary", "canary\u{2003}@acme/billing"] {
        assert_eq!(search(&setup, query).unwrap()["total_count"], 0, "{query}");
    }
}

#[test]
fn what_github_adds_from_elsewhere_is_neither_shown_nor_counted() {
    let setup = setup("current");
    let item = |name: &str| json!({"body": name, "author_association": "OWNER", "repository_url": format!("x/repos/{name}")});
    let items = [item("acme/site"), item("acme/billing"), json!({"body": "of nowhere"})];
    setup.prepare("/search/issues", json!({"total_count": 3, "items": items}));
    let result = search(&setup, "bug").unwrap();
    assert_eq!(column(&result["items"], "body"), ["acme/site"]);
    assert_eq!((&result["total_count"], &result["filtered"]), (&Value::Null, &Value::Null));
}

#[test]
fn all_public_repositories_are_searched_only_where_none_is_metered() {
    let text = "tools: {github: {toolsets: search, allowed-repos: public}}";
    let free = Setup::of_workflow(text, false, Repo::default());
    for (setup, scope, found) in
        [(free, "is%3Apublic", &["other/open"][..]), (setup("public"), "repo%3Aacme%2Fsite", &[])]
    {
        let item =
            |name, private| json!({"full_name": name, "private": private, "default_branch": "a"});
        let items = [item("other/open", false), item("other/shut", true)];
        setup.prepare("/search/repositories", json!({"items": items}));
        let result = setup.call("search_repositories", json!({"query": "x"})).unwrap();
        assert_eq!(column(&result["items"], "full_name"), found);
        assert!(setup.asked().pop().unwrap().contains(&format!("?q={scope}+x&")));
    }
}

#[test]
fn ordinary_queries_keep_their_meaning() {
    for (query, sent) in [
        ("is:open -label:bug created:>=2026-01-31T12:00:00Z", None),
        ("label:\"type: bug\",ui author:app/dependabot assignee:@me in:title,body", None),
        ("\"null pointer\" -flaky path:/src comments:1..5", None),
        ("Error: std::io pre-commit", Some("\"error:\" \"std::io\" \"pre-commit\"")),
    ] {
        assert_eq!(Query::parse(query).unwrap().terms.join(" "), sent.unwrap_or(query));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

    #[test]
    fn no_operator_or_scope_is_left_outside_quotes(
        query in r#"(repo:|ORG:|label:|OR|or|not|a|a|a/b| | | |,|-|@|:|"|\\|\(|\)|”|\n){1,8}"#
    ) {
        let Ok(parsed) = Query::parse(&query) else { return Ok(()) };
        let sent = parsed.terms.join(" ").to_lowercase();
        prop_assert!(!sent.contains(['\\', '”', '\n']) && sent.matches('"').count() % 2 == 0);
        prop_assert!(!sent.contains("repo:") && !sent.contains("org:"));
        let outside = sent.split('"').step_by(2).collect::<Vec<_>>().join("q");
        for word in outside.split(' ').map(|word| word.trim_start_matches('-')) {
            prop_assert!(!["or", "not"].contains(&word) && !word.starts_with('@'), "{sent}");
            prop_assert!(!word.contains(['(', ')']), "{sent}");
        }
    }
}
