//! Each route of each tool, against a GitHub that has one of everything.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Answer, Setup, column, commit, with_issues};
use crate::gateway::toolbox::Toolbox;
use crate::github::mock::Repo;
use crate::toolsets::{self, Subject};

const ALL: &str = "toolsets: [all, dependabot], min-integrity: none";

/// A call on each line: the tool, its arguments, how its last request ends, and a part of its result.
const CALLS: &str = r#"
list_issues | {} | /issues?per_page=100&state=all&sort=created&direction=desc | "body":"an issue"
issue_read | {"method":"get","issue_number":1} | /issues/1 | "body":"an issue"
issue_read | {"method":"get_comments","issue_number":"1"} | /issues/1/comments?per_page=30&page=1 | "body":"a comment"
issue_read | {"method":"get_sub_issues","issue_number":1.0} | /issues/1/sub_issues?per_page=100 | {"issues":[]}
issue_read | {"method":"get_labels","issue_number":1} | /issues/1 | {"labels":[{"name":"bug"
list_issue_types | {} | /orgs/Acme/issue-types | "name":"Task"
get_label | {"name":"area/ci"} | /labels/area%2Fci | "color":"ff0000"
list_label | {"perPage":1} | /labels?per_page=1&page=1 | {"nextPage":2,"labels":[{"name":"bug"}]}
get_file_contents | {"path":"docs/a.md"} | /contents/docs/a.md | "content":"a file"
list_commits | {"author":"a b","path":"x&y"} | /commits?sha=HEAD_ID&author=a+b&path=x%26y&per_page=30&page=1 | "message":"a commit"
get_commit | {"sha":"main"} | /commits/HEAD_ID?per_page=30&page=1 | "patch":"+a line"
get_commit | {"sha":"HEAD_ID","include_diff":false} | /commits/HEAD_ID?per_page=30&page=1 | {"message":"a commit"},"author":{"login":"octocat"}}
list_branches | {} | /branches?per_page=30&page=1 | "name":"main"
list_tags | {"page":2} | /tags?per_page=30&page=2 | "tags":[]
get_tag | {"tag":"v1"} | /git/tags/HEAD_ID | "message":"a tag"
list_releases | {} | /releases?per_page=30&page=1 | "body":"notes"
get_latest_release | {} | /releases/latest | "tag_name":"v1"
get_release_by_tag | {"tag":"v1"} | /releases/tags/v1 | "body":"notes"
list_repository_collaborators | {"affiliation":"DIRECT"} | /collaborators?affiliation=direct&per_page=30&page=1 | "login":"octocat"
get_repository_tree | {"recursive":true,"path_filter":"docs/"} | /git/trees/HEAD_ID?recursive=true | "tree":[{"path":"docs/a.md"}]
get_repository_tree | {"recursive":false} | /git/trees/HEAD_ID | "path":"docs"
list_pull_requests | {"state":"all","base":"main"} | /pulls?state=all&base=main&per_page=30&page=1 | "title":"a pull"
pull_request_read | {"method":"get","pullNumber":2} | /pulls/2 | "head":{"ref":"fix"
pull_request_read | {"method":"get_diff","pullNumber":2} | /pulls/2 | "diff":"diff --git"
pull_request_read | {"method":"get_files","pullNumber":2} | /pulls/2/files?per_page=30&page=1 | "patch":"+a line"
pull_request_read | {"method":"get_commits","pullNumber":2} | /pulls/2/commits?per_page=30&page=1 | "message":"a commit"
pull_request_read | {"method":"get_status","pullNumber":2,"head":"x"} | /commits/abc/status?per_page=30&page=1 | "state":"failure"
pull_request_read | {"method":"get_check_runs","pullNumber":2} | /commits/abc/check-runs?per_page=30&page=1 | "name":"lint"
pull_request_read | {"method":"get_reviews","pullNumber":2} | /pulls/2/reviews?per_page=30&page=1 | "state":"APPROVED"
pull_request_read | {"method":"get_review_comments","pullNumber":2} | /pulls/2/comments?per_page=30&page=1 | "line":3
pull_request_read | {"method":"get_comments","pullNumber":2} | /issues/2/comments?per_page=30&page=1 | "body":"on the pull"
search_issues | {"query":"issue","sort":"created"} | /search/issues?q=repo%3Aacme%2Fsite+issue+is%3Aissue&sort=created&per_page=30&page=1 | "total_count":1
search_issues | {"query":"repo:acme/site is:open is:issue","sort":"reactions-+1"} | /search/issues?q=repo%3Aacme%2Fsite+is%3Aopen+is%3Aissue&sort=reactions-%2B1&per_page=30&page=1 | "body":"an issue"
search_pull_requests | {"query":"is:pr"} | /search/issues?q=repo%3Aacme%2Fsite+is%3Apr&per_page=30&page=1 | "number":2
search_code | {"query":"main()"} | /search/code?q=repo%3Aacme%2Fsite+%22main%28%29%22&per_page=30&page=1 | "path":"docs/a.md"
search_commits | {"query":"fix"} | /search/commits?q=repo%3Aacme%2Fsite+fix&per_page=30&page=1 | "message":"a commit"
search_repositories | {"query":"topic:web"} | /search/repositories?q=repo%3Aacme%2Fsite+topic%3Aweb&per_page=30&page=1 | "description":"a site"
search_users | {"query":"octo"} | /search/users?q=octo+type%3Auser&per_page=30&page=1 | "login":"octocat"
search_orgs | {"query":"octo"} | /search/users?q=octo+type%3Aorg&per_page=30&page=1 | "login":"octocat"
actions_list | {"method":"list_workflows","per_page":5} | /actions/workflows?per_page=5&page=1 | "name":"CI"
actions_list | {"method":"list_workflow_runs","resource_id":"ci.yml"} | /actions/workflows/ci.yml/runs?per_page=30&page=1 | "id":7
actions_list | {"method":"list_workflow_runs","workflow_runs_filter":{"status":"failure"}} | /actions/runs?status=failure&per_page=30&page=1 | "id":7
actions_list | {"method":"list_workflow_jobs","resource_id":7,"workflow_jobs_filter":{"filter":"all"}} | /actions/runs/7/jobs?filter=all&per_page=30&page=1 | "name":"test"
actions_list | {"method":"list_workflow_run_artifacts","resource_id":"7"} | /actions/runs/7/artifacts?per_page=30&page=1 | "name":"report"
actions_get | {"method":"get_workflow","resource_id":"ci.yml"} | /actions/workflows/ci.yml | "name":"CI"
actions_get | {"method":"get_workflow_run","resource_id":"7"} | /actions/runs/7 | "conclusion":"failure"
actions_get | {"method":"get_workflow_job","resource_id":"8"} | /actions/runs/7 | "name":"test"
actions_get | {"method":"get_workflow_run_usage","resource_id":"7"} | /actions/runs/7/timing | "run_duration_ms":900
get_job_logs | {"job_id":8,"tail_lines":2} | /actions/jobs/8/logs | "truncated":true,"logs_content":"two\nthree\n"
get_job_logs | {"run_id":7,"failed_only":true} | /actions/jobs/8/logs | {"failed_jobs":1,"truncated":false,"logs":[{"job_id":8,"job_name":"test","truncated":false,"logs_content":"one
list_discussions | {} | /graphql | {"pageInfo":{"hasNextPage":true,"endCursor":"c1"},"discussions":[{"number":3,"labels":[{"name":"idea"}]
get_discussion | {"discussionNumber":3} | /graphql | "number":3
get_discussion_comments | {"discussionNumber":3} | /graphql | "endCursor":null},"comments":[{"body":"a reply"
list_discussion_categories | {} | /graphql | {"categories":[{"id":"C1","name":"Ideas"}]}
list_code_scanning_alerts | {"severity":"high"} | /code-scanning/alerts?state=open&per_page=30&page=1 | "id":"rule"
list_code_scanning_alerts | {"severity":"low"} | /code-scanning/alerts?state=open&per_page=30&page=1 | "alerts":[]
list_code_scanning_alerts | {"state":"closed"} | /code-scanning/alerts?per_page=30&page=1 | "alerts":[]
get_code_scanning_alert | {"alertNumber":4} | /code-scanning/alerts/4 | "id":"rule"
list_dependabot_alerts | {"after":"after=c1&state=x"} | /dependabot/alerts?state=open&per_page=30&after=c1 | "manifest_path":"Cargo.lock"
get_dependabot_alert | {"alertNumber":4} | /dependabot/alerts/4 | "manifest_path":"Cargo.lock"
list_secret_scanning_alerts | {} | /secret-scanning/alerts?per_page=30&page=1 | "secret_type":"key"
get_secret_scanning_alert | {"alertNumber":4} | /secret-scanning/alerts/4 | "secret_type":"key"
list_repository_security_advisories | {"state":"draft"} | /security-advisories?state=draft&per_page=30 | "summary":"a flaw"
list_global_security_advisories | {"cwes":["79",22]} | /advisories?cwes=79%2C22&per_page=30 | "summary":"a flaw"
get_global_security_advisory | {"ghsaId":"GHSA-1"} | /advisories/GHSA-1 | "summary":"a flaw"
get_me | {} | /user | {"login":"octocat"}
get_teams | {} | /user/teams?per_page=30&page=1 | "slug":"core"
get_teams | {"user":"octocat"} | /graphql | {"organizations":[{"login":"acme","teams":[{"slug":"core"}]}]}
get_team_members | {"org":"acme","team_slug":"core"} | /orgs/acme/teams/core/members?per_page=30&page=1 | "login":"octocat"
"#;

fn calls(head: &str) -> Vec<(String, Value, String, String)> {
    let read = |line: &str| {
        let [tool, arguments, asks, shows] = line.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        (tool.into(), arguments.parse().unwrap(), asks.into(), shows.into())
    };
    CALLS.trim().replace("HEAD_ID", head).lines().map(read).collect()
}

/// A request's path, and its parameters in no order.
fn parts(line: &str) -> (&str, BTreeSet<&str>) {
    let (path, query) = line.split_once('?').unwrap_or((line, ""));
    (path, query.split('&').collect())
}

/// `octocat` wrote everything. No tool may show a `download-token`.
fn furnished(keys: &str) -> (Setup, String, tempfile::TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let head = commit(dir.path(), "refs/heads/main", "a file");
    let issues = [json!({"body": "an issue", "labels": ["bug"]}), json!({"pull_request": {}})];
    let comments =
        vec![json!({"issue": 1, "body": "a comment"}), json!({"issue": 2, "body": "on the pull"})];
    let setup =
        Setup::with(keys, Repo { git: Some(dir.path().into()), comments, ..with_issues(issues) });

    let (user, site) = (json!({"login": "octocat"}), json!({"full_name": "acme/site"}));
    let link = "https://example.com/?token=download-token";
    let file = json!({"filename": "docs/a.md", "patch": "+a line", "raw_url": link});
    let brief = json!({"sha": head, "commit": {"message": "a commit"}, "author": user});
    let with = |item: &Value, name: &str, member: Value| {
        let mut item = item.clone();
        item[name] = member;
        item
    };
    let release = json!({"tag_name": "v1", "body": "notes", "author": user, "tarball_url": link});
    let pull = json!({
        "number": 2, "title": "a pull", "user": user, "base": {"repo": site},
        "head": {"ref": "fix", "sha": "abc", "repo": with(&site, "temp_clone_token", link.into())},
    });
    let workflow = json!({"id": 6, "name": "CI"});
    let run = json!({"id": 7, "conclusion": "failure", "actor": user, "display_title": link});
    let job = json!({"id": 8, "run_id": 7, "name": "test", "conclusion": "failure"});
    let rule = json!({"id": "rule", "security_severity_level": "high"});
    let code = json!({"number": 4, "state": "open", "rule": rule});
    let dependency = json!({"number": 4, "dependency": {"manifest_path": "Cargo.lock"}});
    let secret = json!({"number": 4, "secret_type": "key", "secret": link});
    let advisory = json!({"ghsa_id": "GHSA-1", "summary": "a flaw"});
    let discussion = json!({"number": 3, "user": user, "labels": {"nodes": [{"name": "idea"}]}});
    let found = |item: Value| json!({"total_count": 1, "items": [item]});
    let nodes = |node: &Value, has_more: bool| json!({"pageInfo": {"hasNextPage": has_more, "endCursor": "c1"}, "nodes": [node]});
    let answers = json!({
        "/orgs/Acme/issue-types": [{"name": "Task"}],
        "labels": [{"name": "bug"}, {"name": "area/ci"}],
        "labels/area%2Fci": {"name": "area/ci", "color": "ff0000"},
        "commits": [brief],
        format!("commits/{head}"): with(&brief, "files", json!([file])),
        "branches": [{"name": "main"}],
        "tags": [{"name": "v1"}],
        "git/ref/tags/v1": {"ref": "refs/tags/v1", "object": {"type": "tag", "sha": head}},
        format!("git/tags/{head}"): {"tag": "v1", "message": "a tag"},
        format!("git/trees/{head}"): {"sha": head, "tree": [{"path": "docs"}, {"path": "docs/a.md"}]},
        "releases": [release], "releases/latest": release, "releases/tags/v1": release,
        "collaborators": [user],
        "pulls": [pull], "pulls/2/files": [file], "pulls/2/commits": [brief],
        "pulls/2/reviews": [{"state": "APPROVED", "body": "a review", "user": user}],
        "pulls/2/comments": [{"line": 3, "body": "a remark", "user": user}],
        "commits/abc/status": {"state": "failure", "statuses": [{"target_url": link}]},
        "commits/abc/check-runs": {"check_runs": [{"name": "lint", "details_url": link}]},
    });
    let more = json!({
        "/search/code": found(json!({"path": "docs/a.md", "repository": site})),
        "/search/commits": found(with(&brief, "repository", site.clone())),
        "/search/repositories": found(with(&site, "description", "a site".into())),
        "/search/users": found(user.clone()),
        "actions/workflows": {"workflows": [workflow]}, "actions/workflows/ci.yml": workflow,
        "actions/workflows/ci.yml/runs": {"workflow_runs": [run]},
        "actions/runs": {"workflow_runs": [run]}, "actions/runs/7": run,
        "actions/runs/7/jobs": {"jobs": [job, {"id": 9, "conclusion": "success"}]},
        "actions/runs/7/artifacts": {"artifacts": [{"name": "report", "archive_download_url": link}]},
        "actions/runs/7/timing": {"run_duration_ms": 900}, "actions/jobs/8": job,
        "code-scanning/alerts": [code], "code-scanning/alerts/4": code,
        "dependabot/alerts": [dependency], "dependabot/alerts/4": dependency,
        "secret-scanning/alerts": [secret], "secret-scanning/alerts/4": secret,
        "security-advisories": [advisory], "/advisories": [advisory], "/advisories/GHSA-1": advisory,
    });
    let last = json!({
        "/user": with(&user, "total_private_repos", 3.into()),
        "/user/teams": [{"slug": "core"}], "/orgs/acme/teams/core/members": [user],
        "/graphql/Teams": {"user": {"organizations": {"nodes": [
            {"login": "acme", "teams": {"nodes": [{"slug": "core"}]}},
        ]}}},
        "/graphql/Discussions": {"repository": {"discussions": nodes(&discussion, true)}},
        "/graphql/Discussion": {"repository": {"discussion": discussion}},
        "/graphql/DiscussionComments": {"repository": {"discussion": {
            "comments": nodes(&json!({"body": "a reply", "user": user}), false),
        }}},
        "/graphql/DiscussionCategories": {"repository": {
            "discussionCategories": {"nodes": [{"id": "C1", "name": "Ideas"}]},
        }},
    });
    for (path, answer) in [answers, more, last].into_iter().flat_map(rmcp::model::object) {
        setup.prepare(&path, answer);
    }
    setup.prepare("pulls/2", Answer::Pull(pull, "diff --git".into()));
    setup.prepare("actions/jobs/8/logs", Answer::Stored("one\ntwo\nthree\n".into()));
    (setup, head, dir)
}

#[test]
fn each_route_asks_in_githubs_spelling_and_shows_no_token() {
    let (setup, head, _dir) = furnished(ALL);
    let (mut covered, mut wrong) = (BTreeSet::new(), Vec::new());
    for (tool, arguments, asks, shows) in calls(&head) {
        covered.insert((tool.clone(), arguments["method"].as_str().map(str::to_owned)));
        let text = setup.text(&tool, arguments);
        let last = setup.asked().pop().unwrap_or_default();
        let ((path, query), (ending, expected)) = (parts(&last), parts(&asks));
        let is_shown = text.contains(&shows) && !text.contains("download-token");
        if !(is_shown && path.ends_with(ending) && query == expected) {
            wrong.push(format!("{tool} asked {last}, and gave {text}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let routes = toolsets::tools()
        .iter()
        .flat_map(|tool| tool.routes.iter().map(|route| (tool.name.clone(), route.method.clone())));
    assert_eq!(covered, routes.collect());
}

#[test]
fn no_route_says_a_word_to_github_about_a_metered_repository() {
    let (setup, head, _dir) = furnished(&format!("{ALL}, allowed-repos: all"));
    for (tool, mut arguments, ..) in calls(&head) {
        let subject = toolsets::tools().iter().find(|it| it.name == tool).unwrap().subject;
        for repo in ["Billing", "billing.git", "vault", "svc-new"] {
            match subject {
                Subject::Repository => arguments["repo"] = repo.into(),
                Subject::Search => arguments["query"] = format!("canary repo:acme/{repo}").into(),
                Subject::Organisation | Subject::Site => continue,
            }
            let error = setup.call(&tool, arguments.clone()).unwrap_err();
            assert!(error.contains("may not be read"), "{tool}: {error}");
        }
    }
    assert_eq!(setup.asked(), [""; 0]);
}

#[test]
fn no_route_shows_what_a_blocked_user_wrote() {
    let (setup, head, _dir) = furnished(&format!("{ALL}, blocked-users: [OctoCat]"));
    let written = "an issue|a comment|on the pull|a commit|a line|notes|a pull|diff --git|a review|\
                   a remark|a reply|idea|\"failure\",\"actor|three";
    let mut withheld = 0;
    for (tool, arguments, ..) in calls(&head) {
        let text = setup.text(&tool, arguments);
        assert!(!written.split('|').any(|words| text.contains(words)), "{tool}: {text}");
        withheld += usize::from(text.contains("blocked user"));
    }
    assert_eq!(withheld, 35);
}

#[test]
fn a_fork_that_is_metered_shows_through_no_pull_request_or_run() {
    let (setup, head, dir) = furnished(ALL);
    let fork = json!({"full_name": "Acme/Billing"});
    let pull = json!({"number": 2, "title": "canary", "head": {"sha": "abc", "repo": fork}});
    let run = json!({"id": 7, "head_branch": "canary", "head_repository": fork});
    let proposed = commit(dir.path(), "refs/pull/2/head", "canary");
    setup.prepare("pulls/2", Answer::Pull(pull.clone(), "canary".into()));
    setup.prepare("pulls", json!([pull]));
    setup.prepare(&format!("commits/{proposed}/pulls"), json!([pull]));
    setup.prepare("actions/runs", json!({"workflow_runs": [run]}));
    setup.prepare("actions/runs/7", run);
    for (tool, arguments, ..) in calls(&head) {
        let is_of_run = [&arguments["resource_id"], &arguments["run_id"]].map(Value::to_string);
        let is_of_run =
            tool == "get_job_logs" || is_of_run.iter().any(|id| id.contains(['7', '8']));
        if tool == "pull_request_read" || is_of_run {
            assert!(setup.call(&tool, arguments).unwrap_err().contains("does not let"), "{tool}");
        }
    }
    assert_eq!(
        setup.text("list_pull_requests", json!({})),
        r#"{"nextPage":null,"pull_requests":[]}"#
    );
    let runs = setup.text("actions_list", json!({"method": "list_workflow_runs"}));
    assert_eq!(runs, r#"{"nextPage":null,"workflow_runs":[]}"#);
    let alert = json!({"most_recent_instance": {"ref": "refs/pull/2/merge"}});
    setup.prepare("code-scanning/alerts/4", alert);
    for tool in ["list_code_scanning_alerts", "get_code_scanning_alert"] {
        let error = setup.call(tool, json!({"ref": "refs/pull/2/merge", "alertNumber": 4}));
        assert!(error.unwrap_err().contains("does not let"), "{tool}");
    }
    // A pull request in the fork, whose head is a branch of the open repository.
    setup.prepare("actions/runs/7", json!({"id": 7, "pull_requests": [{"number": 4711}]}));
    let run = json!({"method": "get_workflow_run", "resource_id": 7});
    assert_eq!(setup.text("actions_get", run), r#"{"id":7}"#);
    for (name, says) in [("refs/pull/2/head", "does not let"), (&proposed, "not found")] {
        for tool in ["get_file_contents", "get_commit", "list_commits", "get_repository_tree"] {
            let error = setup.call(tool, json!({"sha": name, "tree_sha": name})).unwrap_err();
            assert!(error.contains(says), "{tool}: {error}");
        }
    }
}

#[test]
fn bad_arguments_are_named_and_lead_to_no_other_route() {
    let (setup, ..) = furnished(ALL);
    for (tool, arguments, says) in [
        ("actions_get", json!({"method": "get_workflow_job", "resource_id": "8/logs"}), "no `/`"),
        ("actions_get", json!({"method": "get_workflow", "resource_id": ".."}), "a path or ref"),
        ("actions_get", json!({"method": "get_workflow_run_logs_url", "resource_id": 7}), "one of"),
        ("actions_list", json!({"method": "list_workflow_jobs"}), "`resource_id` is required"),
        ("get_release_by_tag", json!({"tag": "../../../billing/releases/1"}), "a path or ref"),
        ("get_label", json!({"name": "x".repeat(2000)}), "over 1024 bytes"),
        ("pull_request_read", json!({"pullNumber": "2/files"}), "`pullNumber` is a whole number"),
        ("list_pull_requests", json!({"state": "x"}), "`state` is one of open, closed, all"),
        ("list_tags", json!({"perPage": 101}), "`perPage` is 1 to 100"),
        ("list_tags", json!({"after": "x"}), "as `page`"),
        ("list_issues", json!({"page": 2}), "as `after`"),
        ("list_code_scanning_alerts", json!({"ref": "refs/pull/x/merge"}), "refs/pull/NUMBER"),
        ("get_job_logs", json!({"run_id": 7}), "give `job_id`"),
        ("get_team_members", json!({"org": "other", "team_slug": "a"}), "may not be read"),
    ] {
        let error = setup.call(tool, arguments).unwrap_err();
        assert!(error.contains(says), "{tool}: {error}");
    }
    assert!(setup.asked().iter().all(|line| line == "GET /repos/acme/site"));
}

#[test]
fn long_diffs_logs_and_patches_are_cut_and_marked() {
    let (setup, ..) = furnished(ALL);
    let long = format!("first{}last", "語".repeat(200_000));
    setup.prepare("pulls/2", Answer::Pull(json!({"number": 2}), long.clone()));
    setup.prepare("actions/jobs/8/logs", Answer::Stored(long.clone()));
    setup.prepare("pulls/2/files", json!([{"patch": long}, {"patch": "short"}]));
    let read = |method| setup.call("pull_request_read", json!({"method": method, "pullNumber": 2}));
    let log = setup.call("get_job_logs", json!({"job_id": 8})).unwrap();
    for (result, kept, lost) in
        [(read("get_diff").unwrap(), "first", "last"), (log, "last", "first")]
    {
        let text = result.to_string();
        assert!(text.len() < 257 << 10 && text.contains(kept) && !text.contains(lost));
        assert_eq!(result["truncated"], true);
    }
    let files = read("get_files").unwrap()["files"].take();
    assert_eq!(column(&files, "patch_truncated"), [json!(true), Value::Null]);
}

#[test]
fn each_argument_of_a_route_is_described() {
    let tools = json!(Setup::with(ALL, Repo::default()).reads.tools());
    assert_eq!(tools.as_array().unwrap().len(), toolsets::tools().len());
    for (tool, described) in toolsets::tools().iter().zip(tools.as_array().unwrap()) {
        let properties = &described["inputSchema"]["properties"];
        let used = tool.routes.iter().flat_map(|route| route.parameters.values());
        for name in used.chain(&tool.required) {
            let pointer = format!("/{}/type", name.replace('.', "/properties/"));
            assert!(properties.pointer(&pointer).is_some(), "{}: {name}", tool.name);
        }
    }
}
