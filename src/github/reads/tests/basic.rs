//! The tools for issues and files, which are offered even where no toolset is named.

use serde_json::{Value, json};

use super::{Setup, column, commit, with_issues};
use crate::event::Recorder;
use crate::gateway::toolbox::Toolbox;
use crate::github::mock::{Fault, Repo};
use crate::github::{Client, Reads};
use crate::workflow::{GithubReads, GithubTool, Integrity};

#[test]
fn items_below_the_minimum_are_dropped_and_the_result_says_so() {
    let authors = ["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR", "NONE", "FIRST_TIMER", "NEW"];
    for (minimum, private, shown) in [
        (Integrity::None, false, 7),
        (Integrity::Unapproved, false, 4),
        (Integrity::Approved, false, 3),
        (Integrity::Approved, true, 7),
        (Integrity::Merged, true, 0),
    ] {
        let items =
            authors.map(|author| json!({"author_association": author, "issue": 1})).to_vec();
        let setup =
            Setup::new(minimum, Repo { private, comments: items.clone(), ..with_issues(items) });
        let issues = setup.call("list_issues", json!({})).unwrap();
        assert_eq!(column(&issues["issues"], "number"), (1..=shown).rev().collect::<Vec<_>>());
        let read = json!({"method": "get_comments", "issue_number": 1});
        let comments = setup.call("issue_read", read).unwrap();
        assert_eq!(column(&comments["comments"], "author_association"), authors[..shown]);
        for result in [issues, comments] {
            let note = result["filtered"].as_str().unwrap_or("0 withheld");
            assert!(note.starts_with(&format!("{} withheld", 7 - shown)), "{note}");
        }
        let last = setup.call("issue_read", json!({"method": "get", "issue_number": 7}));
        assert_eq!(last.is_err_and(|error| error.contains("min-integrity")), shown < 7);
    }
}

#[test]
fn pages_are_followed_without_loss_and_without_leaving_the_repository() {
    let item = |number| match number % 5 {
        0 => json!({}),
        1 => json!({"pull_request": {}}),
        _ => json!({"author_association": "NONE"}),
    };
    let setup = Setup::new(Integrity::Approved, with_issues((1..=350).map(item)));
    let link = format!("<{}/repos/acme/billing/issues?page=2>; rel=\"next\"", setup.github.url);
    let on = "GET /repos/acme/site/issues".into();
    setup.github.world().faults.push(Fault {
        on,
        headers: vec![("link", link)],
        ..Fault::default()
    });
    let (mut numbers, mut after) = (Vec::new(), Value::Null);
    for size in [30, 30, 10] {
        let result = setup.call("list_issues", json!({"after": after})).unwrap();
        assert_eq!(result["issues"].as_array().unwrap().len(), size);
        numbers.extend(column(&result["issues"], "number"));
        after = result["pageInfo"]["endCursor"].clone();
    }
    assert_eq!(after, Value::Null);
    assert_eq!(numbers, (1..=70).rev().map(|n| n * 5).collect::<Vec<_>>());
    setup.assert_only_the_site_was_asked();
}

#[test]
fn filters_reach_github_in_its_own_spelling() {
    let setup = Setup::new(Integrity::Approved, Repo::default());
    let arguments = json!({
        "state": "CLOSED", "orderBy": "UPDATED_AT", "direction": "ASC", "labels": ["a&b", "c d"],
        "since": "2026-01-31", "after": "0:page=2&state=open",
    });
    setup.call("list_issues", arguments).unwrap();
    assert_eq!(
        setup.github.world().requests[1]["line"],
        "GET /repos/acme/site/issues?per_page=100&state=closed&sort=updated&direction=asc\
         &labels=a%26b%2Cc+d&since=2026-01-31T00%3A00%3A00Z&page=2"
    );
    for bad in
        [json!({"state": "x"}), json!({"perPage": 0}), json!({"since": "x"}), json!({"after": "x"})]
    {
        let name = bad.as_object().unwrap().keys().next().unwrap().clone();
        assert!(setup.call("list_issues", bad).unwrap_err().contains(&name));
    }
}

#[test]
fn no_name_redirect_or_relation_leads_to_another_repository() {
    let foreign = json!({"parent": 1, "body": "canary", "repository_url": "x/repos/acme/billing"});
    let setup =
        Setup::new(Integrity::None, with_issues([json!({}), json!({"parent": 1}), foreign]));
    for repo in ["billing", "site/../billing", "site/"] {
        let error = setup.call("list_issues", json!({"repo": repo})).unwrap_err();
        assert!(error.contains("may not be read"), "{error}");
    }
    assert!(setup.github.world().requests.is_empty());

    let children = setup.call("issue_read", json!({"method": "get_sub_issues", "issue_number": 1}));
    let children = children.unwrap();
    assert_eq!(
        (column(&children["issues"], "number"), &children["filtered"]),
        (vec![json!(2)], &Value::Null)
    );
    let moved = |number| setup.call("issue_read", json!({"issue_number": number})).unwrap_err();
    assert!(moved(3).contains("transferred"));
    for on in ["GET /repos/acme/site", "GET /repos/acme/site/issues/1"] {
        let headers =
            vec![("location", format!("{}/repos/acme/billing/issues/1", setup.github.url))];
        let fault = Fault { on: on.into(), status: 301, headers, ..Fault::default() };
        setup.github.world().faults.push(fault);
        assert!(moved(1).contains("transferred"));
    }
    for path in ["../../billing/issues", "a/./b", ".\t./.\n./billing/issues", "..\\..", "a//b"] {
        let error = setup.call("get_file_contents", json!({"path": path})).unwrap_err();
        assert!(error.contains("a path or ref"), "{error}");
    }
    for name in ["../../../billing", "other:main", "main~1", "main@{1}"] {
        let error = setup.call("get_file_contents", json!({"ref": name})).unwrap_err();
        assert!(error.contains("not the name"), "{error}");
    }
    setup.call("get_file_contents", json!({"path": "%2e%2e/a?b#c"})).unwrap_err();
    let last = setup.github.world().requests.last().unwrap()["line"].clone();
    assert_eq!(last, "GET /repos/acme/site/contents/%252e%252e/a%3Fb%23c");
    setup.assert_only_the_site_was_asked();
}

#[test]
fn files_are_read_only_at_the_repositorys_own_refs() {
    let dir = tempfile::tempdir().unwrap();
    let merged = commit(dir.path(), "refs/heads/main", "merged é");
    commit(dir.path(), "refs/tags/v1", "tagged");
    commit(dir.path(), "refs/pull/1/head", "proposed");
    let fork = commit(dir.path(), "refs/remotes/fork/main", "canary");
    let site = || Repo { git: Some(dir.path().into()), ..Repo::default() };
    for (minimum, name, expected) in [
        (Integrity::Merged, "", "merged é"),
        (Integrity::Merged, "main", "merged é"),
        (Integrity::Merged, &merged, "merged é"),
        (Integrity::Merged, "v1", "min-integrity"),
        (Integrity::Approved, "v1", "tagged"),
        (Integrity::Unapproved, "refs/pull/1/head", "min-integrity"),
        (Integrity::None, "refs/pull/1/head", "proposed"),
        (Integrity::None, &fork, "not found on the default branch"),
        (Integrity::None, &"0".repeat(40), "not found on the default branch"),
        (Integrity::None, &fork[..12], "no such branch"),
        (Integrity::None, &format!("refs/tags/v1-1-g{fork}"), "no such branch"),
    ] {
        let arguments = json!({"path": "/docs/a.md", "ref": name});
        let result = Setup::new(minimum, site()).call("get_file_contents", arguments);
        let text = result.map_or_else(|error| error, |file| file.to_string());
        assert!(text.contains(expected) && !text.contains("download-token"), "{name}: {text}");
    }
    let root = Setup::new(Integrity::Merged, site()).call("get_file_contents", json!({})).unwrap();
    assert_eq!(column(&root["entries"], "path"), ["docs"]);
}

#[test]
fn long_text_is_cut_and_marked() {
    let dir = tempfile::tempdir().unwrap();
    commit(dir.path(), "refs/heads/main", &"語".repeat(100_000));
    let bodies = ["é".repeat(65536), "short".into(), "x".repeat(65536)];
    let site = Repo {
        git: Some(dir.path().into()),
        ..with_issues(bodies.map(|body| json!({"body": body})))
    };
    let setup = Setup::new(Integrity::Approved, site);
    let issues = setup.call("list_issues", json!({})).unwrap()["issues"].take();
    let length = |body: &Value| body.as_str().unwrap().chars().count();
    assert_eq!(column(&issues, "body").iter().map(length).sum::<usize>(), 65536);
    assert_eq!(column(&issues, "body_truncated"), [json!(true), Value::Null, json!(true)]);
    assert_eq!(
        length(&setup.call("issue_read", json!({"issue_number": 1})).unwrap()["body"]),
        65536
    );
    let file = setup.call("get_file_contents", json!({"path": "docs/a.md"})).unwrap();
    assert_eq!((length(&file["content"]), &file["truncated"]), ((256 << 10) / 3, &json!(true)));
}

#[test]
fn the_log_holds_nothing_that_the_caller_wrote() {
    let setup =
        Setup::new(Integrity::Approved, with_issues([json!({"author_association": "NONE"})]));
    setup.call("list_issues", json!({"labels": ["canary"]})).unwrap();
    setup.call("list_issues", json!({"repo": "canary"})).unwrap_err();
    setup.call("get_file_contents", json!({"path": "canary"})).unwrap_err();
    setup.call("canary", json!({})).unwrap_err();
    let expected = json!([
        {"tool": "list_issues", "repo": "acme/site", "withheld": 1, "outcome": "ok"},
        {"tool": "list_issues", "outcome": "refused"},
        {"tool": "get_file_contents", "repo": "acme/site", "withheld": 0, "outcome": "404 Not Found"},
        {"outcome": "refused"},
    ]);
    assert_eq!(json!(*setup.log.lock().unwrap()), expected);
}

#[test]
fn an_enclave_has_only_the_tools_of_its_policy() {
    let mut setup = Setup::new(Integrity::Approved, Repo::default());
    let client = Client::with_token(setup.github.url.parse().unwrap(), None).unwrap();
    let (tools, repos) = (vec![GithubTool::IssueRead], vec!["acme/site".parse().unwrap()]);
    let policy = GithubReads { tools, repos, min_integrity: Integrity::None };
    setup.reads = Reads::for_enclave(client, policy, Recorder::new(drop));
    assert_eq!(column(&json!(setup.reads.tools()), "name"), ["issue_read"]);
    assert_eq!(setup.call("list_issues", json!({})).unwrap_err(), "no such tool");
}
