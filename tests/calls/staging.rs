use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::support::{Ran, TRUE, World, commit, eventually, finish, git, host, start};
use crate::{REPO, asking, world, yes};

/// Runs `pinhole try` on a Python expression about the snapshot.
fn check(world: &World, expression: &str) -> Ran {
    let script =
        format!("import os\nos.chdir('repo')\nassert {expression}, os.listdir()\nprint('true')");
    finish(start(&mut world.pinhole(&["try"]), &asking(&script).to_string()))
}

fn repo(world: &World) -> PathBuf {
    world.path(&format!("repos/{REPO}"))
}

#[test]
fn a_snapshot_is_the_committed_tree_untouched_by_hooks_filters_and_attributes() {
    let world = world("internal");
    let (repo, ran) = (repo(&world), world.path("ran"));
    fs::write(repo.join("crlf.txt"), "a\r\n$Format:%H$").unwrap();
    fs::write(repo.join("naïve\nname"), "").unwrap();
    fs::set_permissions(repo.join("crlf.txt"), fs::Permissions::from_mode(0o700)).unwrap();
    symlink("/etc/passwd", repo.join("link")).unwrap();
    let first = commit(&repo);
    fs::write(repo.join(".gitattributes"), "* export-ignore export-subst filter=evil eol=lf")
        .unwrap();
    git(&repo, &["add", ".gitattributes"]);
    git(&repo, &["update-index", "--add", "--cacheinfo", &format!("160000,{first},module")]);
    git(&repo, &["commit", "-qm", "attributes"]);
    for key in ["filter.evil.smudge", "core.fsmonitor"] {
        git(&repo, &["config", key, &format!("touch {}", ran.display())]);
    }
    fs::write(repo.join("uncommitted"), "").unwrap();

    let expected = r"sorted(os.listdir()) == ['.gitattributes', 'README.md', 'crlf.txt', 'link', 'module', 'naïve\nname'] and open('crlf.txt', 'rb').read() == b'a\r\n$Format:%H$' and os.access('crlf.txt', os.X_OK) and os.readlink('link') == '/etc/passwd'";
    let called = check(&world, expected);
    assert_eq!(called.is(0, TRUE).says("has submodules").stderr.matches("module").count(), 1);
    assert!(!ran.exists());
}

#[test]
fn a_commit_that_would_write_outside_its_snapshot_is_refused() {
    let mut world = world("internal");
    let repo = repo(&world);
    let mktree = |listing: String| {
        finish(start(Command::new("git").current_dir(&repo).arg("mktree"), &listing)).stdout
    };
    let (tree, target) = (
        git(&repo, &["rev-parse", "HEAD^{tree}"]),
        world.write("target", world.path("home").to_str().unwrap()),
    );
    let link = git(&repo, &["hash-object", "-w", target.to_str().unwrap()]);
    for listing in [
        format!("040000 tree {tree}\t..\n"),
        format!("120000 blob {link}\ta\n040000 tree {tree}\ta\n"),
    ] {
        let commit = git(&repo, &["commit-tree", "-m", "evil", &mktree(listing)]);
        world.source(REPO, &format!("{}#{commit}", repo.display()));
        world.call(&[], &yes()).is(2, "").says("cannot stage acme/billing");
    }
    assert!(!world.path("home/README.md").exists());
}

#[test]
fn a_folder_is_copied_as_it_is_and_is_readable_whatever_the_umask() {
    let mut world = world("internal");
    let file = world.write("plain/inner/file", "text");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("inner/file", world.path("plain/link")).unwrap();
    world.source(REPO, world.path("plain").to_str().unwrap());
    finish(start(&mut world.shell(r#"umask 077 && "$0" stage"#), "")).succeeds();
    check(&world, "os.path.islink('link') and open('link').read() == 'text'").is(0, TRUE);
    fs::write(file, "edited").unwrap();
    check(&world, "open('link').read() == 'edited'").is(0, TRUE);
}

#[test]
fn a_run_stays_at_its_first_commit_even_after_clean() {
    let world = world("public");
    let is_old = asking("import os\nprint(str(not os.path.exists('repo/new')).lower())");
    world.call(&[], &is_old).is(0, TRUE);
    fs::write(repo(&world).join("new"), "").unwrap();
    commit(&repo(&world));
    fs::remove_dir_all(world.path("state/snapshots")).unwrap();
    world.call(&[], &is_old).is(0, TRUE).says("has moved on, but run default");
    world.call(&["--run", "next"], &is_old).is(0, r#"{"status":"ok","result":false}"#);
}

#[test]
fn an_interrupted_staging_leaves_nothing_that_looks_finished() {
    let world = world("internal");
    (0..3000).for_each(|index| {
        fs::write(repo(&world).join(format!("file-{index}")), index.to_string()).unwrap()
    });
    let folder = world.path(&format!("state/snapshots/{REPO}"));
    let finished = folder.join(commit(&repo(&world)));
    let staging = start(&mut world.pinhole(&["stage"]), "");
    eventually("staging starts", || {
        (folder.join(".unfinished/tree/README.md").exists() || finished.exists()).then_some(())
    });
    host::signal(staging.id(), Signal::SIGKILL);
    finish(staging);
    assert!(fs::read_dir(finished.join("tree")).map_or(true, |files| files.count() == 3001));
    check(&world, "len(os.listdir()) == 3001").is(0, TRUE);
}
