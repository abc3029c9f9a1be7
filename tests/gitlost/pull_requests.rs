//! From the files in a container to the commit on GitHub.

use super::support::commit;
use super::*;

const PROPOSE: &str = "
reply = call('create_pull_request', title='A change', body='')
assert not reply['isError'], reply";

impl Scene {
    /// Runs `script` as the agent, proposes its changes, and applies them by way of an export.
    /// Returns the pull request's base, and the name of its branch.
    fn pull_request(&self, script: &str) -> (String, String) {
        self.run(&[], &format!("{CLIENT}\n{script}{PROPOSE}"));
        self.pinhole(&["apply", "--export", "../export.json"]);
        self.pinhole(&["apply", "--from", "../export.json"]);
        let pull = self.github.world().repos[PUBLIC].issues[1].clone();
        (pull["base"].as_str().unwrap().into(), pull["head"].as_str().unwrap().into())
    }
}

#[test]
fn the_operators_settings_count() {
    let mut scene = Scene::new("confidential", "{create-pull-request: }");
    let site = scene.clone_site(&[]);
    let attributes = scene.world.write("home/attributes", "*.c ident\n");
    let settings = format!("[core]\nautocrlf = input\nattributesFile = {}", attributes.display());
    scene.world.write("home/.gitconfig", settings);
    scene.world.write("home/.config/git/ignore", ".env\n");
    let script = "open('.env', 'w').write('a'); open('a.c', 'w').write('$Id: a $\\r\\nb')";
    let (_, branch) = scene.pull_request(script);
    assert_eq!(git(&site, &["diff", "--name-only", "main", &branch]), "a.c");
    assert_eq!(git(&site, &["show", &format!("{branch}:a.c")]), "$Id$\nb");
}

#[test]
fn a_dry_run_shows_the_replacement_and_no_encoded_bytes() {
    let mut scene = Scene::new("confidential", "{create-pull-request: }");
    scene.clone_site(&[]);
    let script = "
open('a.txt', 'w').write('wrong\\n')
call('create_pull_request', title='First', body='')
open('a.txt', 'wb').write(b'caf\\xe9\\x1b\\n'); open('a.bin', 'wb').write(bytes(9))
call('create_pull_request', title='Second', body='For @a', replaces=1)";
    scene.run(&[], &format!("{CLIENT}{script}"));
    let shown = scene.pinhole(&["apply", "--dry-run"]).stdout;
    for part in [
        "Would post draft pull request \"Second\"\n  │ For ＠a\n  file a.bin\n  file a.txt\n",
        "┆ GIT binary patch\n  ┆ literal 9\n  ┆ literal 0\n  ┆ diff --git a/a.txt",
        "┆ +caf\\xe9\\u{1b}",
    ] {
        assert!(shown.contains(part) && !shown.contains("First"), "{shown}");
    }
}

/// As `actions/checkout` leaves a pull request from `topic` to `main`: one commit deep, at their
/// merge. Returns the repository on GitHub.
fn check_out_merge(scene: &mut Scene) -> PathBuf {
    let site = scene.world.repo(PUBLIC, &[("shared", "one\n")]);
    git(&site, &["checkout", "-qb", "topic"]);
    std::fs::write(site.join("of-topic"), "one\n").unwrap();
    commit(&site);
    git(&site, &["checkout", "-q", "main"]);
    std::fs::write(site.join("of-main"), "one\n").unwrap();
    commit(&site);
    git(&site, &["checkout", "-q", "--detach"]);
    git(&site, &["merge", "-q", "--no-edit", "topic"]);
    git(&site, &["update-ref", "refs/pull/1/merge", "HEAD"]);
    git(&site, &["checkout", "-q", "main"]);
    let work = scene.world.path("work");
    git(&work, &["init", "-q"]);
    git(&work, &["fetch", "-q", "--depth=1", site.to_str().unwrap(), "refs/pull/1/merge"]);
    git(&work, &["checkout", "-q", "FETCH_HEAD"]);
    scene.github.world().repos.get_mut(PUBLIC).unwrap().git = Some(site.clone());
    let pull = json!({"number": 1, "base": {"ref": "main"}, "head": {"ref": "topic"}});
    scene.world.write("event.json", json!({"pull_request": pull}).to_string());
    site
}

#[test]
fn changes_to_a_merge_commit_go_to_the_branch_that_they_fit() {
    for (file, expected) in [("shared", "topic"), ("of-topic", "topic"), ("of-main", "main")] {
        let mut scene = Scene::new("confidential", "{create-pull-request: }");
        let site = check_out_merge(&mut scene);
        let (base, branch) = scene.pull_request(&format!("open('{file}', 'w').write('two')"));
        assert_eq!(base, expected);
        assert_eq!(git(&site, &["rev-list", "--count", &format!("{base}..{branch}")]), "1");
        assert_eq!(git(&site, &["diff", "--name-only", &base, &branch]), file);
    }
}

#[test]
fn changes_to_a_merge_commit_are_pushed_to_the_pull_request_without_its_base() {
    let mut scene = Scene::new("confidential", "{push-to-pull-request-branch: }");
    let site = check_out_merge(&mut scene);
    let pull = json!({"pull_request": {}, "head": "topic", "base": "main"});
    scene.github.world().repos.get_mut(PUBLIC).unwrap().issues[0] = pull;
    let script = "
open('of-topic', 'w').write('two')
assert not call('push_to_pull_request_branch', message='Mend')['isError']";
    scene.run(&[], &format!("{CLIENT}{script}"));
    scene.pinhole(&["apply", "--export", "../export.json"]);
    scene.pinhole(&["apply", "--from", "../export.json"]);
    assert_eq!(git(&site, &["show", "--format=%s", "--name-only", "topic"]), "Mend\n\nof-topic");
    assert_eq!(git(&site, &["ls-tree", "--name-only", "topic", "of-main"]), "");
}
