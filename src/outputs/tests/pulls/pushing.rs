use mock::pushing::Pushing;

use super::*;

impl Site {
    /// Begins a run with these settings, in which the agent checks out `topic`.
    fn on_topic(&self, settings: &str) -> Run<'_> {
        self.reset();
        self.scene.git("checkout main");
        let run = self.run(&format!("push-to-pull-request-branch: {{target: '*', {settings}}}"));
        self.scene.git("checkout -B topic origin/topic");
        run
    }

    /// Somebody else adds a commit to `topic` on the mock.
    fn interfere(&self, content: &str) {
        self.scene.git("clone -b topic ../app.git ../theirs");
        self.scene.write("../theirs/of-topic", content);
        self.scene.git("-C ../theirs commit -am Theirs");
        self.scene.git("-C ../theirs push");
    }

    fn subjects(&self) -> String {
        self.remote("log --reverse --format=%s main..topic").replace('\n', ", ")
    }
}

impl Run<'_> {
    /// Changes a line of the file that only `topic` has, and proposes that for #1.
    fn edit(&self, line: &str, message: &str) -> &Self {
        let old = std::fs::read_to_string(self.site.scene.work.join("of-topic")).unwrap();
        self.site.scene.write("of-topic", old.replace(line, "mine"));
        self.propose(PUSH, json!({"pull_request_number": 1, "message": message})).unwrap();
        self
    }
}

#[test]
fn one_commit_is_added_to_a_fetched_branch_even_if_the_answer_is_lost() {
    let site = Site::new();
    let run = site.on_topic("commit-title-suffix: ' [skip ci]', required-labels: [bot]");
    site.scene.write("committed", "by the agent");
    site.scene.commit();
    run.refuses(PUSH, json!({}), "give the pull request's number");
    run.edit("1", "Fix #2 for @ann\n\n```\nCloses #2\n```");
    site.fail("POST /acme/app.git/git-receive-pack", 502, true);
    assert!(run.apply().starts_with("failed"));
    assert_eq!(run.apply(), "already");

    assert_eq!(site.subjects(), "More, Fix issue #2 for ＠ann [skip ci]");
    assert!(site.remote("log -1 --format=%b topic").starts_with("Pinhole-Proposal: "));
    assert_eq!(site.remote("diff --name-only topic~ topic"), "committed\nof-topic");
    // A person's revert is not undone.
    site.interfere(LINES);
    run.is_settled();
}

#[test]
fn a_commit_that_a_person_has_removed_is_not_pushed_again() {
    let site = Site::new();
    let run = site.on_topic("");
    assert_eq!(run.edit("1", "Mine").apply(), "done");
    site.remote("update-ref refs/heads/topic topic~");
    site.repo(|repo| repo.happen(1, "head_ref_force_pushed", json!({})));
    assert!(run.apply().contains("skipped: branch topic has been force-pushed"));
    assert_eq!(site.subjects(), "More");
}

#[test]
fn proposals_for_one_branch_become_one_commit() {
    let site = Site::new();
    let run = site.on_topic("max: 2");
    run.edit("1", "First");
    site.scene.commit();
    assert_eq!(run.edit("mine\n2", "Second").apply(), "done");
    assert!(site.remote("log -1 --format=%B topic").starts_with("First\n\n- Second\n\n"));
    assert!(site.remote("show topic:of-topic").starts_with("mine\n3"));
    run.is_settled();
}

#[test]
fn the_work_of_others_on_the_branch_is_kept() {
    let site = Site::new();
    let run = site.on_topic("");
    site.interfere(&LINES.replace('9', "theirs"));
    assert_eq!(run.edit("1", "Mine").apply(), "done");
    assert_eq!(site.subjects(), "More, Theirs, Mine");
    assert_eq!(
        site.remote("show topic:of-topic"),
        LINES.replace('1', "mine").replace("9\n", "theirs")
    );
}

#[test]
fn a_conflict_fails_or_becomes_a_pull_request() {
    let site = Site::new();
    site.interfere(&LINES.replace('1', "theirs"));
    assert!(site.on_topic("").edit("1", "Mine").apply().contains("failed: the changes conflict"));
    let run = site.on_topic("fallback-as-pull-request: true");
    assert_eq!(run.edit("1", "Mine").apply(), "done");
    assert_eq!(
        (site.subjects(), &site.opened()[0]["base"]),
        ("More, Theirs".into(), &json!("topic"))
    );
    run.is_settled();
}

#[test]
fn nothing_is_pushed_to_a_pull_request_that_may_not_have_it() {
    type Change<'a> = &'a dyn Fn(&mut Repo);
    let fork = |repo: &mut Repo, name| repo.extra.of::<Pushing>().forks.push((1, name));
    let cases: [(&str, Change, &str); 14] = [
        ("required-labels: [bot, urgent]", &|_| (), "skipped: #1 lacks"),
        ("labels: [urgent]", &|_| (), "skipped: #1 lacks"),
        ("required-labels: [bot], labels: [urgent]", &|_| (), "skipped: #1 lacks"),
        ("required-title-prefix: '[', title-prefix: '[ai]'", &|_| (), "skipped: the title"),
        ("required-title-prefix: '[ai]'", &|_| (), "skipped: the title"),
        ("title-prefix: '[ai]'", &|_| (), "skipped: the title"),
        ("", &|repo| repo.issues[0] = json!({}), "skipped: #1 is no pull request"),
        ("", &|repo| repo.issues[0]["state"] = "closed".into(), "failed: #1 is closed"),
        ("", &|repo| fork(repo, Some("eve/app")), "in a fork"),
        ("", &|repo| fork(repo, None), "in a fork"),
        ("", &|repo| repo.issues[0]["head"] = "main".into(), "is the default one"),
        (
            "check-branch-protection: false",
            &|it| it.extra.of::<Pushing>().protected.push("topic"),
            "is protected",
        ),
        ("", &|repo| repo.issues[0]["head"] = "gone".into(), "failed: the branch of #1 is gone"),
        (
            "ignore-missing-branch-failure: true",
            &|it| it.issues[0]["head"] = "gone".into(),
            "skipped",
        ),
    ];
    let site = Site::new();
    let (pull, refs) = (site.repo(|repo| repo.issues[0].clone()), site.remote("show-ref"));
    for (settings, change, expected) in cases {
        site.repo(|repo| {
            (repo.issues[0], *repo.extra.of()) = (pull.clone(), Pushing::default());
            change(repo);
        });
        let result = site.on_topic(settings).edit("1", "Mine").apply();
        assert!(result.contains(expected), "{result}");
    }
    assert_eq!(site.remote("show-ref"), refs);
}

#[test]
fn the_changes_must_start_at_a_commit_of_that_branch() {
    let site = Site::new();
    site.scene.write("unpublished", "");
    site.scene.commit();
    let run = site.run("push-to-pull-request-branch: {target: 1}");
    site.scene.write("new", "");
    run.refuses(PUSH, json!({"pull_request_number": 2}), "only on #1");
    run.propose(PUSH, json!({})).unwrap();
    assert!(run.apply().contains("which branch topic does not hold"));

    let run = site.on_topic("");
    site.scene.git("merge --no-edit main");
    run.refuses(PUSH, json!({"pull_request_number": 1}), "HEAD merges two branches");
    site.interfere("later");
    site.scene.git("fetch origin");
    site.scene.git("reset --hard origin/topic");
    run.refuses(PUSH, json!({"pull_request_number": 1}), "to a branch as it was then");
}

#[test]
fn a_protected_file_is_shown_in_an_issue_and_not_pushed() {
    let site = Site::new();
    let (run, refs) =
        (site.on_topic("protected-files: fallback-to-issue"), site.remote("show-ref"));
    site.scene.write("go.mod", "````\n@ann\n");
    assert_eq!(run.edit("1", "Mine").apply(), "done");
    let body = site.opened()[0]["body"].as_str().unwrap().to_owned();
    for part in ["review: `go.mod`", "for #1", "\n`````diff\n", "\n+````\n+@ann\n"] {
        assert!(body.contains(part), "{body}");
    }
    assert_eq!(site.remote("show-ref"), refs);
    run.is_settled();
}
