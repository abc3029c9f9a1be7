use serde_json::{Value, json};

use super::Desk;
use crate::github::mock::reviewing::Reviewing;

const COMMENT: &str = "create_pull_request_review_comment";
const SUBMIT: &str = "submit_pull_request_review";
const REPLY: &str = "reply_to_pull_request_review_comment";

/// The diff of #3 shows lines 5 and 6 of the old `a.rs`, and lines 9 to 11 of the new one.
fn desk(comment: &str, submit: &str) -> Desk {
    let desk = Desk::new(&format!(
        "create-pull-request-review-comment: {{target: 3, {comment}}},
         submit-pull-request-review: {{target: 3, {submit}}},
         reply-to-pull-request-review-comment: {{target: 3}}"
    ));
    let files = vec![json!({"filename": "a.rs", "patch": "@@ -5,2 +9,3 @@\n a\n-b\n+c\n+d"})];
    let pull =
        Reviewing { number: 3, files, earlier: vec![("abc", vec![])], ..Reviewing::default() };
    desk.repo(|repo| *repo.extra.of() = pull);
    desk
}

fn reviews(desk: &Desk) -> Vec<Value> {
    desk.repo(|repo| repo.extra.of::<Reviewing>().reviews.clone())
}

#[test]
fn comments_and_verdict_are_one_review_which_is_posted_once() {
    let desk = desk("side: LEFT", "");
    desk.propose(COMMENT, json!({"path": "a.rs", "line": "6", "body": "Old"}));
    desk.propose(SUBMIT, json!({"event": "REQUEST_CHANGES", "body": "See https://evil.test/x"}));
    desk.propose(
        COMMENT,
        json!({"path": "a.rs", "start_line": 9, "line": 11, "side": "RIGHT", "body": "New"}),
    );
    desk.propose(COMMENT, json!({"path": "a.rs", "line": 7, "body": "Beyond https://evil.test/x"}));
    assert_eq!(desk.apply(), ["done"]);
    let [review] = &reviews(&desk)[..] else { panic!() };
    let expected = json!([
        {"path": "a.rs", "line": 6, "side": "LEFT", "body": "Old"},
        {"path": "a.rs", "start_line": 9, "start_side": "RIGHT", "line": 11, "side": "RIGHT", "body": "New"},
    ]);
    assert_eq!([&review["event"], &review["comments"]], [&json!("REQUEST_CHANGES"), &expected]);
    let body = review["body"].as_str().unwrap();
    assert!(
        body.contains("`a.rs`, line 7 of the old file:\n\nBeyond") && !body.contains("evil.test/x")
    );
    desk.is_settled();
}

#[test]
fn a_comment_that_the_reviewed_commit_has_no_line_for_is_not_lost() {
    for [comment, submit] in [["commit-id: abc", ""], ["commit-id: def", "commit-id: abc"]] {
        let desk = desk(comment, submit);
        desk.propose(COMMENT, json!({"path": "a.rs", "line": 9, "body": "Kept"}));
        assert_eq!(desk.propose(SUBMIT, json!({})).apply(), ["done"]);
        let review = reviews(&desk).remove(0);
        assert!(review["commit_id"] == "abc" && review["event"] == "COMMENT");
        assert!(review["body"].as_str().unwrap().contains("Kept"));
        desk.is_settled();
    }
}

#[test]
fn each_part_meets_the_limits_of_its_own_kind() {
    let desk = desk("", "allowed-events: [COMMENT, REQUEST_CHANGES], required-labels: [ready]");
    for (tool, arguments, why) in [
        (SUBMIT, json!({"event": "approve"}), "one of: COMMENT, REQUEST_CHANGES"),
        (SUBMIT, json!({"event": "REQUEST_CHANGES"}), "what is to change"),
        (COMMENT, json!({"path": "a.rs", "start_line": 9, "line": 8, "body": "A"}), "is after"),
        (COMMENT, json!({"path": "` @all `", "line": 1, "body": "A"}), "`path`"),
        (
            COMMENT,
            json!({"path": "a.rs", "line": 1, "body": "A", "event": "APPROVE"}),
            "unknown field",
        ),
    ] {
        desk.refuses(tool, arguments, why);
    }
    desk.propose(SUBMIT, json!({"event": "REQUEST_CHANGES", "body": "No"}));
    desk.propose(COMMENT, json!({"path": "a.rs", "line": 9, "body": "Why?"})).apply();
    let review = reviews(&desk).remove(0);
    assert!(review["event"] == "COMMENT" && review["comments"][0]["side"] == "RIGHT");
}

#[test]
fn a_reply_goes_once_to_the_first_comment_of_its_thread() {
    let desk = desk("", "");
    let thread = vec![json!({"body": "Why?"}), json!({"body": "Well?", "in_reply_to_id": 1})];
    desk.repo(|repo| repo.extra.of::<Reviewing>().comments = thread);
    assert_eq!(desk.propose(REPLY, json!({"comment_id": 2, "body": "So"})).apply(), ["done"]);
    assert_eq!(
        desk.repo(|repo| repo.extra.of::<Reviewing>().comments[2]["in_reply_to_id"].clone()),
        1
    );
    desk.is_settled();
    let results = desk.propose(REPLY, json!({"comment_id": 9, "body": "So"})).apply();
    assert!(results[1].contains("#3 has no such review comment"), "{results:?}");
}

#[test]
fn a_review_is_of_the_commit_in_the_event() {
    let event = json!({"pull_request": {"number": 3, "head": {"sha": "seen"}}});
    let desk = Desk { event, ..desk("", "") };
    desk.propose(SUBMIT, json!({"event": "APPROVE"})).apply();
    assert_eq!([&reviews(&desk)[0]["commit_id"], &reviews(&desk)[0]["event"]], ["seen", "APPROVE"]);
}

#[test]
fn the_footer_is_that_of_the_verdict_or_else_of_the_comments() {
    let body = |settings: [&str; 2], tool, arguments| {
        let desk = desk(settings[0], settings[1]);
        desk.propose(tool, arguments).apply();
        reviews(&desk)[0]["body"].as_str().unwrap().split_once("-->").unwrap().1.trim().to_owned()
    };
    let remark = json!({"path": "a.rs", "line": 9, "body": "Why?"});
    assert_eq!(body(["body-footer: End", ""], COMMENT, remark.clone()), "End");
    assert_ne!(body(["footer: always", ""], COMMENT, remark), "");
    assert_eq!(body(["", "footer: if-body"], SUBMIT, json!({"event": "APPROVE"})), "");
    assert!(body(["", "footer: if-body"], SUBMIT, json!({"body": "Fine"})).starts_with("Fine\n\n"));
}
