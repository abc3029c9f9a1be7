use mock::reviewing::Reviewing;

use super::*;

impl Site {
    /// Begins a run with these settings, and changes `path` in it.
    fn changing(&self, settings: &str, path: &str) -> Run<'_> {
        self.reset();
        let run = self.run(&format!("create-pull-request: {{{settings}}}"));
        self.scene.write(path, "changed\n");
        run
    }

    /// As [`Self::changing`], and proposes that.
    fn proposing(&self, settings: &str, path: &str) -> Run<'_> {
        let run = self.changing(settings, path);
        run.propose(CREATE, json!({})).unwrap();
        run
    }

    /// The names of the events, in order.
    fn events(&self) -> Vec<String> {
        let events = self.repo(|repo| repo.changes().events.clone());
        events.iter().map(|(_, event)| event["event"].as_str().unwrap().into()).collect()
    }
}

fn text(item: &Value, member: &str) -> String {
    item[member].as_str().unwrap().into()
}

#[test]
fn a_pull_request_gets_its_labels_people_and_auto_merge_once() {
    let site = Site::new();
    site.repo(|it| it.changes().collaborators.push("copilot-pull-request-reviewer[bot]".into()));
    let run = site.changing(
        "draft: false, labels: [bot], allowed-labels: [docs], reviewers: 'ann, copilot',
         team-reviewers: [core], assignees: bob, auto-merge: true, signed-commits: false",
        "a",
    );
    run.refuses(CREATE, json!({"labels": ["urgent"]}), "does not allow the label");
    run.propose(CREATE, json!({"labels": ["docs"], "draft": true})).unwrap();
    site.fail("POST /repos/acme/app/issues/3/labels", 422, false);
    assert!(run.apply().contains("has no labels"));
    assert_eq!(run.apply(), "already");

    let pull = &site.opened()[0];
    assert_eq!((&pull["draft"], &pull["labels"]), (&json!(false), &json!(["bot", "docs"])));
    assert_eq!(pull["assignees"], json!([{"login": "bob"}]));
    let expected = "labeled labeled review_requested review_requested review_requested assigned \
                    auto_squash_enabled";
    assert_eq!(site.events().join(" "), expected);
    // What a person takes away stays away.
    site.repo(|repo| (repo.set_label(3, "docs", false), repo.set_assignee(3, "bob", false)));
    run.is_settled();
    assert!(site.changing("", "a").refusal_of(&run).contains("does not allow the label"));
}

#[test]
fn a_reviewer_or_a_merge_that_github_turns_down_is_no_failure() {
    let site = Site::new();
    let run = site.proposing("reviewers: [stranger], auto-merge: rebase", "a");
    assert_eq!((run.apply(), site.events().len()), ("done".into(), 0));
}

#[test]
fn each_of_several_pull_requests_has_its_own_changes() {
    let site = Site::new();
    let run = site.run("create-pull-request: {max: 2}");
    for name in ["one", "two"] {
        site.scene.git(&format!("checkout -b {name} main"));
        site.scene.write(name, name);
        site.scene.commit();
        run.propose(CREATE, json!({"title": name, "branch": name})).unwrap();
    }
    assert_eq!(run.apply(), "done, done");
    for pull in site.opened() {
        assert!(text(&pull, "head").starts_with("pinhole/"));
        let changed = site.remote(&format!("diff --name-only main {}", text(&pull, "head")));
        assert_eq!(changed, text(&pull, "title"));
    }
}

#[test]
fn a_patch_that_changes_nothing_is_treated_as_the_workflow_says() {
    let site = Site::new();
    site.run("create-pull-request: ").refuses(CREATE, json!({}), "no changes");
    for (setting, expected) in [
        ("if-no-changes: warn", "skipped"),
        ("if-no-changes: ignore", "skipped"),
        ("if-no-changes: error", "failed"),
        ("if-no-changes: error, allow-empty: true", "done"),
    ] {
        let run = site.run(&format!("create-pull-request: {{{setting}}}"));
        run.propose(CREATE, json!({})).unwrap();
        assert!(site.opened().is_empty() && run.apply().starts_with(expected), "{setting}");
    }
    let branch = text(&site.opened()[0], "head");
    assert_eq!(site.remote(&format!("log --format=%s --name-only main..{branch}")), "A change");
}

#[test]
fn the_agent_names_the_branch_only_as_the_workflow_allows() {
    let site = Site::new();
    let run = site.changing("allowed-branches: ['fix/*'], branch-prefix: ai/", "a");
    for branch in [json!(null), json!("release/1"), json!("fix/a/b")] {
        run.refuses(CREATE, json!({"branch": branch}), "`allowed-branches`: fix/*");
    }
    run.propose(CREATE, json!({"branch": "fix/a"})).unwrap();
    assert_eq!(run.apply(), "done");
    assert_eq!(text(&site.opened()[0], "head").rsplit_once('-').unwrap().0, "ai/fix/a");

    let exact = site.changing("preserve-branch-name: true, max: 3", "a");
    for branch in ["-a", "a b", "a..b", "a.lock", "refs/tags/a", "HEAD", SECRET] {
        exact.refuses(CREATE, json!({"branch": branch}), "`branch` must be a name");
    }
    let before = site.remote("rev-parse main topic");
    for branch in ["main", "topic", "BR-1"] {
        exact.propose(CREATE, json!({"branch": branch})).unwrap();
    }
    let result = exact.apply();
    assert!(result.matches("failed: git").count() == 2 && result.ends_with("done"), "{result}");
    assert_eq!(
        (site.remote("rev-parse main topic"), text(&site.opened()[1], "head")),
        (before, "BR-1".into())
    );
    assert!(run.refusal_of(&exact).contains("`allowed-branches`"));
}

#[test]
fn work_on_another_base_needs_the_workflows_leave() {
    let site = Site::new();
    let [plain, other, unstacked, chosen, fixed] = [
        "",
        "allowed-base-branches: [next]",
        "allowed-base-branches: ['*'], stacked: false",
        "allowed-base-branches: ['to*']",
        "base-branch: topic",
    ]
    .map(|settings| site.run(&format!("create-pull-request: {{{settings}}}")));
    let engine = site.run_with("create-pull-request: ", true);
    site.scene.write("new", "");
    other.refuses(CREATE, json!({"base": "topic"}), "`allowed-base-branches`: next");
    engine.refuses(CREATE, json!({"base": "topic"}), "leave out `base`");
    engine.propose(CREATE, json!({"base": "main"})).unwrap();

    site.scene.git("checkout topic");
    for run in [plain, other, unstacked] {
        run.refuses(CREATE, json!({"base": "topic"}), "commits that are not yours");
    }
    for (run, index) in [(chosen, 0), (fixed, 1)] {
        run.propose(CREATE, json!({"base": "topic"})).unwrap();
        assert_eq!(run.apply(), "done");
        let pull = &site.opened()[index];
        assert_eq!(pull["base"], "topic");
        assert_eq!(site.remote(&format!("diff --name-only topic {}", text(pull, "head"))), "new");
    }
}

#[test]
fn a_base_that_is_no_branch_brings_in_no_commit() {
    let site = Site::new();
    // This is all that a repository has of a pull request from a fork.
    site.remote("update-ref refs/pull/1/head topic");
    site.remote("branch -D topic");
    let refs = site.remote("show-ref");
    let run = site.run("create-pull-request: {allowed-base-branches: ['*'], max: 2}");
    site.scene.git("checkout topic");
    site.scene.write("new", "");
    for base in ["pull/1/head", &site.remote("rev-parse pull/1/head")] {
        run.propose(CREATE, json!({"base": base})).unwrap();
    }
    assert_eq!((run.apply().matches("does not hold").count(), site.remote("show-ref")), (2, refs));
}

#[test]
fn its_body_has_the_workflows_footers() {
    let site = Site::new();
    for (settings, shown) in [("footer: true", true), ("footer: false", false)] {
        assert_eq!(site.proposing(&format!("{settings}, body-footer: Ours"), "a").apply(), "done");
        let body = text(site.opened().last().unwrap(), "body");
        assert!(body.contains("Why\n\nOurs"), "{body}");
        assert_eq!(body.contains("Written by an AI agent"), shown, "{body}");
    }
}

#[test]
fn a_protected_file_turns_it_into_an_issue() {
    let site = Site::new();
    let settings = "protected-files: fallback-to-issue, labels: [bot], fallback-labels: [review], \
                    assignees: [ann]";
    let run = site.changing(settings, "@all `x`/go.mod");
    assert!(run.propose(CREATE, json!({})).unwrap().contains("an issue is opened instead"));
    let refs = site.remote("show-ref");
    assert_eq!((run.apply(), site.remote("show-ref")), ("done".into(), refs));
    let issue = &site.opened()[0];
    assert_eq!((&issue["pull_request"], &issue["labels"]), (&Value::Null, &json!(["review"])));
    assert_eq!(issue["assignees"], json!([{"login": "ann"}]));
    for part in ["`?all??x?/go.mod`", "\n```diff\n", "\n+changed\n```\n\nWhy"] {
        assert!(text(issue, "body").contains(part), "{issue}");
    }
    run.is_settled();
    assert_eq!(site.proposing(settings, "a").apply(), "done");
    assert!(site.opened()[1]["pull_request"].is_object());

    let run = site.changing(settings, "a");
    site.scene.write("go.mod", "long\n".repeat(10_000));
    run.propose(CREATE, json!({})).unwrap();
    assert_eq!(run.apply(), "done");
    assert!(text(&site.opened()[2], "body").contains("too large to show"));
}

#[test]
fn a_protected_file_is_pointed_out_and_never_merged_unseen() {
    let site = Site::new();
    site.repo(|repo| repo.extra.of::<Reviewing>().number = 3);
    let run =
        site.proposing("protected-files: request-review, draft: false, auto-merge: true", "go.mod");
    assert_eq!(run.apply(), "done");
    let review = site.repo(|repo| repo.extra.of::<Reviewing>().reviews[0].clone());
    for item in [&site.opened()[0], &review] {
        assert!(text(item, "body").contains("a person's review: `go.mod`"), "{item}");
    }
    assert!(site.events().is_empty());
    run.is_settled();
}

#[test]
fn an_issue_takes_the_place_of_a_pull_request_only_if_github_refuses_that() {
    let (site, pulls) = (Site::new(), "POST /repos/acme/app/pulls");
    site.fail(pulls, 403, false);
    assert!(site.proposing("", "a").apply().starts_with("failed"));
    let run = site.proposing("fallback-as-issue: true, labels: [bot]", "a");
    site.fail(pulls, 502, false);
    assert!(run.apply().starts_with("failed") && site.opened().is_empty());
    site.fail(pulls, 403, false);
    assert_eq!(run.apply(), "done");
    let issue = &site.opened()[0];
    assert_eq!((&issue["pull_request"], &issue["labels"]), (&Value::Null, &json!(["bot"])));
    assert!(text(issue, "body").contains("/acme/app/compare/main...pinhole/"), "{issue}");
    run.is_settled();
}

#[test]
fn a_pull_request_goes_to_another_repository_only_if_that_has_its_commit() {
    let site = Site::new();
    site.scene.git("init --bare ../empty.git");
    for name in ["app", "empty"] {
        let git = Some(site.scene.folder.path().join(format!("{name}.git")));
        site.github.world().repos.insert(format!("other/{name}"), Repo { git, ..Repo::default() });
    }
    assert!(site.proposing("target-repo: other/empty", "a").apply().contains("does not hold"));
    assert_eq!(site.proposing("target-repo: other/app", "a").apply(), "done");
    assert!(site.opened().is_empty());
    assert_eq!(site.github.world().repos["other/app"].issues.len(), 1);
}

#[test]
fn a_later_run_closes_what_it_replaces_or_what_has_expired() {
    let site = Site::new();
    for settings in ["close-older-pull-requests: true", "expires: 2d"] {
        let first = site.opened().len();
        assert!(site.proposing(settings, "a").apply().starts_with("done"));
        site.repo(|repo| repo.issues[2 + first]["created_at"] = "2020-01-01T00:00:00Z".into());
        site.proposing(settings, "a").apply();
        assert_eq!(site.opened()[first]["state"], "closed", "{settings}");
    }
    assert_eq!(site.repo(|repo| repo.issues[0]["state"].clone()), Value::Null);
}

#[test]
fn its_body_can_name_an_issue_of_the_same_run_but_not_close_it() {
    let site = Site::new();
    let run = site.run("create-issue: {}, create-pull-request: {}");
    site.scene.write("a", "changed\n");
    run.propose("create_issue", json!({"temporary_id": "aw_plan"})).unwrap();
    run.propose(CREATE, json!({"body": "Fixes #aw_plan"})).unwrap();
    assert_eq!(run.apply(), "done, done");
    assert!(text(&site.opened()[1], "body").ends_with("Fixes issue #3"));
}
