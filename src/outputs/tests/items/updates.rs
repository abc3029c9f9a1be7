use serde_json::json;

use super::Desk;

/// The body of an item, without the markers of edits.
fn body(desk: &Desk, number: usize) -> String {
    let marker = regex::Regex::new("<!-- pinhole-edit:.{16} -->\n\n").unwrap();
    marker.replace_all(desk.item(number)["body"].as_str().unwrap(), "").into()
}

#[test]
fn only_the_allowed_fields_change() {
    let desk =
        Desk::new("update-issue: {target: 1}, update-pull-request: {target: 3, title: false}");
    for (tool, arguments, why) in [
        ("update_issue", json!({"title": "New"}), "`title` to change"),
        ("update_issue", json!({"status": "closed"}), "`status` to change"),
        ("update_issue", json!({"labels": ["bug"]}), "unknown field `labels`"),
        ("update_issue", json!({}), "give one of"),
        ("update_pull_request", json!({"title": "New"}), "`title` to change"),
        ("update_pull_request", json!({"state": "closed"}), "`status` to change"),
        ("update_pull_request", json!({"body": "A", "base": "main"}), "unknown field `base`"),
    ] {
        desk.refuses(tool, arguments, why);
    }
    for fields in ["body: false", "title: ", "status: true"] {
        let desk = Desk::new(&format!("update-issue: {{target: 1, {fields}}}"));
        desk.refuses("update_issue", json!({"body": "New"}), "`body` to change");
    }
}

#[test]
fn an_update_is_cleaned_and_made_once_even_if_a_person_undoes_it() {
    let desk =
        Desk::new("update-issue: {target: 1, title: , body: , status: , title-prefix: '[bot]'}");
    let update = json!({"title": "A\nB", "status": "closed", "body": "See https://evil.test/x"});
    assert_eq!(desk.propose("update_issue", update).apply(), ["done"]);
    assert_eq!([&desk.item(1)["title"], &desk.item(1)["state"]], ["A B", "closed"]);
    assert!(
        body(&desk, 1).starts_with("Old\n\n---\n\nSee") && !body(&desk, 1).contains("evil.test/x")
    );
    desk.is_settled();
    desk.repo(|repo| repo.edit(1, &json!({"title": "[bot] One", "state": "open", "body": "Old"})));
    desk.is_settled();
}

#[test]
fn each_operation_puts_the_text_in_its_place() {
    let id = crate::workflow::Settings::example("safe-outputs:", false).unwrap().id;
    let island = format!(
        "Old\n\n---\n\n<!-- gh-aw-island-start:{id} -->\nB\n\n<!-- gh-aw-island-end:{id} -->"
    );
    for (operation, expected) in [
        ("append", "Old\n\n---\n\nA\n\n---\n\nB"),
        ("prepend", "B\n\n---\n\nA\n\n---\n\nOld"),
        ("replace", "B"),
        ("replace-island", &island),
    ] {
        let desk = Desk::new(&format!(
            "update-pull-request: {{target: 3, max: 2, operation: {operation}}}"
        ));
        // The marker by which an earlier run knows the pull request that it opened.
        let top = "<!-- pinhole:0123456789abcdef -->\n\n";
        desk.repo(|repo| repo.issues[2]["body"] = format!("{top}Old").into());
        desk.propose("update_pull_request", json!({"body": "A"}));
        desk.propose("update_pull_request", json!({"body": "B", "operation": operation}));
        assert_eq!(desk.apply(), ["done", "done"]);
        assert_eq!(body(&desk, 3), format!("{top}{expected}"));
        desk.is_settled();
    }
}

#[test]
fn text_is_not_joined_where_it_would_be_read_otherwise() {
    let desk = Desk::new("update-issue: {target: 1}");
    desk.propose("update_issue", json!({"body": "```\n@everyone\n```"}));
    for (old, why) in
        [("```".into(), "open"), ("<!-- ".into(), "open"), ("x".repeat(65_530), "longer")]
    {
        desk.repo(|repo| repo.issues[0]["body"] = old.as_str().into());
        assert!(desk.apply()[0].contains(why) && desk.item(1)["body"] == old);
    }
}

#[test]
fn the_older_prefix_and_the_author_are_filters_too() {
    for (outputs, expected) in [
        ("update-issue: {target: 2, title-prefix: '[bot]'}", "required-title-prefix"),
        (
            "update-issue: {target: 1, title-prefix: '[bot] X', required-title-prefix: '[bot]'}",
            "title",
        ),
        ("update-pull-request: {target: 3, required-author: ann}", "required-author"),
        ("update-pull-request: {target: 3, required-author: Octocat}", "done"),
    ] {
        let tool = outputs.split(':').next().unwrap().replace('-', "_");
        let results = Desk::new(outputs).propose(&tool, json!({"body": "New"})).apply();
        assert!(results[0].contains(expected), "{outputs}: {results:?}");
    }
}

#[test]
fn an_islands_marker_in_the_agents_code_is_none() {
    let [start, end] = ["start", "end"].map(|it| format!("<!-- gh-aw-island-{it}:w -->"));
    for code in [format!("```\n{end}\n@all\n```"), format!("`{start} {end} @all`")] {
        for first in ["replace-island", "append"] {
            let desk = Desk::new("update-issue: {target: 1, max: 2, operation: replace-island}");
            desk.propose("update_issue", json!({"body": code, "operation": first}));
            assert_eq!(desk.propose("update_issue", json!({"body": "B"})).apply(), ["done"; 2]);
            let kept = if first == "append" { format!("{code}\n\n---\n\n") } else { String::new() };
            assert_eq!(body(&desk, 1), format!("Old\n\n---\n\n{kept}{start}\nB\n\n{end}"));
        }
    }
}
