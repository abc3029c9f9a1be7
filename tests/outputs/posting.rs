use std::fs::File;
use std::io::{BufRead, BufReader};

use super::*;

const BOTH: &str = "{add-comment: {}, create-issue: {title-prefix: '[ai] ', labels: [bot]}}";

#[test]
fn each_is_posted_once_however_much_was_posted_since() {
    let job = Job::new();
    let others = vec![json!({"issue": 1, "body": "Me too"}); 250];
    job.github.world().repos.get_mut(SITE).unwrap().comments = others.clone();
    job.export(BOTH, [comment("Hello"), issue("A title")]);
    let url = format!("{}/{SITE}/issues", job.github.url);
    let lines = |verb| {
        format!(
            "{verb} comment on #1: {url}/1#issuecomment-251\n{verb} issue \"[ai] A title\": {url}/3"
        )
    };
    job.apply().is(0, &lines("Posted"));
    let body = "<!-- pinhole:0000000000000002 -->\n\nText";
    assert_eq!(job.issues(), [json!({"title": "[ai] A title", "body": body, "labels": ["bot"]})]);

    let mut world = job.github.world();
    let issues = &mut world.repos.get_mut(SITE).unwrap().issues;
    issues[2]["state"] = "closed".into();
    issues.extend(others);
    drop(world);
    job.apply().is(0, &lines("Already posted"));
    assert_eq!((job.comments().len(), job.issues().len()), (251, 251));
    assert!(
        job.requests().iter().all(|request| request["authorization"] == format!("Bearer {TOKEN}"))
    );
}

#[test]
fn a_write_that_went_through_despite_an_error_is_not_repeated() {
    let job = Job::new();
    job.export("{add-comment: {}}", [comment("Hello")]);
    job.fail("POST issues/1/comments", Fault { carried_out: true, ..status(502) });
    prints(job.apply(), 0, "Posted comment");
    prints(job.apply(), 0, "Already posted");
    assert_eq!(job.comments().len(), 1);
}

#[test]
fn a_rerun_posts_only_what_is_missing() {
    let job = Job::new();
    job.export(BOTH, [comment("Hello"), issue("A title")]);
    job.fail("GET issues/1/comments", status(503));
    job.fail("POST issues/1/comments", status(500));
    prints(job.apply(), 1, "Failed to post comment on #1: GitHub answered 500");
    assert_eq!((job.comments().len(), job.issues().len()), (0, 1));
    job.apply().succeeds();
    assert_eq!((job.comments().len(), job.issues().len()), (1, 1));
}

#[test]
fn a_rerun_after_a_crash_posts_nothing_twice() {
    let job = Job::new();
    job.export(BOTH, [comment("Hello"), issue("A title")]);
    // It waits here, between the two writes, until it is killed.
    let headers = vec![("retry-after", "3000".into())];
    job.fail("GET issues?", Fault { headers, ..status(429) });
    let mut first = start(&mut job.command(), "");
    support::eventually("the wait", || job.github.world().faults.is_empty().then_some(()));
    first.kill().unwrap();
    first.wait().unwrap();
    prints(job.apply(), 0, "Already posted comment");
    assert_eq!((job.comments().len(), job.issues().len()), (1, 1));
}

#[test]
fn nothing_is_posted_unless_the_earlier_posts_were_seen() {
    for code in [301, 401, 403] {
        let job = Job::new();
        job.export("{add-comment: {}}", [comment("Hello")]);
        job.fail("GET issues/1/comments", status(code));
        prints(job.apply(), 1, "Failed to post");
        assert_eq!(job.requests().len(), 1);
    }
}

#[test]
fn no_request_comes_sooner_than_the_rate_limit_allows() {
    let job = Job::new();
    job.export("{add-comment: {}}", [comment("Hello")]);
    let reset = jiff::Timestamp::now().as_second() + 2;
    let headers =
        vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset.to_string())];
    job.fail("GET issues/1/comments", Fault { headers, ..Fault::default() });
    let headers = vec![("retry-after", "2".into())];
    job.fail("POST issues/1/comments", Fault { headers, ..status(403) });
    job.apply().succeeds();
    let times: Vec<i64> =
        job.requests().iter().map(|request| request["at"].as_i64().unwrap()).collect();
    assert!(times[1] >= reset * 1000 && times[2] >= times[1] + 2000, "{times:?}");
    assert_eq!((times.len(), job.comments().len()), (3, 1));
}

#[test]
fn a_limit_that_outlasts_the_hour_ends_all_requests() {
    let job = Job::new();
    job.export(BOTH, [comment("Hello"), issue("A title")]);
    let headers = vec![("retry-after", u64::MAX.to_string())];
    job.fail("GET issues/1/comments", Fault { headers, ..status(429) });
    prints(job.apply(), 1, "try again then");
    assert_eq!(job.requests().len(), 1);
}

#[test]
fn outside_the_repository_a_marker_counts_only_from_the_tokens_own_account() {
    for (login, said) in [("stranger", "Posted comment"), ("octocat", "Already posted comment")] {
        let job = Job::new();
        let body = "<!-- pinhole:0000000000000001 -->\n\nOther words";
        let earlier = json!({"issue": 1, "body": body, "user": {"login": login}, "author_association": "NONE"});
        job.github.world().repos.get_mut(SITE).unwrap().comments = vec![earlier];
        job.export("{add-comment: {}}", [comment("Hello")]);
        prints(job.apply(), 0, said);
    }
}

#[test]
fn a_missing_permission_is_named() {
    let job = Job::new();
    job.export("{add-comment: {}}", [comment("Hello")]);
    let headers = vec![("x-accepted-github-permissions", "issues=write".into())];
    job.fail("POST issues/1/comments", Fault { headers, ..status(403) });
    prints(job.apply(), 1, "the token needs issues=write");
}

#[test]
fn an_export_is_not_written_through_a_link() {
    let job = Job::new();
    job.world.workflow("safe-outputs: {add-comment: {}}");
    let outside = job.world.write("outside", "kept");
    job.world.run(&["run", "--run", "r", "--", "ln", "-s", "../outside", "out.json"]).succeeds();
    job.world.run(&["apply", "--run", "r", "--export", "out.json"]).is(2, "").says("symbolic link");
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "kept");
}

#[test]
fn a_second_apply_waits_for_the_first_and_posts_nothing() {
    let job = Job::new();
    job.export("{add-comment: {}}", [comment("Hello")]);
    job.world.workflow("safe-outputs: {add-comment: {}}");
    let propose = r#"import json, os, urllib.request as web
call = {"name": "add_comment", "arguments": {"body": "Hello"}}
body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
headers = {"Authorization": "Bearer " + os.environ["PINHOLE_TOKEN"],
           "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
web.urlopen(web.Request(os.environ["PINHOLE_MCP_URL"], body.encode(), headers)).read()"#;
    job.world.run(&["run", "--run", "r", "--", "python3", "-c", propose]).succeeds();

    for (source, locked) in
        [(["--from", "export.json"], "work/export.json"), (["--run", "r"], "state/apply.lock")]
    {
        let (requests, comments) = (job.requests().len(), job.comments().len());
        let lock = File::options().create(true).append(true).open(job.world.path(locked)).unwrap();
        lock.lock().unwrap();
        let both = [(); 2].map(|()| {
            let mut command = job.command_with(&source);
            let mut child = start(command.env("PINHOLE_STATE", job.world.path("state")), "");
            let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
            assert!(lines.any(|line| line.unwrap().contains("waiting for another")));
            child
        });
        assert_eq!(job.requests().len(), requests);
        lock.unlock().unwrap();
        let mut verbs =
            both.map(|child| finish(child).succeeds().stdout.split(' ').next().unwrap().to_owned());
        verbs.sort();
        assert_eq!(
            (verbs, job.comments().len()),
            (["Already", "Posted"].map(String::from), comments + 1)
        );
    }
}
