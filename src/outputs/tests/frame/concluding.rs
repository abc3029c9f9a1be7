use super::*;

const MESSAGES: &str = "run-started: 'On this {event_type}', run-success: Done, \
                        run-failure: 'It {status}', issue-created: 'Made #{item_number}'";

/// A run of the engine that posts no footer, and no issue if it fails.
fn commanded<'a>(site: &'a Site, on: &str, more: &str) -> Run<'a> {
    let outputs = "threat-detection: false, footer: false, report-failure-as-issue: false";
    let outputs = format!("{{{outputs}, messages: {{{MESSAGES}, {more}}}}}");
    site.start("w.md", &format!("on: {on}\nsafe-outputs: {outputs}"), true)
}

fn opened(site: &Site) -> Vec<Value> {
    site.edit(|repo| repo.issues[2..].iter().map(|issue| issue["title"].clone()).collect())
}

#[test]
fn a_status_comment_tells_how_the_run_ended() {
    for (on, more, status, expected) in [
        ("{slash_command: fix}", "", 0, &["#1 Done"][..]),
        ("/fix", "", 1, &["#1 It failed"]),
        ("{issues: null, status-comment: true}", "", 124, &["#1 It timed out"]),
        ("/fix", "append-only-comments: true", 0, &["#1 On this issue", "#1 Done"]),
        ("issues", "", 0, &[]),
        ("{slash_command: fix, status-comment: false}", "", 0, &[]),
        ("{status-comment: {issues: false}}", "", 0, &[]),
        ("/fix", "activation-comments: false", 0, &[]),
    ] {
        let site = Site::new();
        commanded(&site, on, more).ended(status).apply();
        assert_eq!(site.comments(APP), expected, "{on} {more}");
    }
    let site = Site::new();
    site.start("w.md", "on: /fix\nsafe-outputs: {noop: {}}", false).ended(0).apply();
    let outputs =
        "on: /fix\nsafe-outputs: {activation-comments: false, report-failure-as-issue: false}";
    site.start("w.md", outputs, true).ended(0).apply();
    assert_eq!(site.writes(), 0);
}

#[test]
fn the_status_comment_is_corrected_once_the_outputs_are_delivered() {
    let site = Site::new();
    let run =
        commanded(&site, "/fix", "").issue("A").with("noop", json!({"message": "B"})).ended(0);
    site.fail("POST", "issues");
    assert!(run.attempt()[0].is_err());
    assert_eq!(site.comments(APP), ["#1 It failed to deliver outputs\n\n**Nothing to do:** B"]);
    run.apply();
    assert_eq!(site.comments(APP), ["#1 Done\n\nMade #3\n\n**Nothing to do:** B"]);
}

#[test]
fn the_status_comment_links_to_pull_requests_and_commits() {
    let site = Site::new();
    let links = "pull-request-created: 'PR {item_number}', commit-pushed: 'At {short_sha}'";
    let run = commanded(&site, "/fix", links).ended(0);
    let mut writers = run.writers();
    writers.at(&Default::default()).unwrap().journal.made = vec![
        ("create_pull_request", "https://github.com/a/b/pull/7".into()),
        ("create_pull_request", "https://github.com/a/b/issues/8".into()),
        ("push_to_pull_request_branch", "https://github.com/a/b/pull/2/commits/0123456789".into()),
    ];
    run.plan(run.export()).steps.remove(0).unwrap().apply(&mut writers).unwrap();
    run.apply();
    assert_eq!(site.comments(APP), ["#1 Done\n\nPR 7\n\nAt 0123456"]);
}

#[test]
fn a_report_is_posted_only_where_the_workflow_asks() {
    let site = Site::new();
    let run = site.run("{noop: {}, missing-tool: {}, missing-data: {}, report-incomplete: {}}");
    run.refuses("missing_tool", json!({"tool": "docker"}), "`reason` is required");
    run.refuses("missing_data", json!({}), "the report is empty");
    site.run("{missing-data: {}}").with("missing_data", json!({"data_type": "Logs"}));
    let tools = ["missing_tool", "missing_data", "report_incomplete"];
    let run = tools.iter().fold(run, |run, tool| run.with(tool, json!({"reason": "@a"})));
    let run = run.with("noop", json!({"message": "Fine"})).ended(0);
    assert!(run.apply().iter().filter(|it| **it == Applied::Reported).count() == 4);
    assert!(site.0.world().requests.is_empty() && run.names().contains(&"noop".into()));

    let gathering = "{missing-tool: {create-issue: true, title-prefix: '[lack]', labels: [tool]}}";
    let report =
        |tool| site.run(gathering).with("missing_tool", json!({"reason": "A", "tool": tool}));
    let second = report("make");
    report("docker").apply();
    second.apply();
    assert_eq!(
        (opened(&site), &site.issue(3)["labels"]),
        (vec![json!("[lack] w")], &json!(["tool"]))
    );
    assert_eq!(site.comments(APP), ["#3 **A tool is missing:** A\n\n**Tool:** make"]);
    site.edit(|repo| repo.issues[2]["state"] = "closed".into());
    second.apply();
    assert_eq!(opened(&site).len(), 1);
}

#[test]
fn a_run_with_nothing_else_to_say_is_noted() {
    let (site, noop) = (Site::new(), || json!({"message": "Fine"}));
    site.engine("add-comment: {}").with("noop", noop()).ended(0).apply();
    site.engine("noop: {report-as-issue: false}").with("noop", noop()).ended(0).apply();
    site.engine("noop: {}, add-comment: {}").with("noop", noop()).comment("A").ended(0).apply();
    assert!(opened(&site).is_empty());
    site.engine("noop: {}").with("noop", noop()).ended(0).apply();
    assert_eq!(opened(&site), ["[aw] No-op runs of w"]);
}

#[test]
fn failed_runs_are_gathered_in_an_issue() {
    let lack = || json!({"reason": "No docker"});
    for (keys, status, cause) in [
        ("", 0, Some("`missing_tool`")),
        ("", 124, Some("`missing_tool`, `timed_out`")),
        ("missing-tool: {report-as-failure: false}", 0, None),
        ("missing-tool: {staged: true}", 0, None),
        ("report-failure-as-issue: false", 1, None),
        ("report-failure-as-issue: []", 1, None),
        ("report-failure-as-issue: [agent_failure]", 1, Some("failed: `agent_failure`.")),
        ("report-failure-as-issue: ['!missing_tool']", 0, None),
    ] {
        let site = Site::new();
        site.engine(keys).with("missing_tool", lack()).ended(status).apply();
        assert_eq!(opened(&site).len(), usize::from(cause.is_some()), "{keys}");
        assert!(cause.is_none_or(|cause| shown(&site.issue(3)).contains(cause)), "{keys}");
    }
    let site = Site::new();
    let keys = "failure-issue-repo: acme/docs, messages: {agent-failure-issue: I, agent-failure-comment: C}";
    site.engine(keys).ended(0).apply();
    site.engine(keys).with("missing_tool", lack()).ended(0).apply();
    let issue = shown(&site.0.world().repos[DOCS].issues[2]);
    assert!(issue.ends_with("`missing_safe_outputs`.\n\nI"), "{issue}");
    assert!(site.comments(DOCS)[0].ends_with("No docker\n\nC") && opened(&site).is_empty());
}

#[test]
fn a_workflow_can_require_that_the_agent_succeeds() {
    let site = Site::new();
    let run = || site.run("{require-agent-success: true, add-comment: {}}").comment("A");
    assert!(is_skipped(&run().ended(1).apply()) && is_skipped(&run().apply()));
    assert!(!is_skipped(&run().ended(0).apply()));
}

#[test]
fn a_runs_reports_of_one_kind_are_one_post() {
    let site = Site::new();
    let run = site.run("{missing-tool: {create-issue: true}}");
    run.refuses("missing_tool", json!({"reason": "a".repeat(40_000)}), "shorten");
    let reasons = ["A\n```".into(), "B\n```\n@all\n```".into(), "c".repeat(32_470)];
    let report = |reason: &String| json!({"reason": reason});
    reasons.iter().fold(run, |run, reason| run.with("missing_tool", report(reason))).apply();
    let body = shown(&site.issue(3));
    assert!(
        body.starts_with("Some reports did not fit") && body.contains("B\n```\n＠all"),
        "{body}"
    );
    assert_eq!(site.writes(), 1);
}
