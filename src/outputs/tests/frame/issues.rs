use jiff::{SignedDuration, Timestamp};

use super::*;

fn age(site: &Site, number: usize, hours: i64) {
    let made = Timestamp::now() - SignedDuration::from_hours(hours);
    site.edit(|repo| repo.issues[number - 1]["created_at"] = format!("{made:.0}").into());
}

#[test]
fn the_agent_adds_only_allowed_labels() {
    let site = Site::new();
    let issue = |labels: Value| json!({"title": "A", "body": "", "labels": labels});
    let run = site.run("{create-issue: {labels: [bot], allowed-labels: [bug, docs]}}");
    run.refuses("create_issue", issue(json!(["bug", "urgent"])), "label \"urgent\"");
    run.with("create_issue", issue(json!("bug, docs"))).apply();
    site.run("{create-issue: {}}").with("create_issue", issue(json!(["bug"]))).apply();
    let run = site.engine("create-issue: {}");
    run.refuses("create_issue", issue(json!(["https://evil.test"])), "does not allow the label");
    run.with("create_issue", issue(json!(["new"]))).apply();
    let labels = [3, 4, 5].map(|number| site.issue(number)["labels"].take());
    assert_eq!(labels, [json!(["bot", "bug", "docs"]), json!([]), json!(["new"])]);
}

#[test]
fn people_and_copilot_are_assigned() {
    let (site, copilot) = (Site::new(), "copilot-swe-agent[bot]");
    site.edit(|repo| repo.changes().collaborators.push(copilot.into()));
    site.run("{create-issue: {assignees: [mona]}}").issue("A").apply();
    let is_it = |request: &Value| request["body"]["assignees"] == json!(["mona"]);
    assert!(site.0.world().requests.iter().any(is_it));

    let run = site.run("{create-issue: {assignees: copilot}}").issue("B");
    site.fail("POST", "issues/4/assignees");
    assert!(run.attempt()[0].is_err());
    run.apply();
    assert_eq!(site.issue(4)["assignees"], json!([{"login": copilot}]));
}

#[test]
fn an_issue_closes_those_of_earlier_runs() {
    let (site, closing) = (Site::new(), "{create-issue: {max: 2, close-older-issues: true}}");
    let first = site.run(closing).issue("3").issue("4");
    first.apply();
    let forged = json!({"body": site.issue(3)["body"], "user": {"login": "stranger"}});
    site.edit(|repo| repo.issues.push(forged));
    site.start("other.md", &format!("safe-outputs: {closing}"), false).issue("6").apply();
    assert!(site.closed().is_empty());

    let second = site.run(closing).issue("7");
    site.fail("PATCH", "issues/3");
    assert!(second.attempt()[0].is_err());
    second.apply();
    first.apply();
    assert_eq!(
        (site.closed(), &site.issue(3)["state_reason"]),
        (vec![3, 4], &json!("not_planned"))
    );
    assert_eq!(site.comments(APP), ["#4 This is replaced by #7.", "#3 This is replaced by #7."]);

    site.edit(|repo| repo.issues[2]["state"] = "open".into());
    second.apply();
    assert_eq!(site.closed(), [4], "what was reopened by hand stays open");
}

#[test]
fn an_issue_that_is_closed_replaces_no_other() {
    let (site, closing) = (Site::new(), "{create-issue: {close-older-issues: true}}");
    site.run(closing).issue("3").apply();
    let second = site.run(closing).issue("4");
    site.fail("PATCH", "issues/3");
    assert!(second.attempt()[0].is_err());
    site.edit(|repo| repo.issues[3]["state"] = "closed".into());
    second.apply();
    assert_eq!(site.closed(), [4]);
}

#[test]
fn a_key_makes_one_series_of_several_workflows() {
    let site = Site::new();
    for (file, key) in [("a.md", "one"), ("a.md", "two"), ("b.md", "one")] {
        let outputs = format!("{{close-older-issues: true, close-older-key: {key}}}");
        site.start(file, &format!("safe-outputs: {{create-issue: {outputs}}}"), false)
            .issue("A")
            .apply();
    }
    assert_eq!(site.closed(), [3]);
}

#[test]
fn a_later_apply_closes_what_has_expired() {
    let site = Site::new();
    let run = |expires| site.run(&format!("{{create-issue: {{expires: {expires}}}}}"));
    let cases = [("2", 49), ("2d", 47), ("2h", 3), ("1w", 169), ("false", 9999)];
    for (number, (expires, _)) in (3..).zip(cases) {
        let run = run(expires).issue("A");
        run.plan(run.export()).steps.remove(0).unwrap().apply(&mut run.writers()).unwrap();
        assert_eq!(site.issue(number)["title"], "A");
    }
    (3..).zip(cases).for_each(|(number, (_, hours))| age(&site, number, hours));
    site.start("other.md", "safe-outputs: {create-issue: {expires: 1}}", false).apply();
    assert!(site.closed().is_empty());
    run("30d").apply();
    assert_eq!(site.closed(), [3, 6]);
}

#[test]
fn a_group_has_one_parent_until_that_is_full() {
    let (site, grouping) = (Site::new(), "{create-issue: {max: 2, group: true}}");
    let run = site.run(grouping).issue("3").issue("5");
    site.fail("POST", "issues/4/sub_issues");
    assert!(run.attempt()[0].is_err());
    run.apply();
    site.run(grouping).issue("6").apply();
    assert_eq!([3, 5, 6].map(|number| site.issue(number)["parent"].take()), [4, 4, 4]);

    site.edit(|repo| repo.issues.extend(vec![json!({"parent": 4}); 61]));
    site.run(grouping).issue("68").apply();
    assert_eq!(site.issue(68)["parent"], 69);

    site.edit(|repo| repo.issues[2].as_object_mut().unwrap().remove("parent"));
    run.apply();
    assert!(site.issue(3)["parent"].is_null());
}

#[test]
fn a_second_issue_of_the_day_is_a_comment() {
    let (site, daily) = (Site::new(), "{create-issue: {group-by-day: true}}");
    site.run(daily).issue("3").apply();
    age(&site, 3, 0);
    let second = site.run(daily).issue("A comment");
    second.apply();
    age(&site, 3, 24);
    second.apply();
    site.run(daily).issue("4").apply();
    assert_eq!(
        (site.comments(APP), &site.issue(4)["title"]),
        (vec!["#3 Text".into()], &json!("4"))
    );
}

#[test]
fn a_title_that_is_nearly_anothers_is_skipped() {
    let site = Site::new();
    site.edit(|repo| repo.issues.push(json!({"title": "Old  Fault", "state": "closed"})));
    for (edits, title, is_duplicate) in [
        ("true", "old fault", true),
        ("1", "Old faults", true),
        ("true", "Old faults", false),
        ("true", "Old faults", true),
        ("false", "Old faults", false),
    ] {
        let run = site.run(&format!("{{create-issue: {{deduplicate-by-title: {edits}}}}}"));
        assert_eq!(is_skipped(&run.issue(title).apply()), is_duplicate, "{edits} {title}");
    }
}

#[test]
fn a_temporary_id_stands_for_the_new_issues_number() {
    let site = Site::new();
    let issues = "create-issue: {max: 3, require-temporary-id: true, allowed-repos: [acme/docs]}";
    let run = site.engine(&format!("footer: false, add-comment: {{target: '*'}}, {issues}"));
    let issue = |id: &str| json!({"title": "A", "body": "See #aw_plan.", "temporary_id": id});
    let with = |id, name: &str, value: &str| {
        let mut issue = issue(id);
        issue[name] = value.into();
        issue
    };
    run.refuses("create_issue", json!({"title": "A", "body": ""}), "`temporary_id` is required");
    run.refuses("create_issue", issue("plan"), "a temporary ID is");
    run.with("create_issue", issue("aw_plan"))
        .with("create_issue", with("#aw_step", "parent", "#aw_Plan"))
        .with("create_issue", with("aw_docs", "repo", DOCS))
        .with("add_comment", json!({"body": "#aw_docs #aw_none", "item_number": "#aw_step"}))
        .apply();
    assert_eq!((shown(&site.issue(4)), &site.issue(4)["parent"]), ("See #3.".into(), &json!(3)));
    assert_eq!(site.comments(APP), ["#4 acme/docs#3 #aw_none"]);
    let comment = json!({"body": "A", "item_number": "aw_plan"});
    site.run("{add-comment: {}}").refuses("add_comment", comment, "allows no new issue");
}
