use serde_json::{Value, json};

use super::Desk;
use crate::github::mock::Fault;
use crate::github::mock::discussions::Discussions;

const TOOL: &str = "create_discussion";

fn desk(settings: &str, all: Vec<Value>) -> Desk {
    let desk = Desk::new(&format!("create-discussion: {{{settings}}}"));
    desk.repo(|repo| *repo.extra.of() = Discussions { categories: vec!["General", "Q&A"], all });
    desk
}

fn all(desk: &Desk) -> Vec<Value> {
    desk.repo(|repo| repo.extra.of::<Discussions>().all.clone())
}

/// What an earlier run with these settings left, long ago.
fn earlier(settings: &str, members: Value) -> Value {
    let desk = desk(settings, Vec::new());
    desk.propose(TOOL, json!({"title": "Earlier", "body": "Text"})).apply();
    let mut discussion = all(&desk).remove(0);
    discussion["created_at"] = "2020-01-01T00:00:00Z".into();
    discussion.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    discussion
}

fn closed(desk: &Desk) -> Vec<bool> {
    all(desk).iter().map(|it| it["stateReason"] == "OUTDATED").collect()
}

#[test]
fn a_discussion_is_posted_once_as_the_workflow_says() {
    let settings = "title-prefix: '[ai] ', category: q-a, labels: [bot], allowed-labels: [bug], min-body-length: 5";
    let desk = desk(settings, Vec::new());
    desk.refuses(TOOL, json!({"title": "A", "body": "Four"}), "at least 5");
    desk.refuses(TOOL, json!({"title": "A", "body": "Enough", "labels": ["x"]}), "the label");
    desk.propose(TOOL, json!({"title": "A", "body": "See https://evil.test/x", "labels": ["bug"], "category": "General"}));
    assert_eq!(desk.apply(), ["done"]);
    let new = all(&desk).remove(0);
    assert_eq!(
        json!([new["title"], new["category"], new["label_ids"]]),
        json!(["[ai] A", "Q&A", ["LA_bot", "LA_bug"]])
    );
    assert!(!new["body"].as_str().unwrap().contains("evil.test/x"));
    let later = json!({"created_at": jiff::Timestamp::now().to_string()});
    desk.repo(|repo| repo.extra.of::<Discussions>().all.extend(vec![later; 60]));
    desk.is_settled();
}

#[test]
fn a_new_one_closes_only_this_accounts_earlier_ones_of_its_series() {
    let settings = "max: 2, close-older-discussions: true, required-category: general";
    let desk = desk(
        settings,
        vec![
            earlier(settings, json!({})),
            earlier(settings, json!({"user": {"login": "mallory"}})),
            earlier(settings, json!({"stateReason": "REOPENED"})),
            earlier(settings, json!({"category": "Q&A"})),
            earlier("close-older-key: other", json!({})),
        ],
    );
    desk.propose(TOOL, json!({"title": "A", "body": "Text"}));
    desk.propose(TOOL, json!({"title": "B", "body": "Text", "category": "Q&A"})).apply();
    assert_eq!(closed(&desk), [true, false, false, false, false, false, false]);
    assert_eq!(
        [&all(&desk)[0]["comment"], &all(&desk)[6]["category"]],
        ["This is replaced by #6.", "Q&A"]
    );
    desk.is_settled();
}

#[test]
fn a_discussion_that_is_closed_replaces_no_other() {
    let settings = "close-older-discussions: true";
    let desk = desk(settings, vec![earlier(settings, json!({}))]);
    desk.propose(TOOL, json!({"title": "A", "body": "Text"})).apply();
    // As if the closing had failed, and a person had then closed the new one.
    desk.repo(|repo| {
        let all = &mut repo.extra.of::<Discussions>().all;
        (all[0]["stateReason"], all[1]["stateReason"]) = (Value::Null, "OUTDATED".into());
    });
    desk.apply();
    assert_eq!(closed(&desk), [false, true]);
}

#[test]
fn what_has_expired_is_closed() {
    let desk = desk("expires: 3d", vec![earlier("expires: 3d", json!({})), earlier("", json!({}))]);
    desk.propose(TOOL, json!({"title": "A", "body": "Text"})).apply();
    assert_eq!(closed(&desk), [true, false, false]);
    desk.is_settled();
}

#[test]
fn an_issue_stands_in_only_if_allowed_and_no_discussion_can_exist() {
    let post = |settings| {
        let desk = Desk::new(&format!("create-discussion: {{{settings}}}"));
        desk.propose(TOOL, json!({"title": "A", "body": "Text"}));
        desk
    };
    assert!(post("").apply()[0].contains("turned off"));
    let desk = post("fallback-to-issue: true");
    desk.github.world().faults.push(Fault {
        on: "POST /graphql".into(),
        status: 422,
        ..Fault::default()
    });
    assert!(desk.apply()[0].starts_with("failed"));
    assert_eq!(desk.apply(), ["done"]);
    assert_eq!(desk.item(4)["title"], "A");
    desk.repo(|repo| repo.extra.of::<Discussions>().categories.push("General"));
    desk.is_settled();
}

#[test]
fn gh_aws_defaults_hold_when_run_starts_the_engine() {
    let desk = Desk::with_defaults("create-discussion: {}", Value::Null);
    desk.refuses(TOOL, json!({"title": "A", "body": "Short"}), "at least 64");
    assert_eq!(
        desk.propose(TOOL, json!({"title": "A", "body": "Long ".repeat(20)})).apply()[0],
        "done"
    );
    assert!(desk.item(4)["body"].as_str().unwrap().contains("hours=168"));
}

#[test]
fn the_agent_hears_that_a_body_leaves_no_room_for_the_footer() {
    let desk = Desk::new("create-discussion: {body-footer: End}");
    desk.refuses("create_discussion", json!({"title": "A", "body": "a".repeat(65_000)}), "footer");
}
