use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::support::{TRUE, git};
use crate::{REPO, add, ask, files, set_keys, stage, staged, url, world};

#[test]
fn history_holds_what_the_commit_reaches_and_nothing_else() {
    let (mut world, repo) = world("history: true");
    git(&repo, &["tag", "-am", "first", "v1"]);
    let head = add(&repo, "src/pay.py", "charge()\n");
    git(&repo, &["tag", "light"]);
    let listed = git(&repo, &["rev-list", "--objects", "--no-object-names", "HEAD", "v1"]);
    let reached: BTreeSet<_> = listed.lines().collect();

    git(&repo, &["checkout", "-qb", "secret", "v1"]);
    let secret = add(&repo, "plan", "unreleased");
    git(&repo, &["tag", "-am", "second", "v2"]);
    git(&repo, &["tag", "blob", "HEAD:plan"]);
    git(&repo, &["checkout", "-q", "main"]);
    fs::write(repo.join("README.md"), "stashed").unwrap();
    git(&repo, &["stash", "-q"]);
    git(&repo, &["notes", "add", "-m", "note"]);
    git(&repo, &["remote", "add", "origin", "https://user:password@git.example/acme/billing"]);
    git(&repo, &["gc", "-q"]);
    git(&repo, &["replace", "--graft", &head, &secret]);

    for source in [url(&repo), repo.display().to_string()] {
        world.source(REPO, &source);
        let tree = staged(&world);
        let all = git(&tree, &["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]);
        assert_eq!(all.lines().collect::<BTreeSet<_>>(), reached, "{source}");
        let refs = git(&tree, &["for-each-ref", "--format=%(refname)"]);
        assert_eq!(refs, "refs/tags/light\nrefs/tags/v1");
        let mut others = files(&tree.join(".git"));
        others.retain(|file| !file.starts_with("objects/pack/pack-"));
        assert_eq!(others, ["HEAD", "config", "index", "packed-refs"]);
        assert_eq!(git(&tree, &["config", "--local", "-l"]), "core.repositoryformatversion=0");
        git(&tree, &["fsck", "--strict"]);
        assert_eq!(git(&tree, &["describe"]), format!("v1-1-g{head:.7}"));
        assert_eq!(git(&tree, &["status", "--porcelain"]), "");
        // The next source has a graft too, which only its own git would follow.
        fs::write(repo.join(".git/info/grafts"), format!("{head} {secret}\n")).unwrap();
    }
}

#[test]
fn git_reads_the_history_inside_an_enclave() {
    let (mut world, repo) = world("history: true");
    let first = add(&repo, "src/pay.py", "charge()\n");
    git(&repo, &["tag", "-am", "first", "v1"]);
    git(&repo, &["checkout", "-qb", "secret"]);
    let secret = add(&repo, "plan", "unreleased");
    git(&repo, &["checkout", "-q", "main"]);
    let head = add(&repo, "src/pay.py", "charge()\nrefund()\n");
    world.source(REPO, &url(&repo));
    let expected = [
        ("git log --all --topo-order --format=%H -- src plan", format!("{head}\n{first}")),
        ("git log -S refund --format=%H", head.clone()),
        ("git blame -ls src/pay.py | cut -c-40", format!("{first}\n{head}")),
        ("git grep -n refund", "src/pay.py:2:refund()".into()),
        ("git grep -c charge v1", "v1:src/pay.py:1".into()),
        ("git describe --dirty", format!("v1-1-g{head:.7}")),
        ("git diff --name-only v1", "src/pay.py".into()),
        ("git status --porcelain; git remote; git stash list; git reflog", String::new()),
        (&format!("git cat-file -e {secret} || echo absent"), "absent".into()),
    ];
    let wrong = format!("[(line, sh(line)) for line, out in {expected:?} if sh(line) != out]");
    ask(&world, &["try"], &format!("not {wrong} or exit(str({wrong}))")).is(0, TRUE);
}

#[test]
fn every_file_has_one_time_and_is_readable_by_all() {
    let (world, repo) = world("history: true");
    symlink("README.md", repo.join("link")).unwrap();
    add(&repo, "src/pay.py", "");
    for entry in walkdir::WalkDir::new(staged(&world)).into_iter().map(Result::unwrap) {
        let status = entry.metadata().unwrap();
        assert_eq!((status.mtime(), status.mode() & 0o444), (946_684_800, 0o444), "{entry:?}");
    }
}

#[test]
fn a_snapshot_with_history_is_not_given_to_a_workflow_without() {
    let (world, repo) = world("history: true");
    let head = git(&repo, &["rev-parse", "HEAD"]);
    stage(&world).succeeds();
    set_keys(&world, "");
    stage(&world).succeeds();
    assert_eq!(files(&world.path(&format!("volume/{REPO}/{head}/tree"))), ["README.md"]);
}

#[test]
fn a_source_that_lacks_the_history_is_refused() {
    let (mut world, repo) = world("history: true");
    add(&repo, "second", "");
    git(&world.path(""), &["clone", "-q", "--depth=1", &url(&repo), "shallow"]);
    let (shallow, plain) = (world.path("shallow"), world.path("tmp"));
    for (source, cause) in [
        (shallow.display().to_string(), "git fetch --unshallow"),
        (url(&shallow), "is shallow"),
        (plain.display().to_string(), "is no git repository"),
    ] {
        world.source(REPO, &source);
        assert_eq!(stage(&world).says(cause).code, 2);
    }
}

#[test]
fn a_linked_worktree_and_a_sha256_repository_have_history_too() {
    let (mut world, repo) = world("history: true");
    let (linked, modern) = (world.path("linked"), world.path("modern"));
    git(&repo, &["worktree", "add", "-q", linked.to_str().unwrap()]);
    git(&world.path(""), &["init", "-q", "--object-format=sha256", "modern"]);
    for source in [linked, modern] {
        let head = add(&source, "file", "text");
        world.source(REPO, source.to_str().unwrap());
        assert_eq!(git(&staged(&world), &["log", "-1", "--format=%H", "--", "file"]), head);
    }
}
