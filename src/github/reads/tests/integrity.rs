use serde_json::{Value, json};

use super::{Answer, Setup, column, commit, with_issues};
use crate::github::mock::Repo;

fn by(login: &str, association: &str, labels: &[&str]) -> Value {
    json!({"user": {"login": login}, "author_association": association, "labels": labels})
}

fn logins(items: &Value) -> String {
    let logins = column(&column(items, "user").into(), "login");
    logins.iter().map(|login| login.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn authors_and_labels_decide_as_in_gh_aw() {
    let issues = [
        by("member", "MEMBER", &[]),
        by("reader", "MEMBER", &["Hold"]),
        by("hidden", "NONE", &[]),
        by("helper", "CONTRIBUTOR", &[]),
        by("stranger", "NONE", &[]),
        by("vetted", "NONE", &["Ok"]),
        by("dependabot[bot]", "NONE", &[]),
        by("other[bot]", "NONE", &[]),
    ];
    for (keys, expected) in [
        ("", "member reader hidden dependabot[bot]"),
        ("lockdown: false", "member reader hidden dependabot[bot]"),
        ("min-integrity: unapproved", "member reader hidden helper dependabot[bot]"),
        ("min-integrity: merged, trusted-users: [helper]", ""),
        ("trusted-users: 'Helper, other'", "member reader hidden helper dependabot[bot]"),
        ("approval-labels: [ok]", "member reader hidden vetted dependabot[bot]"),
        ("refusal-labels: [hold], trusted-users: [reader]", "member hidden dependabot[bot]"),
        (
            "blocked-users: [vetted, Member, dependabot], approval-labels: ok, trusted-users: member",
            "reader hidden",
        ),
        (
            r#"min-integrity: none, blocked-users: '["stranger", "other[bot]"]'"#,
            "member reader hidden helper vetted dependabot[bot]",
        ),
        (
            "lockdown: true, min-integrity: none, trusted-users: helper, approval-labels: ok",
            "member hidden dependabot[bot]",
        ),
    ] {
        let setup = Setup::with(keys, with_issues(issues.iter().rev().cloned()));
        // On a public repository, everyone has permission to read.
        for (login, level) in [("hidden", "write"), ("reader", "read"), ("stranger", "read")] {
            setup.prepare(
                &format!("collaborators/{login}/permission"),
                json!({"permission": level}),
            );
        }
        let result = setup.call("list_issues", json!({})).unwrap();
        assert_eq!(logins(&result["issues"]), expected, "{keys}");
    }
}

#[test]
fn each_author_is_asked_about_once_and_a_call_asks_about_few() {
    let issues = (0..90).map(|number| by(&format!("user{}", number % 30), "NONE", &[]));
    let setup = Setup::with("", with_issues(issues));
    for expected in [25, 5, 0] {
        assert_eq!(setup.call("list_issues", json!({})).unwrap()["issues"], json!([]));
        let asked = setup.asked();
        assert_eq!(asked.iter().filter(|line| line.ends_with("/permission")).count(), expected);
    }
}

#[test]
fn a_pull_request_and_its_changes_count_by_where_they_are_from() {
    let pull = |login: &str, head: &str, merged_at: Option<&str>| {
        json!({
            "user": {"login": login}, "author_association": "NONE", "merged_at": merged_at,
            "head": {"repo": {"full_name": head}},
        })
    };
    let pulls = [
        pull("merged", "fork/site", Some("2026-01-01T00:00:00Z")),
        pull("branch", "Acme/Site", None),
        pull("fork", "fork/site", None),
    ];
    for (minimum, expected) in
        [("merged", "merged"), ("unapproved", "merged branch"), ("none", "merged branch fork")]
    {
        let keys = format!("toolsets: default, min-integrity: {minimum}");
        let setup = Setup::with(&keys, Repo::default());
        setup.prepare("pulls", json!(pulls));
        let listed = setup.call("list_pull_requests", json!({})).unwrap();
        assert_eq!(logins(&listed["pull_requests"]), expected);
        setup.prepare("pulls/1/files", json!([{"patch": "the change"}]));
        for pull in &pulls {
            setup.prepare("pulls/1", Answer::Pull(pull.clone(), "the change".into()));
            let is_shown = expected.contains(pull["user"]["login"].as_str().unwrap());
            for method in ["get_diff", "get_files"] {
                let text =
                    setup.text("pull_request_read", json!({"method": method, "pullNumber": 1}));
                assert!(text.contains(if is_shown { "the change" } else { "withheld" }), "{text}");
            }
        }
    }
}

#[test]
fn a_commit_off_the_default_branch_counts_by_its_author() {
    let dir = tempfile::tempdir().unwrap();
    commit(dir.path(), "refs/heads/main", "merged");
    commit(dir.path(), "refs/heads/next", "pushed");
    let proposed = commit(dir.path(), "refs/pull/1/head", "proposed");
    let site = Repo { git: Some(dir.path().into()), ..Repo::default() };
    let setup = Setup::with("toolsets: repos", site);
    setup.prepare("commits", json!([{"author": {"login": "member"}}, {"author": {"login": "x"}}]));
    setup.prepare("collaborators/member/permission", json!({"permission": "admin"}));
    let count = |name: &str| {
        let result = setup.call("list_commits", json!({"sha": name}));
        result.map(|result| result["commits"].as_array().unwrap().len())
    };
    assert_eq!((count("main"), count("next")), (Ok(2), Ok(1)));
    for (association, expected) in [("MEMBER", Some(1)), ("NONE", None)] {
        let pulls = json!([{"author_association": association}]);
        setup.prepare(&format!("commits/{proposed}/pulls"), pulls);
        assert_eq!(count(&proposed).ok(), expected);
    }
}

#[test]
fn logs_and_by_gh_aws_defaults_other_branches_count_as_anyones() {
    let dir = tempfile::tempdir().unwrap();
    commit(dir.path(), "refs/heads/next", "the text");
    for (keys, private, is_shown) in [
        ("private-to-public-flows: allow", false, false),
        ("private-to-public-flows: allow, min-integrity: none", false, true),
        ("", true, true),
        ("min-integrity: approved", true, false),
    ] {
        let text = format!("permissions: read-all\ntools: {{github: {{toolsets: all, {keys}}}}}");
        let site = Repo { private, git: Some(dir.path().into()), ..Repo::default() };
        let setup = Setup::of_workflow(&text, true, site);
        setup.prepare("actions/jobs/8", json!({"id": 8, "run_id": 7}));
        setup.prepare("actions/runs/7", json!({"id": 7}));
        setup.prepare("actions/jobs/8/logs", Answer::Stored("the text".into()));
        for tool in ["get_job_logs", "get_file_contents"] {
            let text = setup.text(tool, json!({"job_id": 8, "ref": "next", "path": "docs/a.md"}));
            assert!(
                text.contains(if is_shown { "the text" } else { "withheld" }),
                "{keys}: {text}"
            );
        }
    }
}

#[test]
fn lockdown_withholds_a_run_that_a_stranger_started() {
    for (lockdown, login, is_shown) in
        [(false, "stranger", true), (true, "stranger", false), (true, "writer", true)]
    {
        let keys = format!("toolsets: [actions], lockdown: {lockdown}");
        let setup = Setup::with(&keys, Repo::default());
        setup.prepare("actions/runs/7", json!({"id": 7, "actor": {"login": login}}));
        setup.prepare("collaborators/stranger/permission", json!({"permission": "read"}));
        setup.prepare("collaborators/writer/permission", json!({"permission": "write"}));
        let asked = json!({"method": "get_workflow_run", "resource_id": 7});
        assert_eq!(setup.call("actions_get", asked).is_ok(), is_shown, "{keys}: {login}");
    }
}

#[test]
fn lockdown_withholds_a_proposed_commit_unless_its_author_is_known_to_push() {
    let authors = [json!({"login": "writer"}), json!({"login": "stranger"}), Value::Null];
    for (lockdown, expected) in [(false, 3), (true, 1)] {
        let setup =
            Setup::with(&format!("toolsets: [default], lockdown: {lockdown}"), Repo::default());
        setup.prepare("pulls/2", by("writer", "MEMBER", &[]));
        let commits = authors.iter().map(|author| json!({"author": author}));
        setup.prepare("pulls/2/commits", Value::from_iter(commits));
        setup.prepare("collaborators/stranger/permission", json!({"permission": "read"}));
        setup.prepare("collaborators/writer/permission", json!({"permission": "write"}));
        let asked = json!({"method": "get_commits", "pullNumber": 2});
        let result = setup.call("pull_request_read", asked).unwrap();
        assert_eq!(result["commits"].as_array().unwrap().len(), expected, "{lockdown}");
    }
}

#[test]
fn lockdown_withholds_no_release_since_only_a_maintainer_can_publish_one() {
    let setup = Setup::with("toolsets: [repos], lockdown: true", Repo::default());
    setup.prepare("releases/latest", json!({"author": {"login": "releaser[bot]"}}));
    setup.call("get_latest_release", json!({})).unwrap();
}
