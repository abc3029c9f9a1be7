//! Staging over HTTP, and where the token may go.

use std::fs;

use crate::git_server::{GitServer, Serves, TOKEN};
use crate::support::{Ran, World, finish, git, start};
use crate::{REPO, add, files, world};

/// Stages with `site` as `GITHUB_SERVER_URL`.
fn stage(world: &World, site: &str) -> Ran {
    let mut stage = world.pinhole(&["stage", "--snapshots", "../volume"]);
    stage.envs([("GITHUB_SERVER_URL", site), ("GH_TOKEN", TOKEN), ("GITHUB_TOKEN", "other")]);
    finish(start(&mut stage, ""))
}

#[test]
fn the_token_goes_only_to_its_own_server_and_never_to_the_disk() {
    let (mut world, repo) = world("history: true");
    git(&repo, &["tag", "-am", "one", "v1"]);
    let tagged = git(&repo, &["rev-parse", "HEAD"]);
    add(&repo, "new", "");
    let server = GitServer::start(Serves::Private(world.path("repos")));
    world.source(REPO, &format!("{}/{REPO}.git#v1", server.url));
    world.write("home/.gitconfig", "[credential]\n\thelper = store\n");

    assert_eq!(stage(&world, "http://127.0.0.1:1").says("no access").code, 2);
    assert!(server.count("/") > 0 && !server.has_seen_the_token());
    assert!(stage(&world, &server.url).succeeds().stdout.contains(&tagged));
    for file in files(&world.path("")) {
        let content = fs::read(world.path(&file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains(TOKEN), "{file}");
    }
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_server() {
    let (mut world, _) = world("");
    let other = GitServer::start(Serves::Private(world.path("repos")));
    let server = GitServer::start(Serves::RedirectTo(other.url.clone()));
    world.source(REPO, &format!("{}/{REPO}.git", server.url));
    assert_eq!(stage(&world, &server.url).says("no access").code, 2);
    assert!(other.count("/") > 0 && !other.has_seen_the_token());
}
