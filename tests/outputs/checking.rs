use super::*;

#[test]
fn the_text_is_cleaned_again_with_this_jobs_secrets() {
    let job = Job::new();
    let body =
        format!("@a {TOKEN} https://evil.test https://ok.test <!-- pinhole:0000000000000002 -->");
    job.export("{add-comment: {max: 2}}", [comment(&body), comment("Second")]);
    job.apply().succeeds();
    let posted = job.comments();
    let expected = "<!-- pinhole:0000000000000001 -->\n\n＠a *** (redacted) https://ok.test ";
    assert_eq!((&posted[0]["body"], posted.len()), (&json!(expected), 2));
}

#[test]
fn one_proposal_outside_the_workflow_stops_them_all() {
    let elsewhere = json!({"kind": "add_comment", "body": "a", "itemNumber": 2});
    for (outputs, second, why) in [
        ("{add-comment: {}}", comment("a"), "`max` for add_comment is 1"),
        ("{add-comment: {}}", issue("a"), "does not allow create_issue"),
        ("{add-comment: {max: 2}}", elsewhere, "only on #1, not on #2"),
        ("{add-comment: {max: 2}}", comment(&"a".repeat(65_001)), "longer than"),
        ("{add-comment: {max: 2, invented: true}}", comment("a"), "does not allow"),
    ] {
        let job = Job::new();
        job.export(outputs, [comment("Fine"), second]);
        prints(job.apply(), 1, why);
        assert!(job.requests().is_empty());
    }
}

#[test]
fn a_comment_goes_where_the_workflow_says() {
    for (target, asked, event, expected) in [
        ("triggering", None, r#"{"pull_request": {"number": 2}}"#, Some(2)),
        ("triggering", Some(2), r#"{"schedule": "daily"}"#, None),
        ("2", None, r#"{"issue": {"number": 1}}"#, Some(2)),
        ("'*'", Some(2), r#"{"issue": {"number": 1}}"#, Some(2)),
        ("'*'", None, "{}", None),
    ] {
        let job = Job::new();
        job.world.write("event.json", event);
        let proposal = json!({"kind": "add_comment", "body": "a", "itemNumber": asked});
        job.export(&format!("{{add-comment: {{target: {target}}}}}"), [proposal]);
        assert_eq!(job.apply().code, i32::from(expected.is_none()));
        assert_eq!(job.comments().first().and_then(|comment| comment["issue"].as_u64()), expected);
    }
}

#[test]
fn a_dry_run_prints_and_needs_no_token() {
    let job = Job::new();
    let outputs = "{add-comment: {}, create-issue: {title-prefix: '[ai] ', labels: [bot]}}";
    job.export(outputs, [comment("One\n::error::\u{1b}[2Jtwo"), issue("A title")]);
    run(job.command().arg("--dry-run").env_remove("GITHUB_TOKEN").env_remove("GH_TOKEN")).is(
        0,
        "Would post comment on #1\n  │ One\n  │ ::error::[2Jtwo\n\
         Would post issue \"[ai] A title\"\n  │ Text\n  label bot",
    );
    assert!(job.requests().is_empty());
}

#[test]
fn what_is_missing_is_named() {
    let job = Job::new();
    job.export("{add-comment: {}}", [comment("a")]);
    run(job.command().env_remove("GITHUB_REPOSITORY")).is(2, "").says("set GITHUB_REPOSITORY");
    run(job.command().env_remove("GITHUB_TOKEN").env_remove("GH_TOKEN"))
        .is(2, "")
        .says("set GITHUB_TOKEN");
    job.world.run(&["apply"]).is(2, "").says("--run ID");
    job.world.run(&["apply", "--run", "none"]).is(2, "").says("no run none");
    for (text, why) in [(r#"{"version": 99}"#, "needs another pinhole"), ("[", "is not as")] {
        job.world.write("work/export.json", text);
        job.apply().is(2, "").says(why);
    }
    assert!(job.requests().is_empty());
}

#[test]
fn without_a_variable_the_token_is_the_one_that_git_keeps() {
    let job = Job::new();
    job.export("{add-comment: {}}", [comment("a")]);
    job.world.write("home/.gitconfig", "[credential]\nhelper = store\n");
    job.world.write("home/.git-credentials", job.github.url.replace("//", "//me:kept@") + "\n");
    run(job.command().env_remove("GITHUB_TOKEN").env_remove("GH_TOKEN")).succeeds();
    assert_eq!(job.requests()[1]["authorization"], "Bearer kept");
}
