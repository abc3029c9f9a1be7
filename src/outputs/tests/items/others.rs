use serde_json::json;

use super::Desk;

#[test]
fn allowed_people_are_assigned_and_unassigned_once() {
    let settings = "{target: 1, max: 2, allowed: [ann, bob, eve, 'a[bot]'], blocked: ['*[bot]']}";
    let desk = Desk::new(&format!("assign-to-user: {settings}, unassign-from-user: {settings}"));
    for tool in ["assign_to_user", "unassign_from_user"] {
        desk.refuses(tool, json!({"assignee": "cat"}), "does not allow");
        desk.refuses(tool, json!({"assignee": "a[bot]"}), "blocks");
        desk.refuses(tool, json!({"assignee": "../ann"}), "only letters");
        desk.refuses(tool, json!({"assignees": ["ann", "bob", "eve"]}), "at most 2");
    }
    desk.propose("assign_to_user", json!({"assignees": ["@ann", "bob"]}));
    assert_eq!(
        desk.propose("unassign_from_user", json!({"assignee": "bob"})).apply(),
        ["done", "done"]
    );
    assert_eq!(desk.item(1)["assignees"], json!([{"login": "ann"}]));
    desk.repo(|repo| {
        [("ann", false), ("bob", true)]
            .map(|(login, is_added)| repo.set_assignee(1, login, is_added))
    });
    desk.is_settled();

    let desk = Desk::new("assign-to-user: {target: 1}");
    let results = desk.propose("assign_to_user", json!({"assignee": "eve"})).apply();
    assert!(results[0].contains("eve cannot be assigned"), "{results:?}");
}

#[test]
fn allowed_reviewers_are_asked_once() {
    for older in ["", "allowed-"] {
        let lists = format!("{older}reviewers: [ann, bob], {older}team-reviewers: docs");
        let desk = Desk::new(&format!("add-reviewer: {{target: 3, max: 2, {lists}}}"));
        desk.refuses("add_reviewer", json!({"reviewers": ["eve"]}), "does not allow");
        desk.refuses("add_reviewer", json!({"team_reviewers": ["all"]}), "does not allow");
        desk.refuses(
            "add_reviewer",
            json!({"reviewers": ["ann", "bob"], "team_reviewers": ["docs"]}),
            "1 to 2",
        );
        desk.propose("add_reviewer", json!({"reviewers": ["ann"], "team_reviewers": ["docs"]}))
            .apply();
        let events = desk.repo(|repo| json!(repo.changes().events));
        assert_eq!(events[0][1]["requested_reviewer"]["login"], "ann");
        assert_eq!(events[1][1]["requested_team"]["slug"], "docs");
        desk.is_settled();
    }
}

#[test]
fn an_allowed_type_is_set_or_cleared_once() {
    let desk = Desk::new("set-issue-type: {target: '*', allowed: [Bug], issue-intent: false}");
    desk.repo(|repo| repo.issues[1]["type"] = json!({"name": "Task"}));
    desk.refuses(
        "set_issue_type",
        json!({"issue_number": 1, "issue_type": "Epic"}),
        "does not allow",
    );
    desk.propose(
        "set_issue_type",
        json!({"issue_number": 1, "issue_type": "Bug", "confidence": "LOW"}),
    );
    desk.propose("set_issue_type", json!({"issue_number": 2, "issue_type": ""})).apply();
    assert_eq!(json!([desk.item(1)["type"], desk.item(2)["type"]]), json!([{"name": "Bug"}, null]));
    desk.repo(|repo| repo.edit(1, &json!({"type": null})));
    desk.is_settled();
}

#[test]
fn a_sub_issue_is_linked_once_if_both_sides_pass_their_filters() {
    for (filters, sub, expected) in [
        ("parent-required-labels: [epic]", 2, "#1 lacks"),
        ("parent-title-prefix: Two", 2, "title of #1"),
        ("sub-required-labels: [bot]", 2, "#2 lacks"),
        ("sub-title-prefix: '[bot]'", 2, "title of #2"),
        ("max: 1", 3, "#3 is no issue"),
        ("parent-required-labels: [bot], sub-title-prefix: Two", 2, "done"),
    ] {
        let desk = Desk::new(&format!("link-sub-issue: {{target: 1, {filters}}}"));
        desk.refuses(
            "link_sub_issue",
            json!({"parent_issue_number": 2, "sub_issue_number": 1}),
            "not on #2",
        );
        let results = desk.propose("link_sub_issue", json!({"sub_issue_number": sub})).apply();
        assert!(results[0].contains(expected), "{filters}: {results:?}");
        assert_eq!(desk.item(sub)["parent"] == 1, expected == "done");
        desk.is_settled();
        desk.repo(|repo| repo.issues[sub - 1].as_object_mut().unwrap().remove("parent"));
        desk.is_settled();
    }
}

#[test]
fn a_temporary_id_names_an_issue_of_the_same_run() {
    let desk = Desk::new(
        "create-issue: {}, link-sub-issue: {target: 1}, add-labels: {target: '*'}, update-issue: {target: 1}",
    );
    desk.refuses("update_issue", json!({"issue_number": "aw_new", "body": "A"}), "no new issue");
    desk.propose("create_issue", json!({"title": "New", "body": "Text", "temporary_id": "aw_new"}));
    desk.propose("link_sub_issue", json!({"sub_issue_number": "#aw_new"}));
    desk.propose("add_labels", json!({"item_number": "aw_new", "labels": ["bug"]}));
    assert_eq!(desk.propose("update_issue", json!({"body": "See #aw_new"})).apply(), ["done"; 4]);
    assert_eq!(json!([desk.item(4)["parent"], desk.item(4)["labels"]]), json!([1, ["bug"]]));
    assert!(desk.item(1)["body"].as_str().unwrap().ends_with("See #4"));
    desk.is_settled();
}

#[test]
fn without_a_target_it_goes_to_the_events_item_if_that_is_of_the_right_sort() {
    for (event, expected) in [
        (json!({"issue": {"number": 2}}), "done"),
        (json!({"issue": {"number": 3, "pull_request": {}}}), "for no item"),
        (json!({"schedule": "0 0 * * *"}), "for no item"),
    ] {
        let desk = Desk::with_defaults("close-issue: {}", event);
        assert!(desk.propose("close_issue", json!({})).apply()[0].contains(expected));
        assert_eq!(desk.item(2)["state"] == "closed", expected == "done");
    }
}

#[test]
fn a_list_of_people_holds_however_it_is_spelt() {
    for blocked in ["['@ann']", "['bob, @Ann']", "'bob, ann'", "['a*', '*[Bot]']"] {
        let desk = Desk::new(&format!("unassign-from-user: {{target: 1, blocked: {blocked}}}"));
        desk.refuses("unassign_from_user", json!({"assignee": "ann"}), "blocks");
    }
    let desk =
        Desk::new("add-reviewer: {target: 3, allowed-reviewers: [ann, '@Bob'], reviewers: bob}");
    desk.refuses("add_reviewer", json!({"reviewers": ["ann"]}), "does not allow");
    desk.propose("add_reviewer", json!({"reviewers": ["bob"]}));
}
