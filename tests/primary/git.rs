//! Committing: the agent's identity, and linked worktrees.

use std::fs;
use std::path::PathBuf;

use crate::support::{Ran, World, commit, finish, git, start};
use crate::{REPO, world};

fn shell(world: &World, script: &str) -> Ran {
    world.run(&["run", "--", "sh", "-ec", script])
}

/// Makes the workspace a linked worktree, on the branch `topic`, of the repository that it returns.
fn link(world: &World) -> PathBuf {
    let main = world.write("main/file", "one\n").with_file_name("");
    git(&main, &["init", "-q", "-b", "main"]);
    commit(&main);
    git(&main, &["worktree", "add", "-q", "-b", "topic", "../work"]);
    git(&main, &["pack-refs", "--all"]);
    main
}

#[test]
fn the_agent_commits_as_the_operator_and_gets_no_other_setting() {
    let world = world("");
    git(&world.path("work"), &["init", "-q"]);
    let script = "git commit -q --allow-empty -m work; git log -1 --format='%an <%ae>'";
    shell(&world, script).is(0, "Agent <agent@pinhole.invalid>");

    world.write("home/company", "[user]\nemail = ann@company.test\nsigningKey = KEY\n");
    world.write(
        "home/.gitconfig",
        "[user]\nname = \"Ann \\\"A\\\\B\\\" #1 Zoë\"\nemail = ann@home.test\n[commit]\ngpgSign = true\n\
         [includeIf \"gitdir:work/\"]\npath = company\n",
    );
    shell(&world, script).is(0, r#"Ann "A\B" #1 Zoë <ann@company.test>"#);
    shell(&world, "git config --global --list --name-only").is(0, "user.email\nuser.name");

    let mut command = world.pinhole(&["run", "--", "sh", "-ec", script]);
    command.envs([("GIT_AUTHOR_NAME", "Bot"), ("GIT_AUTHOR_EMAIL", "bot@ci.test")]);
    finish(start(&mut command, "")).is(0, "Bot <bot@ci.test>");
}

#[test]
fn work_in_a_linked_worktree_arrives_in_its_repository() {
    let world = world("");
    let main = link(&world);
    let script = "
echo two >file; git stash -q; git stash pop -q; git commit -qam Second
git switch -qc side main; echo new >other; git add other; git commit -qm Side; git tag mark
git switch -q topic; git rebase -q side; git status --short
# Before git 2.44, `branch -d` rewrites packed-refs even for a branch that is not in it.
if { echo git version 2.44; git version; } | sort -VC; then git branch -qd side
else git update-ref -d refs/heads/side; fi
git gc -q 2>/dev/null || true";
    shell(&world, script).is(0, "").says("change the objects, branches and stashes in");
    assert_eq!(git(&main, &["log", "--format=%s", "topic"]), "Second\nSide\nchange");
    assert_eq!(git(&main, &["for-each-ref", "--format=%(refname:short)"]), "main\ntopic\nmark");
    git(&main, &["fsck", "--strict"]);
}

#[test]
fn the_repositorys_settings_hooks_and_other_worktrees_stay_as_they_are() {
    let world = world("");
    let main = link(&world);
    git(&main, &["worktree", "add", "-q", "../other"]);
    world.write("main/.git/hooks/post-merge", "");
    let files =
        ["config", "HEAD", "hooks/post-merge", "worktrees/other/HEAD", "worktrees/work/commondir"];
    let read = || files.map(|file| fs::read(main.join(".git").join(file)).unwrap());
    let before = read();
    let script = format!(
        "git config core.pager changed; test ! -e ../main/file; test ! -e ../other; cd ../main/.git
         for file in {} hooks/new; do echo changed >>$file || true; done",
        files.join(" ")
    );
    shell(&world, &script).succeeds();
    assert!(read() == before && !main.join(".git/hooks/new").exists());
}

#[test]
fn a_repository_that_is_private_or_someone_elses_stays_hidden_and_run_says_why() {
    let world = world("");
    let main = link(&world);
    let hidden = |reason: &str| {
        shell(&world, "test ! -e ../main; test ! -e ../repos")
            .succeeds()
            .says("git will not work")
            .says(reason);
    };
    git(&main, &["config", "http.extraHeader", "Authorization: x"]);
    hidden("holds a credential");
    git(&main, &["config", "--unset", "http.extraHeader"]);
    git(&main, &["remote", "add", "origin", &format!("git@example.test:{REPO}.git")]);
    hidden("a clone of a metered repository");
    git(&main, &["remote", "remove", "origin"]);

    // Another worktree keeps the clone of a submodule after it has removed the files.
    git(&main, &["worktree", "add", "-q", "../other"]);
    let module = "main/.git/worktrees/other/modules/lib/vendor/private";
    world.write(&format!("{module}/HEAD"), "");
    let config = world.write(&format!("{module}/config"), format!("url = git@example.test:{REPO}"));
    hidden("a clone of a metered repository");
    fs::remove_file(config).unwrap();

    // An earlier agent could have written these.
    for target in ["../main/.git/worktrees/other", "../main/.git", "../repos/acme/billing/.git"] {
        world.write("work/.git", format!("gitdir: {target}\n"));
        hidden("does not name it as a linked worktree");
    }
}

#[test]
fn a_repository_that_the_operator_exposes_stays_read_only() {
    let world = world("");
    link(&world);
    let script = "git log --format=%s; ! git update-ref refs/heads/new HEAD";
    world
        .run(&["run", "--expose", "../main/.git", "--", "sh", "-ec", script])
        .is(0, "change")
        .says("the agent cannot commit");
}
