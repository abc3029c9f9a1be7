//! Pull requests from each kind of checkout, and after the agent's own use of git.

use std::time::UNIX_EPOCH;

use ring::digest::{SHA256, digest};

use super::*;

impl Scene {
    /// Adds a submodule at `vendor`, whose remote has gone one commit further.
    fn with_submodule() -> Self {
        let scene = Self::new(&[("a", "one\n")]);
        scene.git("clone . ../library");
        scene.git("-c protocol.file.allow=always submodule add ../library vendor");
        scene.commit();
        scene.write("../library/a", "two\n");
        scene.git("-C ../library commit -am Later");
        scene.git("-C vendor fetch");
        scene
    }
}

#[test]
fn a_linked_worktree_is_a_workspace() {
    let mut scene = Scene::new(&[("a", "one\n")]);
    scene.git("worktree add -b topic ../linked");
    scene.work.set_file_name("linked");
    scene.write("a", "two\n");
    let (start, tools) = (scene.commit(), scene.start());
    scene.write("a", "three\n");
    scene.commit();
    scene.write("b", "new\n");
    scene.agrees_with_git(&tools, &start);
    let stored: Value = scene.export().proposals.remove(0).content.read().unwrap();
    assert_eq!(stored["patch"]["branch"], "topic");
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    for (clone, how) in [
        ("--no-local", "--cone a"),
        ("--no-local", "--cone --sparse-index a"),
        ("--no-local", "--no-cone /a/"),
        ("--no-local --filter=blob:none --sparse", "a"),
    ] {
        let mut scene = Scene::new(&[("a/f", "f\n"), ("a/gone", "gone\n"), ("b/c/g", "g\n")]);
        scene.git("config uploadpack.allowFilter true");
        scene.git(&format!("clone {clone} . ../clone"));
        scene.work.set_file_name("clone");
        scene.git(&format!("sparse-checkout set {how}"));
        let tools = scene.start();
        scene.refuses(&tools, "no changes");
        scene.write("a/f", "changed\n");
        fs::remove_file(scene.work.join("a/gone")).unwrap();
        scene.agrees_with_git(&tools, "HEAD");
    }
}

#[test]
fn an_agent_can_widen_a_sparse_checkout() {
    let scene = Scene::new(&[("a/f", "f\n"), ("b/g", "g\n"), ("b/h", "h\n")]);
    scene.git("sparse-checkout set --sparse-index a");
    let tools = scene.start();
    scene.git("sparse-checkout set b");
    scene.write("b/g", "changed\n");
    scene.agrees_with_git(&tools, "HEAD");
}

#[test]
fn ignore_rules_that_a_sparse_checkout_leaves_out_still_hold() {
    let scene = Scene::new(&[(".gitignore", ".env\n"), ("a/f", "f\n")]);
    scene.git("sparse-checkout set --no-cone /a/");
    let tools = scene.start();
    scene.write("a/.env", "private");
    scene.write("a/new", "public");
    scene.agrees_with_git(&tools, "HEAD");
}

#[test]
fn a_local_change_that_git_overlooks_is_never_published() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let scene = Scene::new(&[("settings", "example\n")]);
        scene.git(&format!("update-index {flag} settings"));
        scene.write("settings", "private\n");
        let tools = scene.start();
        fs::File::open(scene.work.join("settings")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        scene.refuses(&tools, "no changes");
        scene.write("moved", "private\n");
        scene.refuses(&tools, "a copy of local changes that git is told to overlook");
        fs::remove_file(scene.work.join("moved")).unwrap();
        scene.write("settings", "private\nmore\n");
        scene.refuses(&tools, "had local changes that git is told to overlook");
    }
}

#[test]
fn with_a_split_index_no_local_change_is_published() {
    let scene = Scene::new(&[("settings", "example\n")]);
    scene.git("update-index --split-index --skip-worktree settings");
    scene.write("settings", "private\n");
    scene.refuses(&scene.start(), "--no-split-index");
}

#[test]
fn a_partial_clone_that_lacks_its_ignore_rules_can_carry_only_tracked_files() {
    let mut scene = Scene::new(&[(".gitignore", ".env\n"), ("a/f", "f\n")]);
    scene.git("config uploadpack.allowFilter true");
    scene.git("clone --no-local --filter=blob:none --no-checkout . ../clone");
    scene.work.set_file_name("clone");
    scene.git("sparse-checkout set --no-cone /a/");
    scene.git("checkout");
    let tools = scene.start();
    scene.write("a/f", "changed\n");
    scene.agrees_with_git(&tools, "HEAD");
    scene.write("a/.env", "private");
    scene.refuses(&tools, "the clone lacks \".gitignore\"");
}

#[test]
fn an_obstacle_at_the_start_spoils_nothing_once_it_is_gone() {
    let scene = Scene::new(&[("a.key", "encrypted"), ("settings", "example\n"), ("b", "one\n")]);
    scene.write(".git/info/attributes", "*.key filter=crypt\n");
    scene.git("update-index --skip-worktree settings");
    scene.git("clone . inner");
    scene.git("config filter.crypt.required true");
    [("a.key", "plain"), ("settings", "private\n"), ("b", "two\n")]
        .iter()
        .for_each(|(path, text)| scene.write(path, text));
    let tools = scene.start();
    scene.refuses(&tools, "no submodule");
    fs::remove_dir_all(scene.work.join("inner")).unwrap();
    let diff = String::from_utf8(scene.propose(&tools).unwrap()).unwrap();
    assert!(diff.starts_with("diff --git a/b ") && diff.ends_with("-one\n+two\n"), "{diff}");
    scene.write("a.key", "edited");
    scene.refuses(&tools, "needs the git filter \"crypt\"");
}

#[test]
fn a_file_in_lfs_stays_a_pointer_and_new_content_is_refused() {
    let hash = hex::encode(digest(&SHA256, b"picture"));
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 7\n");
    let scene = Scene::new(&[(".gitattributes", "*.png filter=lfs -text\n"), ("a.png", &pointer)]);
    scene.write("a.png", "picture");
    let tools = scene.start();
    scene.refuses(&tools, "no changes");
    fs::rename(scene.work.join("a.png"), scene.work.join("b.png")).unwrap();
    let diff = String::from_utf8(scene.propose(&tools).unwrap()).unwrap();
    assert!(diff.ends_with("100%\nrename from a.png\nrename to b.png\n"), "{diff}");
    scene.write("b.png", "another picture");
    scene.refuses(&tools, "\"b.png\" has new content for Git LFS");
}

#[test]
fn a_file_that_needs_a_filter_is_never_sent_without_it() {
    let scene = Scene::new(&[(".gitattributes", "*.key filter=crypt\n"), ("a.key", "encrypted")]);
    scene.git("config filter.crypt.required true");
    scene.write("a.key", "plain");
    let tools = scene.start();
    scene.write("a.key", "plain");
    scene.refuses(&tools, "no changes");
    scene.write("a.key", "edited");
    scene.refuses(&tools, "needs the git filter \"crypt\"");
}

#[test]
fn a_submodule_is_moved_removed_or_added_as_git_would() {
    for command in [
        "-C vendor checkout origin/main",
        "rm vendor",
        "mv vendor moved",
        "-c protocol.file.allow=always submodule add ../library second",
    ] {
        let scene = Scene::with_submodule();
        let tools = scene.start();
        scene.refuses(&tools, "no changes");
        scene.git(command);
        scene.agrees_with_git(&tools, "HEAD");
    }
}

#[test]
fn work_inside_a_submodule_is_refused() {
    let scene = Scene::with_submodule();
    let tools = scene.start();
    scene.write("vendor/new", "a");
    scene.refuses(&tools, "\"vendor/new\" is changed inside a submodule");
    scene.git("-C vendor add new");
    scene.refuses(&tools, "\"vendor/new\" is changed inside a submodule");
    scene.git("-C vendor commit -m Mine");
    scene.refuses(&tools, "a commit that only this clone has");
}

#[test]
fn the_work_of_others_does_not_pass_for_the_agents() {
    for commands in [
        &["checkout next"][..],
        &["checkout --detach next~"],
        &["merge --no-ff --no-edit next"],
        &["merge --no-ff --no-commit next"],
        &["checkout -b mine next", "commit --allow-empty -m Mine", "gc"],
        &["checkout --detach next~", "gc"],
        &["pull ../other"],
    ] {
        let scene = Scene::new(&[]);
        scene.git("clone . ../other");
        scene.git("-C ../other commit --allow-empty -m Theirs");
        scene.git("checkout -b next");
        for text in ["one", "two"] {
            scene.write("theirs", text);
            scene.commit();
        }
        scene.git("checkout main");
        scene.git("gc");
        let tools = scene.start();
        // With a new object, `gc` writes a new pack.
        scene.git("tag -am Later later");
        commands.iter().for_each(|command| drop(scene.git(command)));
        scene.write("mine", "a");
        scene.refuses(&tools, "commits that are not yours");
    }
}

#[test]
fn the_agents_own_branches_and_commits_are_carried() {
    let scene = Scene::new(&[]);
    let tools = scene.start();
    scene.git("checkout -b mine");
    for (file, command) in [("a", "commit --amend -m Again"), ("b", "gc"), ("c", "tag done")] {
        scene.write(file, file);
        scene.commit();
        scene.git(command);
        scene.agrees_with_git(&tools, "main");
    }
}

/// git converts no line endings at a path whose old content had CRLF, even if that was a link.
#[test]
fn a_file_in_the_place_of_a_link_keeps_the_line_endings_that_git_would() {
    let scene = Scene::new(&[(".gitattributes", "* text=auto\n")]);
    scene.link("a", "gone\r\n");
    let (start, tools) = (scene.commit(), scene.start());
    fs::remove_file(scene.work.join("a")).unwrap();
    scene.write("a", "one\r\n");
    scene.git("add a");
    scene.agrees_with_git(&tools, &start);
}

#[test]
fn an_edited_file_whose_line_endings_the_agent_has_normalized_stays_so() {
    let scene = Scene::new(&[("a", "one\r\n")]);
    scene.write(".gitattributes", "* text=auto\n");
    scene.git("add .gitattributes");
    scene.git("commit -m Rules");
    let tools = scene.start();
    scene.write("a", "one\r\ntwo\r\n");
    scene.git("add --renormalize a");
    scene.agrees_with_git(&tools, "HEAD");
}
