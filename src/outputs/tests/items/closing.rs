use serde_json::json;

use super::Desk;
use crate::github::mock::{Fault, Repo};

#[test]
fn a_closing_is_finished_after_a_fault_and_not_repeated_after_a_reopening() {
    for (key, tool, number) in
        [("close-issue", "close_issue", 1), ("close-pull-request", "close_pull_request", 3)]
    {
        let desk = Desk::new(&format!("{key}: {{target: {number}}}"));
        desk.propose(tool, json!({"body": "Done, see https://evil.test/x"}));
        desk.github.world().faults.push(Fault {
            on: "PATCH".into(),
            status: 502,
            ..Fault::default()
        });
        assert!(desk.apply()[0].starts_with("failed"));
        assert_eq!(desk.apply(), ["done"]);
        let comments = desk.repo(|repo| json!(repo.comments));
        assert!(comments[1].is_null() && !comments.to_string().contains("evil.test/x"));
        assert!(comments[0]["issue"] == number && desk.item(number)["state"] == "closed");
        desk.is_settled();
        desk.repo(|repo| repo.comments.clear());
        desk.repo(|repo| repo.edit(number, &json!({"state": "open"})));
        desk.is_settled();
    }
}

#[test]
fn a_stranger_cannot_keep_an_issue_open_by_reopening_it_first() {
    let desk = Desk::new("close-issue: {target: 2}");
    desk.propose("close_issue", json!({})).repo(|repo| {
        repo.issues[1] = json!({"author_association": "NONE", "user": {"login": "mallory"}});
        repo.happen(2, "reopened", json!({}));
        repo.changes().events[0].1["actor"] = json!({"login": "mallory"});
    });
    assert_eq!(desk.apply(), ["done"]);
}

#[test]
fn the_tokens_account_is_no_stranger_to_its_own_issue() {
    let desk = Desk::new("update-issue: {target: 2, title: true, max: 2}");
    desk.repo(|repo| repo.issues[1]["author_association"] = "NONE".into());
    desk.propose("update_issue", json!({"title": "A"}));
    assert_eq!(desk.propose("update_issue", json!({"title": "B"})).apply(), ["done", "done"]);
    desk.repo(|repo| {
        repo.changes()
            .events
            .iter_mut()
            .for_each(|(_, it)| it["actor"]["login"] = "octocat".into());
    });
    desk.is_settled();
}

#[test]
fn the_reason_is_the_workflows_or_one_that_it_lists() {
    for (setting, asked, expected) in [
        ("max: 1", json!({}), "completed"),
        ("state-reason: not_planned", json!({}), "not_planned"),
        (
            "state-reason: [completed, not_planned]",
            json!({"state_reason": "not_planned"}),
            "not_planned",
        ),
        ("state-reason: [completed, duplicate]", json!({"duplicate_of": "#2"}), "duplicate"),
    ] {
        let desk = Desk::new(&format!("close-issue: {{target: 1, {setting}}}"));
        desk.propose("close_issue", asked).apply();
        assert_eq!(desk.item(1)["state_reason"], expected);
        let is_marked = desk.repo(|repo| repo.changes().events.iter().any(|(on, _)| *on == 2));
        assert_eq!(is_marked, expected == "duplicate");
    }
    let desk = Desk::new("close-issue: {target: 1, state-reason: not_planned, allow-body: false}");
    desk.refuses("close_issue", json!({"state_reason": "completed"}), "one of: not_planned");
    desk.refuses("close_issue", json!({"duplicate_of": 2}), "one of: not_planned");
    assert_eq!(desk.propose("close_issue", json!({"body": "Dropped"})).apply(), ["done"]);
    assert!(desk.repo(|repo| repo.comments.is_empty()));
}

/// Comment N is on item N, here and in `acme/other`.
fn with_comments(outputs: &str) -> Desk {
    let (desk, comments) = (Desk::new(outputs), vec![json!({"issue": 1}), json!({"issue": 2})]);
    desk.repo(|repo| repo.comments = comments.clone());
    desk.github.world().repos.insert("acme/other".into(), Repo { comments, ..Repo::default() });
    desk
}

#[test]
fn a_comment_is_hidden_once_for_an_allowed_reason() {
    let desk = with_comments("hide-comment: {target: 1, allowed-reasons: [outdated]}");
    let id = "IC_acme/app_1";
    desk.refuses("hide_comment", json!({"comment_id": id}), "one of: OUTDATED");
    desk.refuses("hide_comment", json!({"comment_id": "123", "reason": "outdated"}), "node_id");
    desk.propose("hide_comment", json!({"comment_id": id, "reason": "outdated"})).apply();
    assert_eq!(desk.repo(|repo| repo.changes().hidden.clone()), [(id.into(), json!("OUTDATED"))]);
    desk.is_settled();
}

#[test]
fn a_node_id_reaches_nothing_that_the_workflow_does_not_allow() {
    for (settings, id, expected) in [
        ("target: '*'", "IC_acme/other_1", "no comment in acme/app"),
        ("target: 1", "IC_acme/app_2", "not on #2"),
        ("target: '*', required-labels: [bot]", "IC_acme/app_2", "required-labels"),
        ("target: '*'", "DC_acme/app_2", "set `discussions`"),
        ("target: '*', discussions: true", "DC_acme/app_2", "done"),
        ("target: '*', target-repo: acme/other", "IC_acme/other_1", "done"),
    ] {
        let desk = with_comments(&format!("hide-comment: {{{settings}}}"));
        let results = desk.propose("hide_comment", json!({"comment_id": id})).apply();
        assert!(results[0].contains(expected), "{settings}: {results:?}");
        let is_hidden = json!(desk.github.world().requests).to_string().contains("minimizeComment");
        assert_eq!(is_hidden, expected == "done");
    }
}

#[test]
fn a_hiding_on_a_schedule_is_skipped_and_holds_back_no_other_proposal() {
    let desk = Desk::with_defaults("hide-comment: {}", json!({"schedule": "0 0 * * *"}));
    let results = desk.propose("hide_comment", json!({"comment_id": "IC_acme/app_1"})).apply();
    assert!(results[0].contains("for no item"), "{results:?}");
}
