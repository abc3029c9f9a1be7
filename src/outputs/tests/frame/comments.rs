use super::*;

fn hidden(site: &Site) -> Vec<String> {
    let id = |(id, reason): &(String, Value)| {
        assert_eq!(reason, "OUTDATED");
        id.rsplit('_').next().unwrap().to_owned()
    };
    site.edit(|repo| repo.changes().hidden.iter().map(id).collect())
}

#[test]
fn an_item_that_fails_a_filter_is_skipped() {
    for (settings, is_posted) in [
        ("required-labels: [Bug]", true),
        ("required-labels: [bug, bot]", false),
        ("required-labels: 'bug, Bug'", true),
        ("required-title-prefix: Unt", true),
        ("required-title-prefix: '[bot]'", false),
        ("target: 1, issues: false", false),
        ("target: 2, issues: false", true),
        ("target: 2, pull-requests: false", false),
    ] {
        let site = Site::new();
        let applied = site.run(&format!("{{add-comment: {{{settings}}}}}")).comment("A").apply();
        assert_eq!(
            (is_skipped(&applied), site.writes()),
            (!is_posted, is_posted.into()),
            "{settings}"
        );
    }
}

#[test]
fn the_engines_comment_is_skipped_on_a_schedule() {
    let site = Site::new();
    let run = Run { event: json!({"schedule": "daily"}), ..site.engine("add-comment: {}") };
    assert!(is_skipped(&run.comment("A").apply()));
}

#[test]
fn a_comment_has_no_more_links_than_allowed() {
    let (site, links) =
        (Site::new(), |count| json!({"body": "https://github.com/a ".repeat(count)}));
    site.engine("add-comment: {}").refuses("add_comment", links(51), "allows 50");
    site.engine("add-comment: {max-links: 1}").refuses("add_comment", links(2), "has 2 URLs");
    site.engine("add-comment: {max-links: 1}").with("add_comment", links(1));
}

#[test]
fn a_comment_hides_only_those_of_the_workflows_earlier_runs() {
    let (site, hiding) = (Site::new(), "{add-comment: {max: 2, hide-older-comments: true}}");
    let first = site.run(hiding).comment("1");
    first.apply();
    // A stranger copies the marks, another account has them, and the agent writes them.
    let copy = site.edit(|repo| repo.comments[0].clone());
    for login in ["stranger", "other[bot]"] {
        let comment = json!({"issue": 1, "body": copy["body"], "user": {"login": login}});
        site.edit(|repo| repo.comments.push(comment));
    }
    let marks = copy["body"].as_str().unwrap();
    site.run("{add-comment: {}}").comment(&format!("{marks}\n\n```\n{marks}\n```")).apply();
    site.start("other.md", &format!("safe-outputs: {hiding}"), false).comment("5").apply();
    assert!(hidden(&site).is_empty());

    site.run(hiding).comment("6").comment("7").apply();
    first.apply();
    assert_eq!(hidden(&site), ["1"]);
    site.run("{add-comment: {hide-older-comments: true, allowed-reasons: [spam]}}")
        .comment("8")
        .apply();
    site.run("{add-comment: {hide-older-comments: {enabled: false}}}").comment("9").apply();
    assert_eq!(hidden(&site), ["1"]);
    site.run("{add-comment: {hide-older-comments: {match: [other]}}}").comment("10").apply();
    assert_eq!(hidden(&site), ["1", "5", "6", "7"]);
    site.start("third.md", &format!("safe-outputs: {hiding}"), false).comment("11").apply();
    let beside = "{add-comment: {hide-older-comments: true, hide-older-comments-match: [third]}}";
    site.run(beside).comment("12").apply();
    assert_eq!(hidden(&site)[4..], ["10", "11"]);
}

#[test]
fn a_cmd_is_offered_a_plain_number() {
    let site = Site::new();
    let tool = site.run("{add-comment: {target: '*'}}").tools.unwrap().tools().remove(0);
    assert_eq!(tool.input_schema["properties"]["item_number"]["type"], "integer");
}
