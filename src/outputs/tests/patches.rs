use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use super::*;

impl Scene {
    /// A folder outside the workspace that holds a canary.
    fn private(&self) -> PathBuf {
        self.write("../private/file", "canary\n");
        self.folder.path().join("private")
    }
}

fn holds(diff: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(diff).contains(text)
}

#[test]
fn the_patch_gives_the_tree_that_git_add_would() {
    let large: String = (0..200_000).map(|line| format!("line {line}\n")).collect();
    let scene = Scene::new(&[
        (".gitignore", "/target/\n*.log\n"),
        ("target/kept", "a"),
        ("gone", "a"),
        ("tool", "a"),
        ("was-file", "a"),
        ("was-folder/a", "a"),
        ("large", &large),
    ]);
    scene.git(&format!("update-index --add --cacheinfo 160000,{},module", "1".repeat(40)));
    scene.write(".git/info/exclude", ".env\n");
    fs::create_dir(scene.work.join("module")).unwrap();
    for command in ["commit -m Second", "gc", "tag start"] {
        scene.git(command);
    }
    let tools = scene.start();

    scene.write("committed", "by the agent");
    scene.git("add committed");
    scene.git("commit -m Third");
    ["gone", "was-file"].iter().for_each(|path| fs::remove_file(scene.work.join(path)).unwrap());
    fs::remove_dir_all(scene.work.join("was-folder")).unwrap();
    fs::set_permissions(scene.work.join("tool"), PermissionsExt::from_mode(0o755)).unwrap();
    scene.write("large", large.replace("line 7\n", "seven\n"));
    scene.write("a/.gitignore", "!b.log\nc\n");
    scene.write(OsStr::from_bytes(b"caf\xe9 \"\n\t*"), b"\0\xff");
    scene.link("link", "large");
    for path in [
        "was-file/a",
        "was-folder",
        "target/kept",
        "target/new",
        "a.log",
        "a/b.log",
        "a/c/d",
        ".env",
        ":(top)x",
    ] {
        scene.write(path, "new\r\n".repeat(usize::from(!path.starts_with("target"))));
    }
    let diff = scene.propose(&tools).unwrap();
    assert!(diff.len() < 5000);

    scene.git("add --all");
    let expected = scene.git("write-tree");
    scene.git("read-tree start");
    mock::git(&scene.work, &["apply", "--cached"], &diff).unwrap();
    assert_eq!(scene.git("write-tree"), expected);
}

#[test]
fn nothing_that_the_workspace_names_is_run() {
    let scene = Scene::new(&[("a", "one\n")]);
    let ran = scene.folder.path().join("ran");
    let script = format!("#!/bin/sh\ntouch '{}'\n", ran.display());
    for hook in ["x", "post-index-change", "reference-transaction", "pre-commit"] {
        scene.write(format!(".git/hooks/{hook}"), &script);
        let path = scene.work.join(".git/hooks").join(hook);
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    for key in ["core.fsmonitor", "filter.x.clean", "diff.x.textconv", "diff.external"] {
        scene.git(&format!("config {key} .git/hooks/x"));
    }
    scene.write(".gitattributes", "* filter=x diff=x\n");
    let tools = scene.start();
    scene.write("a", "two\n");
    assert!(holds(&scene.propose(&tools).unwrap(), "-one\n+two\n"));
    assert!(!ran.exists());
    scene.git("status");
    assert!(ran.exists(), "the trap is not armed");
}

#[test]
fn rules_that_the_patch_does_not_carry_cannot_hide_a_text() {
    let scene = Scene::new(&[(".gitignore", ".*\n"), ("a", "one\n")]);
    scene.write(".git/info/attributes", "* -diff\n");
    let tools = scene.start();
    scene.write(".gitattributes", "* -diff\n");
    scene.write("a", "two\n");
    assert!(holds(&scene.propose(&tools).unwrap(), "-one\n+two\n"));
}

#[test]
fn links_are_carried_and_not_followed() {
    let scene = Scene::new(&[("folder/file", "a")]);
    let (tools, private) = (scene.start(), scene.private());
    for name in ["folder", ".git"] {
        fs::remove_dir_all(scene.work.join(name)).unwrap();
        scene.link(name, &private);
    }
    scene.link(".gitignore", private.join("file"));
    scene.write("canary", "shown unless the link is read as rules");
    nix::unistd::mkfifo(&scene.work.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let diff = scene.propose(&tools).unwrap();
    assert!(holds(&diff, "new file mode 120000") && holds(&diff, "+shown"));
    assert!(!holds(&diff, "+canary") && !holds(&diff, "pipe"));
}

#[test]
fn a_folder_swapped_for_a_link_during_the_walk_leaks_nothing() {
    let scene = Scene::new(&[]);
    let tools = scene.start();
    scene.write("a/file", "harmless\n");
    scene.link("b", scene.private());
    let (a, b, done) = (scene.work.join("a"), scene.work.join("b"), AtomicBool::new(false));
    let results: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                renameat2(AT_FDCWD, &a, AT_FDCWD, &b, RenameFlags::RENAME_EXCHANGE).unwrap();
            }
        });
        let results = (0..30).map(|_| scene.propose(&tools)).collect();
        done.store(true, Ordering::Relaxed);
        results
    });
    assert!(!results.iter().flatten().any(|diff| holds(diff, "canary")));
    assert!(holds(&scene.propose(&tools).unwrap(), "+harmless"));
}

#[test]
fn a_clone_that_points_at_another_repository_is_refused() {
    let other = Scene::new(&[("file", "canary")]);
    let (git, head) = (other.work.join(".git"), other.git("rev-parse HEAD"));
    let poisons: [&dyn Fn(&Scene); 4] = [
        &|scene| {
            scene.write(".git/objects/info/alternates", git.join("objects").as_os_str().as_bytes())
        },
        &|scene| scene.write(".git/commondir", git.as_os_str().as_bytes()),
        &|scene| {
            fs::remove_dir_all(scene.work.join(".git/objects")).unwrap();
            scene.link(".git/objects", git.join("objects"));
        },
        &|scene| {
            fs::remove_dir_all(scene.work.join(".git")).unwrap();
            scene.write(".git", format!("gitdir: {}", git.display()));
        },
    ];
    for poison in poisons {
        let scene = Scene::new(&[]);
        scene.write(".git/HEAD", &head);
        poison(&scene);
        assert_eq!(scene.git("show HEAD:file"), "canary", "the trap is not armed");
        let error = scene.begin("{create-pull-request: {max: 100}}").err().unwrap();
        assert!(error.to_string().contains("ordinary git clone"), "{error:#}");
    }
}

#[test]
fn what_may_not_be_in_a_patch_is_refused() {
    let guarded = "may not touch .github/ or the workflow";
    type Change<'a> = &'a dyn Fn(&Scene);
    let changes: [(Change, &str); 12] = [
        (&|scene| scene.write(".GIT/a", "a"), "git cannot add"),
        (&|scene| drop(scene.git("clone . inner")), "no submodule"),
        (&|scene| scene.write(".github/workflows/new.yml", "a"), guarded),
        (&|scene| scene.write(".GitHub/a", "a"), guarded),
        (&|scene| fs::rename(scene.work.join(".github"), scene.work.join("a")).unwrap(), guarded),
        (&|scene| scene.write("ci/agent.md", "another"), guarded),
        (&|scene| fs::remove_dir_all(scene.work.join("ci")).unwrap(), guarded),
        (&|scene| scene.write("a", SECRET), "a secret"),
        (&|scene| scene.write("a", format!("{SECRET}\0")), "a secret"),
        (&|scene| scene.write("a", "a".repeat(1 << 20)), "larger than 1024 KiB"),
        (
            &|scene| fs::File::create(scene.work.join("a")).unwrap().set_len(1 << 36).unwrap(),
            "too large",
        ),
        (&|scene| scene.write("a/".repeat(70) + "a", "a"), "nested"),
    ];
    for (change, why) in changes {
        let scene = Scene::new(&[(".github/CODEOWNERS", "a")]);
        let tools = scene.start();
        change(&scene);
        scene.refuses(&tools, why);
    }
}

#[test]
fn a_secret_that_the_commit_already_held_is_no_obstacle() {
    let scene = Scene::new(&[("settings", &format!("env = {SECRET}\n"))]);
    let tools = scene.start();
    scene.write("settings", format!("env = {SECRET}\nport = 1\n"));
    assert!(holds(&scene.propose(&tools).unwrap(), "+port = 1"));
}

#[test]
fn the_workflows_limits_hold_to_the_byte_and_above_the_defaults() {
    let scene = Scene::new(&[("moved", "a file that moves\n")]);
    let tools =
        scene.begin("{create-pull-request: {max: 9, max-patch-size: 2048}, max-patch-files: 150}");
    let (tools, start) = (tools.unwrap().unwrap(), scene.git("rev-parse HEAD"));
    scene.git("mv moved there");
    (0..148).for_each(|number| scene.write(format!("new/{number}"), number.to_string()));
    scene.write("large", "a");
    let room = (2 << 20) - scene.propose(&tools).unwrap().len();
    scene.write("large", "a".repeat(1 + room));
    scene.agrees_with_git(&tools, &start);
    assert!(crate::outputs::Plan::new(scene.export()).unwrap().steps.iter().all(Result::is_ok));

    scene.write("large", "a".repeat(2 + room));
    scene.refuses(&tools, "larger than 2048 KiB");
    scene.write("large", "a");
    scene.write("one more", "a");
    scene.refuses(&tools, "151 files are changed, and the workflow allows 150");
}

#[test]
fn a_large_file_that_moves_makes_a_small_patch() {
    let large: String = (0..200_000).map(|line| format!("line {line}\n")).collect();
    let scene = Scene::new(&[("large", &large)]);
    let tools = scene.start();
    fs::rename(scene.work.join("large"), scene.work.join("moved")).unwrap();
    scene.agrees_with_git(&tools, "HEAD");
}
