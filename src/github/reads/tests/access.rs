use serde_json::{Value, json};

use super::{ENCLAVES, Setup, column, with_issues};
use crate::gateway::toolbox::Toolbox;
use crate::github::Metered;
use crate::github::mock::{Fault, Repo};
use crate::workflow::Workflow;

const OTHERS: [(&str, bool); 4] =
    [("acme/docs", false), ("acme/tools", true), ("other/open", false), ("other/shut", true)];

/// Which of `acme/site`, `OTHERS` and `acme/billing` can be read.
fn readable(setup: &Setup) -> String {
    for (name, private) in OTHERS {
        setup.add_repo(name, Repo { private, ..Repo::default() });
    }
    let names = ["acme/site"].into_iter().chain(OTHERS.map(|(name, _)| name));
    let can_read = |name: &&str| can_read(setup, name);
    names.chain(["acme/billing", "acme/absent"]).filter(can_read).collect::<Vec<_>>().join(" ")
}

fn can_read(setup: &Setup, name: &str) -> bool {
    let (owner, repo) = name.split_once('/').unwrap();
    let result = setup.call("list_issues", json!({"owner": owner, "repo": repo}));
    result.inspect_err(|error| assert!(error.contains("may not be read"), "{error}")).is_ok()
}

fn private_as(setup: &Setup, name: &str, more: Value) {
    let mut found = json!({"full_name": name, "private": true, "default_branch": "main"});
    found.as_object_mut().unwrap().extend(rmcp::model::object(more));
    setup.add_repo(name, Repo::default());
    setup.prepare(&format!("/repos/{name}"), found);
}

#[test]
fn allowed_repos_takes_names_patterns_and_words() {
    for (keys, expected) in [
        ("", "acme/site"),
        ("allowed-repos: current", "acme/site"),
        ("allowed-repos: public", "acme/site acme/docs other/open"),
        ("allowed-repos: all", "acme/site acme/docs acme/tools other/open other/shut"),
        ("allowed-repos: ['acme/*']", "acme/site acme/docs acme/tools"),
        ("repos: ['acme/to*', Other/Open]", "acme/tools other/open"),
    ] {
        assert_eq!(readable(&Setup::with(keys, Repo::default())), expected, "{keys}");
    }
}

#[test]
fn by_gh_aws_defaults_a_public_workflow_reads_no_private_repository() {
    let (public, all) =
        ("acme/site acme/docs other/open", "acme/site acme/docs acme/tools other/open other/shut");
    for (keys, private, expected) in [
        ("", true, public),
        ("github-token: t", true, all),
        ("allowed-repos: all", false, public),
        ("allowed-repos: all, private-to-public-flows: allow", false, all),
    ] {
        let text = format!("{ENCLAVES}\npermissions: read-all\ntools: {{github: {{{keys}}}}}");
        let setup = Setup::of_workflow(&text, true, Repo { private, ..Repo::default() });
        assert_eq!(readable(&setup), expected, "{keys}");
    }
}

#[test]
fn a_metered_repository_stays_closed_under_a_new_name_and_as_a_fork() {
    let mut setup = Setup::with("allowed-repos: ['acme/*', acme/payments]", Repo::default());
    let mut workflow = Workflow::parse("w.md", ENCLAVES).unwrap();
    workflow.entries[0].repos[0].id = Some(1);
    let recorded = [("acme/svc-old".parse().unwrap(), 2), ("acme/plain".parse().unwrap(), 5)];
    setup.reads.metered = Metered::new(workflow, vec!["acme/earlier".parse().unwrap()], &recorded);
    private_as(&setup, "acme/payments", json!({"id": 1}));
    private_as(&setup, "acme/was-svc", json!({"id": 2}));
    private_as(&setup, "acme/was-vault", json!({"id": 3}));
    private_as(&setup, "acme/copy", json!({"id": 4, "source": {"full_name": "acme/billing"}}));
    private_as(&setup, "acme/plain", json!({"id": 5}));
    setup.prepare("/repos/acme/vault", json!({"id": 3, "full_name": "acme/was-vault"}));

    let on = "GET /repos/acme/vault".into();
    setup.github.world().faults.push(Fault { on, status: 502, ..Fault::default() });
    assert!(setup.text("list_issues", json!({"repo": "was-vault"})).contains("did not confirm"));
    for name in ["payments", "was-svc", "was-vault", "copy", "earlier"] {
        assert!(!can_read(&setup, &format!("acme/{name}")), "{name}");
    }
    assert!(!setup.asked().iter().any(|line| line.contains("/issues")));
    assert!(can_read(&setup, "acme/plain"));
}

#[test]
fn an_exact_name_opens_a_fork_but_no_sealed_repository() {
    let setup = Setup::with("allowed-repos: [acme/was-vault, acme/copy]", Repo::default());
    private_as(&setup, "acme/was-vault", json!({"id": 3}));
    private_as(&setup, "acme/copy", json!({"id": 4, "source": {"full_name": "acme/billing"}}));
    setup.prepare("/repos/acme/vault", json!({"id": 3, "full_name": "acme/was-vault"}));
    // A metered repository that the token may not see holds up no other.
    let on = "GET /repos/acme/billing".into();
    setup.github.world().faults.push(Fault { on, status: 403, ..Fault::default() });
    assert!(!can_read(&setup, "acme/was-vault"));
    assert!(can_read(&setup, "acme/copy"));
}

#[test]
fn alerts_logs_and_teams_count_as_private_even_in_a_public_repository() {
    let of_repository = "list_repository_collaborators get_job_logs list_code_scanning_alerts \
        get_code_scanning_alert list_dependabot_alerts get_dependabot_alert \
        list_secret_scanning_alerts get_secret_scanning_alert list_repository_security_advisories";
    let all = format!("{of_repository} get_teams");
    for (keys, has_defaults, private, refused) in [
        ("", true, false, &*all),
        ("allowed-repos: all", true, false, &*all),
        ("private-to-public-flows: allow", true, false, ""),
        ("", true, true, ""),
        ("", false, false, ""),
        ("allowed-repos: public", false, false, &*all),
        ("allowed-repos: current", false, false, "get_teams"),
        ("allowed-repos: all", false, false, ""),
    ] {
        let github = format!("toolsets: [all, dependabot], {keys}");
        let text = format!("permissions: read-all\ntools: {{github: {{{github}}}}}");
        let setup = Setup::of_workflow(&text, has_defaults, Repo { private, ..Repo::default() });
        let arguments = json!({"alertNumber": 1, "job_id": 1, "org": "acme", "team_slug": "a"});
        let is_refused = |tool: &&str| setup.text(tool, arguments.clone()).contains("as private");
        assert_eq!(Vec::from_iter(all.split(' ').filter(is_refused)).join(" "), refused, "{keys}");
        let members = setup.text("get_team_members", arguments);
        let is_closed = members.contains("as private") || members.contains("may not be read");
        assert_eq!(is_closed, !refused.is_empty(), "{keys}");
    }
}

#[test]
fn permissions_bound_methods_and_the_pull_requests_among_issues() {
    let setup = |permissions: &str| {
        let text = format!("permissions: {permissions}\ntools: {{github: {{toolsets: default}}}}");
        Setup::of_workflow(&text, false, with_issues([json!({"pull_request": {}})]))
    };
    let (issues, pulls) = (setup("{issues: read}"), setup("{pull-requests: read, checks: read}"));
    for method in ["get", "get_comments"] {
        let error = issues.call("issue_read", json!({"method": method, "issue_number": 1}));
        assert!(error.unwrap_err().contains("does not let"));
    }
    assert_eq!(issues.text("get_file_contents", json!({})), "no such tool");
    let offered = json!(pulls.reads.tools()).to_string();
    assert!(offered.contains("get_check_runs") && !offered.contains("get_status"));
    let status = json!({"method": "get_status", "pullNumber": 1});
    assert!(pulls.text("pull_request_read", status).contains("`method` is one of"));
}

#[test]
fn a_tool_is_called_no_more_often_than_max_calls() {
    let keys = "allowed: [{name: issue_read, max-calls: 2}, list_issues]";
    let setup = Setup::with(keys, with_issues([json!({})]));
    assert_eq!(column(&json!(setup.reads.tools()), "name"), ["list_issues", "issue_read"]);
    for call in 1..=3 {
        let text = setup.text("issue_read", json!({"issue_number": 1}));
        assert_eq!(text.contains("max-calls"), call == 3);
        setup.call("list_issues", json!({})).unwrap();
    }
    assert_eq!(setup.asked().iter().filter(|line| line.ends_with("/issues/1")).count(), 2);
}
