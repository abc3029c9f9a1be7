use serde_json::json;

use crate::toolsets;
use crate::workflow::{Settings, Unserved};

const BASIC: &str = "list_issues issue_read get_file_contents";

/// The tools that are offered, and the keys that are listed.
fn read(text: &str, has_defaults: bool) -> (String, String) {
    let mut unserved = Unserved::default();
    let primary = Settings::example(text, has_defaults).unwrap().primary(&mut unserved).unwrap();
    let keys = unserved.0.iter().map(|row| row.key.trim_start_matches("tools.github."));
    let tools = primary.github.map(|access| access.tools).unwrap_or_default();
    (tools.join(" "), keys.collect::<Vec<_>>().join(" "))
}

#[test]
fn each_key_opens_what_it_names_or_is_listed() {
    for (github, tools, listed) in [
        ("", BASIC, ""),
        ("true", BASIC, ""),
        ("false", "", ""),
        ("Off", "", ""),
        ("none", "", ""),
        ("{toolsets: [labels, users]}", "get_label list_label search_users", ""),
        ("{toolset: 'orgs, git'}", "get_repository_tree search_orgs", ""),
        ("{toolsets: [orgs, projects, new]}", "search_orgs", "toolsets.projects toolsets.new"),
        ("{toolsets: []}", "", ""),
        ("{allowed: []}", "", ""),
        ("{allowed: ['*']}", BASIC, ""),
        ("{allowed: [list_commits, create_issue]}", "list_commits", "allowed.create_issue"),
        (
            "{toolsets: actions, allowed: [list_workflows, get_me]}",
            "actions_list",
            "allowed.get_me",
        ),
        ("{allowed: [get_me, {name: issue_read, new: 1}]}", "", "allowed.new"),
        ("{allowed-repos: ['*/*', a/b]}", BASIC, "allowed-repos.*/*"),
        ("{mode: remote, type: local, read-only: true, integrity-proxy: false}", BASIC, ""),
        ("{mode: gh-proxy, read-only: false, version: 1}", BASIC, "version mode read-only"),
        ("{github-token: '${{ secrets.UNSET }}'}", BASIC, ""),
        ("{blocked-users: '${{ needs.a.outputs.b }}'}", "", "blocked-users"),
        ("{blocked-users: ['spam*']}", "", "blocked-users"),
        ("{refusal-labels: '[WIP], [RFC]'}", BASIC, ""),
        ("{refusal-labels: '[a, b]'}", "", "refusal-labels"),
        ("{disapproval-reactions: [CONFUSED]}", "", "disapproval-reactions"),
        ("{github-app: {app-id: 1}}", "", "github-app"),
        ("{new: 1}", "", "new"),
    ] {
        let text = format!("tools:\n  github: {github}");
        assert_eq!(read(&text, false), (tools.into(), listed.into()), "{github}");
    }
}

#[test]
fn the_default_toolsets_hold_only_with_gh_aws_defaults() {
    let named = |name| read(&format!("tools: {{github: {{toolsets: [{name}]}}}}"), false);
    let default = named("context, repos, issues, pull_requests");
    assert_eq!([named("default"), named("action-friendly")], [default.clone(), default.clone()]);
    assert_eq!(read("permissions: read-all", true), default);
    assert_eq!(read("permissions: read-all", false).0, "");
    assert_eq!(read("permissions: read-all\ntools: {github: false}", true).0, "");
    assert_eq!(read("name: x", true), read("permissions: {contents: read}", true));
    let (tools, listed) = named("all");
    assert!(tools.contains("get_discussion") && !tools.contains("dependabot"));
    assert!(listed.contains("toolsets.projects") && !listed.contains("toolsets.all"));
}

#[test]
fn permissions_bound_the_tools() {
    for (permissions, tools, listed) in [
        ("read-all", BASIC, ""),
        ("{}", "", ""),
        ("none", "", ""),
        ("{issues: write, copilot-requests: write}", "list_issues issue_read", ""),
        ("{all: read, issues: none}", "get_file_contents", ""),
        ("{issues: read, new: none}", "", "permissions.new"),
    ] {
        let text = format!("permissions: {permissions}\ntools: {{github: {{}}}}");
        assert_eq!(read(&text, false), (tools.into(), listed.into()), "{permissions}");
    }
}

#[test]
fn each_scope_opens_its_own_tools_alone() {
    let scopes = [
        ("contents", "list_commits"),
        ("issues", "list_label"),
        ("pull-requests", "pull_request_read"),
        ("actions", "actions_list"),
        ("discussions", "get_discussion"),
        ("security-events", "get_code_scanning_alert"),
        ("vulnerability-alerts", "get_dependabot_alert"),
    ];
    let allowed = scopes.map(|(_, tool)| tool).join(", ");
    let github = format!("toolsets: [all, dependabot], allowed: [{allowed}]");
    for (scope, tool) in scopes {
        let text = format!("permissions: {{{scope}: read}}\ntools: {{github: {{{github}}}}}");
        assert_eq!(read(&text, false).0, tool);
    }
}

#[test]
fn a_scope_of_an_apps_withholds_its_tools_if_it_is_none() {
    for (scope, tool) in [
        ("secret-scanning-alerts", "get_secret_scanning_alert"),
        ("repository-advisories", "list_repository_security_advisories"),
        ("members", "get_teams"),
        ("organization-members", "get_team_members"),
    ] {
        let github = format!("tools: {{github: {{toolsets: [all], allowed: [{tool}]}}}}");
        for (level, offered) in [("read", tool), ("none", "")] {
            let text = format!("permissions: {{all: read, {scope}: {level}}}\n{github}");
            assert_eq!(read(&text, false).0, offered);
        }
    }
}

#[test]
fn a_list_of_users_is_read_whole_or_closes_the_tools() {
    let with = |list: &str| format!("tools: {{github: {{blocked-users: {}}}}}", json!(list));
    for (list, expected) in [(r#"["a", 12345]"#, ["a", "12345"]), ("@a, b[bot]", ["a", "b[bot]"])] {
        let settings = Settings::example(&with(list), false).unwrap();
        let access = settings.primary(&mut Unserved::default()).unwrap().github.unwrap();
        assert_eq!(access.trust.blocked_users, expected);
    }
    for list in ["['a']", "[a, b]", r#"["a""#, r#"[["a"]]"#] {
        assert_eq!(read(&with(list), false), (String::new(), "blocked-users".into()), "{list}");
    }
}

#[test]
fn the_scopes_that_are_served_are_those_that_tools_need() {
    let needs = toolsets::tools().iter().flat_map(|tool| {
        let of_routes = tool.routes.iter().flat_map(|route| &route.needs);
        tool.needs.iter().chain(&tool.withheld_by).chain(of_routes)
    });
    let needed: std::collections::BTreeSet<_> = needs.map(String::as_str).chain(["all"]).collect();
    let keys = super::permissions::SECTION.keys();
    let served = keys.filter(|key| key.treatment == crate::workflow::keys::Treatment::Served);
    assert_eq!(needed, served.map(|key| key.name).collect());
}
