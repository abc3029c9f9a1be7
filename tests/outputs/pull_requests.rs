use base64::prelude::{BASE64_STANDARD, Engine};

use super::support::{commit, git};
use super::*;

const BRANCH: &str = "pinhole/0000000000000001";
const OUTPUTS: &str = "{create-pull-request: {title-prefix: '[ai] ', labels: [bot]}}";
const EDIT: &str =
    "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n";

impl Job {
    /// Gives the site a history, and returns its last commit.
    fn with_history() -> (Self, String) {
        let mut job = Self::new();
        let path = job.world.repo(SITE, &[(".github/CODEOWNERS", "*\n"), ("ci.md", "\n")]);
        job.world.write(&format!("repos/{SITE}/a.txt"), "one\n");
        let head = commit(&path);
        job.github.world().repos.get_mut(SITE).unwrap().git = Some(path.join(".git"));
        (job, head)
    }

    fn git(&self, command: &str) -> String {
        git(&self.world.path(&format!("repos/{SITE}")), &command.split(' ').collect::<Vec<_>>())
    }

    fn propose(&self, commit: &str, diff: &str) {
        self.propose_under(OUTPUTS, commit, diff);
    }

    fn propose_under(&self, outputs: &str, commit: &str, diff: &str) {
        let diff = BASE64_STANDARD.encode(diff);
        let patch =
            json!({"commit": commit, "branch": null, "workflowPaths": ["ci.md"], "diff": diff});
        let proposal =
            json!({"kind": "create_pull_request", "title": "Fix #1", "body": "", "patch": patch});
        self.export(outputs, [proposal]);
    }
}

#[test]
fn a_draft_is_opened_from_a_new_branch_on_the_recorded_commit() {
    let (job, recorded) = Job::with_history();
    job.git("commit --allow-empty -m Later");
    let main = job.git("rev-parse main");
    job.propose(&recorded, EDIT);
    let diff: String = EDIT.lines().map(|line| format!("\n  ┆ {line}")).collect();
    prints(run(job.command().arg("--dry-run")), 0, &format!("file a.txt{diff}"));
    prints(job.apply(), 0, "Posted draft pull request");

    let expected = json!({
        "title": "[ai] Fix issue #1", "body": "<!-- pinhole:0000000000000001 -->\n\n",
        "head": BRANCH, "base": "main", "draft": true, "pull_request": {}, "labels": ["bot"],
    });
    assert_eq!(job.issues(), [expected]);
    let pushed = job.git(&format!("show --format=%P%n%s --name-only {BRANCH}"));
    assert_eq!(pushed, format!("{recorded}\n[ai] Fix issue #1\n\na.txt"));
    assert_eq!(job.git(&format!("show {BRANCH}:a.txt")), "two");
    assert_eq!(job.git("rev-parse main"), main);
    assert_eq!(job.world.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn only_the_workflow_lets_it_close_the_issue_that_started_the_run() {
    let (job, recorded) = Job::with_history();
    let comment_on_pull = r#"{"issue": {"number": 1, "pull_request": {}}}"#;
    for (settings, event, closes) in [
        ("auto-close-issue: true", r#"{"issue": {"number": 1}}"#, true),
        ("auto-close-issue: false", r#"{"issue": {"number": 1}}"#, false),
        ("auto-close-issue: true, target-repo: acme/other", r#"{"issue": {"number": 1}}"#, false),
        ("auto-close-issue: true", comment_on_pull, false),
    ] {
        job.world.write("event.json", event);
        job.propose_under(&format!("{{create-pull-request: {{{settings}}}}}"), &recorded, EDIT);
        let shown = run(job.command().arg("--dry-run")).stdout;
        assert!(shown.contains("file a.txt") && shown.contains("│ Fixes #1") == closes, "{shown}");
    }
}

#[test]
fn a_rerun_goes_on_from_each_step_that_failed() {
    let (job, recorded) = Job::with_history();
    job.propose(&recorded, EDIT);
    let on = format!("POST /{SITE}.git/git-receive-pack");
    job.github.world().faults.push(Fault { on, carried_out: true, ..status(502) });
    job.fail("POST pulls", status(502));
    job.fail("POST issues/3/labels", status(422));
    for why in ["git failed", "GitHub answered 502", "has no labels"] {
        prints(job.apply(), 1, why);
    }
    prints(job.apply(), 0, "Already posted");
    assert_eq!((job.issues().len(), &job.issues()[0]["labels"]), (1, &json!(["bot"])));
    assert_eq!(job.git("branch --format=%(refname:short)"), format!("main\n{BRANCH}"));
}

#[test]
fn a_branch_that_exists_is_left_alone() {
    let (job, recorded) = Job::with_history();
    job.git(&format!("branch {BRANCH}"));
    job.propose(&recorded, EDIT);
    prints(job.apply(), 1, "Failed to post");
    assert_eq!((job.git(&format!("rev-parse {BRANCH}")), job.issues().len()), (recorded, 0));
}

#[test]
fn a_commit_that_the_base_branch_lacks_is_not_built_upon() {
    let (job, _) = Job::with_history();
    let stray = job.git("commit-tree -p main -m Unreviewed main^{tree}");
    for commit in [stray, "1".repeat(40)] {
        job.propose(&commit, EDIT);
        prints(job.apply(), 1, "does not hold");
    }
    assert_eq!(job.git("branch --format=%(refname:short)"), "main");
}

#[test]
fn the_patch_is_checked_again() {
    let (job, recorded) = Job::with_history();
    let guarded = "may not touch .github/ or the workflow";
    let rename =
        "diff --git a/.github/CODEOWNERS b/b\nrename from .github/CODEOWNERS\nrename to b\n";
    let mode = "diff --git a/ci.md b/ci.md\nold mode 100644\nnew mode 100755\n";
    for (commit, diff, why) in [
        (&*recorded, EDIT.replace("a.txt", ".github/CODEOWNERS"), guarded),
        (&recorded, rename.into(), guarded),
        (&recorded, mode.into(), guarded),
        (&recorded, EDIT.replace("two", TOKEN), "hold a secret"),
        (&recorded, EDIT.replace("two", &"a".repeat(1 << 20)), "larger than 1024 KiB"),
        (&recorded, "no patch".into(), "git failed"),
        ("--upload-pack=true", EDIT.into(), "not a commit"),
    ] {
        job.propose(commit, &diff);
        prints(job.apply(), 1, why);
    }
    assert!(job.requests().is_empty());
}
