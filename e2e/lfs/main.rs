//! `lfs: true` with the real git-lfs. `e2e/lfs/run` installs it.

#[path = "../../tests/support/git_server.rs"]
mod git_server;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use git_server::{GitServer, Serves, TOKEN};
use support::{Ran, TRUE, World, boolean, commit, finish, git, request, start};

const REPO: &str = "acme/billing";
const MODEL: &str = "models/private name.bin";

/// A repository whose `MODEL` git-lfs has stored twice. `keys` are added to its row in the workflow.
fn world(keys: &str) -> (World, PathBuf) {
    let mut world = World::empty();
    let repo = lfs_repo(&mut world, REPO, "old weights");
    fs::write(repo.join(MODEL), "weights").unwrap();
    commit(&repo);
    assert!(git(&repo, &["show", &format!("HEAD:{MODEL}")]).starts_with("version https://"));
    let row = format!("{{repo: {REPO}, sensitivity: public, lfs: true, {keys}}}");
    world.workflow(&format!("enclaves:\n  - script:\n    repos: [{row}]"));
    (world, repo)
}

fn lfs_repo(world: &mut World, name: &str, content: &str) -> PathBuf {
    let repo = world.repo(name, &[]);
    git(&repo, &["lfs", "install", "--local"]);
    git(&repo, &["lfs", "track", "*.bin"]);
    world.write(&format!("repos/{name}/{MODEL}"), content);
    commit(&repo);
    repo
}

/// Asks an enclave whether `file` holds `content`, with `server` in the place of GitHub.
fn holds(world: &World, server: &GitServer, file: &str, content: &str) -> Ran {
    let mut pinhole = world.pinhole(&["try"]);
    pinhole.env_remove("PINHOLE_SOURCE");
    pinhole.envs([("GITHUB_SERVER_URL", server.url.as_str()), ("GH_TOKEN", TOKEN)]);
    finish(start(&mut pinhole, &question(file, content)))
}

fn question(file: &str, content: &str) -> String {
    let script = format!("print(str(open('repo/{file}').read() == '{content}').lower())");
    request(REPO, boolean(), &script).to_string()
}

fn private_server(world: &World) -> GitServer {
    GitServer::start(Serves::Private(world.path("repos")))
}

fn remove_lfs_content(repo: &Path) {
    fs::remove_dir_all(repo.join(".git/lfs/objects")).unwrap();
}

#[test]
fn only_the_content_of_the_commit_is_fetched_and_not_from_where_lfsconfig_says() {
    for keys in ["", "history: true"] {
        let (world, repo) = world(keys);
        let server = private_server(&world);
        let [storage, named] =
            [(); 2].map(|()| GitServer::start(Serves::Public(world.path("repos"))));
        server.keep_lfs_content_at(&storage);
        let config = format!("[lfs]\nurl = {}/{REPO}.git/info/lfs\nfetchexclude = *\n", named.url);
        fs::write(repo.join(".lfsconfig"), config).unwrap();
        commit(&repo);
        // The operator's own settings leave nothing out, and keep nothing elsewhere.
        let elsewhere = world.path("elsewhere");
        let settings = format!("[lfs]\nfetchexclude = *\nstorage = {}\n", elsewhere.display());
        world.write("home/.gitconfig", settings);

        holds(&world, &server, MODEL, "weights").is(0, TRUE);
        assert_eq!((storage.count("/content/"), named.count("/")), (1, 0));
        assert!(!storage.has_seen_the_token() && !elsewhere.exists());
    }
}

#[test]
fn the_token_does_not_go_to_another_server_that_holds_the_content() {
    let (world, _) = world("");
    let (server, storage) = (private_server(&world), private_server(&world));
    server.keep_lfs_content_at(&storage);
    world.write("home/.gitconfig", "[lfs \"transfer\"]\nmaxretries = 1\n");
    holds(&world, &server, MODEL, "weights").is(2, "").says("cannot fetch the content");
    assert!(storage.count("/content/") > 0 && !storage.has_seen_the_token());
}

#[test]
fn content_that_the_server_lacks_is_a_fault_that_names_no_file() {
    let (world, repo) = world("");
    remove_lfs_content(&repo);
    let ran = holds(&world, &private_server(&world), MODEL, "weights");
    assert!(!ran.is(2, "").says("cannot fetch the content").stderr.contains("private name"));
}

#[test]
fn a_submodule_gets_its_content_too() {
    let (mut world, repo) = world("submodules: [acme/lib]");
    let lib = lfs_repo(&mut world, "acme/lib", "inner");
    git(&repo, &["clone", "-q", lib.to_str().unwrap(), "lib"]);
    git(&repo, &["submodule", "add", "-q", "../lib.git", "lib"]);
    git(&repo, &["commit", "-qm", "link"]);
    holds(&world, &private_server(&world), &format!("lib/{MODEL}"), "inner").is(0, TRUE);
}

#[test]
fn a_clone_on_this_machine_gives_its_content_by_path_and_by_url() {
    for scheme in ["", "file://"] {
        let (mut world, repo) = world("");
        world.source(REPO, &format!("{scheme}{}", repo.display()));
        finish(start(&mut world.pinhole(&["try"]), &question(MODEL, "weights"))).is(0, TRUE);
    }
}
