use serde_json::json;

use super::{Desk, SECRET};

#[test]
fn a_list_that_is_given_as_text_blocks_each_of_its_items() {
    for blocked in ["a, bug", "a\nbug\n", "[\"a\", \"bug\"]"] {
        let desk = Desk::new(&format!("add-labels: {{target: 1, blocked: {}}}", json!(blocked)));
        desk.refuses("add_labels", json!({"labels": ["bug"]}), "blocks");
    }
}

#[test]
fn blocked_wins_over_allowed_in_any_letter_case() {
    for (key, tool) in [("add-labels", "add_labels"), ("remove-labels", "remove_labels")] {
        let lists = "allowed: [bug, 'area/*'], blocked: ['*[bot]', '~*']";
        let desk = Desk::new(&format!("{key}: {{target: 1, max: 2, {lists}}}"));
        for (labels, why) in [
            (json!(["bug", "Area/x[BOT]"]), "blocks"),
            (json!([" ~run"]), "blocks"),
            (json!(["debug"]), "does not allow \"debug\""),
            (json!(["bug", "area/a", "area/b"]), "at most 2"),
            (json!(["area/a\nb"]), "one line"),
            (json!([{"name": "bug", "suggest": true}]), "suggestion"),
            (json!([]), "empty"),
        ] {
            desk.refuses(tool, json!({"labels": labels}), why);
        }
        desk.propose(
            tool,
            json!({"labels": ["BUG", "bug", {"name": "area/b", "rationale": "So"}]}),
        );
    }
    let desk = Desk::new("add-labels: {target: 1, max: 5, max-labels: 1, blocked: 'a, b'}");
    desk.refuses("add_labels", json!({"labels": ["c", "d"]}), "at most 1");
    desk.refuses("add_labels", json!({"labels": ["b"]}), "blocks");
    assert!(super::call(&desk.tools, "add_labels", json!({"labels": [SECRET]})).is_err());
}

#[test]
fn labels_change_once_even_if_a_person_undoes_it() {
    let desk =
        Desk::new("add-labels: {target: 1}, remove-labels: {target: 1, required-labels: [bot]}");
    desk.propose("add_labels", json!({"labels": ["BUG", "area/ui"]}));
    desk.propose("remove_labels", json!({"labels": ["area/ui", "bot", "absent"]}));
    assert_eq!(desk.apply(), ["done", "done"]);
    assert_eq!(desk.item(1)["labels"], json!(["bug"]));
    desk.is_settled();
    desk.repo(|repo| {
        [("bug", false), ("bot", true)].map(|(name, is_added)| repo.set_label(1, name, is_added))
    });
    desk.is_settled();
}

#[test]
fn what_happened_before_the_proposal_holds_nothing_back() {
    let desk = Desk::new("add-labels: {target: 1}");
    let earlier = (jiff::Timestamp::now() - jiff::SignedDuration::from_mins(5)).to_string();
    let event = json!({"event": "unlabeled", "label": {"name": "bug"}, "created_at": earlier});
    desk.repo(|repo| repo.changes().events = vec![(1, event); 150]);
    assert_eq!(desk.propose("add_labels", json!({"labels": ["bug"]})).apply(), ["done"]);
    desk.repo(|repo| repo.set_label(1, "bug", false));
    desk.is_settled();
}

#[test]
fn a_missing_label_is_created_only_if_the_workflow_says_so() {
    let desk = Desk::new("add-labels: {target: 2}");
    let results = desk.propose("add_labels", json!({"labels": ["bug", "new"]})).apply();
    assert!(results[0].contains("has no label \"new\"") && desk.item(2)["labels"].is_null());

    let desk = Desk::new("add-labels: {target: 2, create-if-missing: true}");
    desk.refuses("add_labels", json!({"labels": ["https://evil.test/x"]}), "no link");
    desk.propose("add_labels", json!({"labels": ["new"]})).apply();
    assert_eq!(desk.item(2)["labels"], json!(["new"]));
}

#[test]
fn issues_or_pull_requests_can_be_left_out() {
    for (key, expected) in [
        ("issues", ["#1 is no pull request", "done"]),
        ("pull-requests", ["done", "#3 is no issue"]),
    ] {
        let desk = Desk::new(&format!("add-labels: {{target: '*', {key}: false}}"));
        for number in [1, 3] {
            desk.propose("add_labels", json!({"labels": ["bug"], "item_number": number}));
        }
        assert_eq!(desk.apply(), expected);
    }
}

#[test]
fn several_calls_give_an_item_no_more_than_max_names() {
    for (key, argument) in [
        ("add-labels", "labels"),
        ("remove-labels", "labels"),
        ("assign-to-user", "assignees"),
        ("add-reviewer", "reviewers"),
    ] {
        let (desk, tool) =
            (Desk::new(&format!("{key}: {{target: '*', max: 3}}")), key.replace('-', "_"));
        let call = |arguments| super::call(&desk.tools, &tool, arguments);
        call(json!({"item_number": 1, argument: ["a", "b", "c"]})).unwrap();
        let refusal = call(json!({"issue_number": "#1", argument: ["d"]})).unwrap_err();
        assert!(refusal.contains("at most 3 names for one item"), "{refusal}");
        call(json!({"item_number": 1, argument: ["a", "b", "d"], "replaces": 1})).unwrap();
        call(json!({"item_number": 1, argument: ["D"]})).unwrap();
        call(json!({"item_number": 2, argument: ["e"]})).unwrap();

        let mut export = desk.export();
        let forged = json!({"item_number": 1, argument: ["e"]});
        export.proposals[2].content = serde_json::from_value(forged).unwrap();
        let steps = super::Plan::new(export).unwrap().steps;
        assert_eq!(Vec::from_iter(steps.iter().map(Result::is_ok)), [true, true, false], "{key}");
    }
}

#[test]
fn a_list_that_an_expression_left_as_text_still_restricts() {
    for (lists, why) in [
        (r#"blocked: "[\n  \"a\",\n  \"bug\"\n]""#, "blocks"),
        ("allowed: ''", "does not allow"),
        ("allowed: []", "does not allow"),
    ] {
        let desk = Desk::new(&format!("add-labels: {{target: 1, {lists}}}"));
        desk.refuses("add_labels", json!({"labels": ["bug"]}), why);
    }
    Desk::new("add-labels: {target: 1, allowed: }")
        .propose("add_labels", json!({"labels": ["bug"]}));
}
