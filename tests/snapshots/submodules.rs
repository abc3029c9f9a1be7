use std::fs;
use std::path::Path;

use crate::support::{TRUE, World, boolean, git, request};
use crate::{REPO, add, ask, count_packs, files, set_keys, stage, staged, url, world};

/// Commits the present commit of `inner` as a submodule of `outer`, which says that it is at `url`.
fn link(outer: &Path, path: &str, inner: &Path, url: &str) {
    for (key, value) in [("path", path), ("url", url)] {
        git(outer, &["config", "-f", ".gitmodules", &format!("submodule.{path}.{key}"), value]);
    }
    let entry = format!("160000,{},{path}", git(inner, &["rev-parse", "HEAD"]));
    git(outer, &["update-index", "--add", "--cacheinfo", &entry, ".gitmodules"]);
    git(outer, &["commit", "-qm", "link"]);
}

#[test]
fn only_listed_submodules_are_fetched_and_from_their_own_source() {
    let (mut world, repo) = world("history: true, submodules: [acme/lib, acme/deep, acme/absent]");
    let [lib, deep, other] = ["acme/lib", "acme/deep", "acme/other"].map(|name| {
        let path = world.repo(name, &[("name", name)]);
        world.source(name, &url(&path));
        path
    });
    link(&lib, "deep", &deep, "../deep.git");
    link(&lib, "other", &other, &url(&other));
    link(&repo, "vendor/lib v1.0", &lib, "http://127.0.0.1:1/acme/lib.git");
    link(&repo, "other", &other, &url(&other));
    add(&lib, "later", "");

    let packs = count_packs(&world);
    let ran = stage(&world);
    ran.succeeds().says("does not list").says("acme/absent is not a submodule");
    assert!(!ran.says("--source names acme/other").stderr.contains("--source names acme/lib"));
    assert_eq!(packs(), 2);
    let tree = staged(&world);
    assert_eq!(
        files(&tree.join("vendor/lib v1.0")),
        [".gitmodules", "README.md", "deep/README.md", "deep/name", "name"]
    );
    assert_eq!(fs::read_dir(tree.join("other")).unwrap().count(), 0);
    assert_eq!(git(&tree, &["status", "--porcelain"]), "");
}

#[test]
fn a_listed_submodule_that_cannot_be_had_is_a_fault() {
    let (mut world, repo) = world("submodules: [acme/lib]");
    let lib = world.repo("acme/lib", &[("name", "lib")]);
    link(&repo, "lib", &lib, "../lib");
    world.source("acme/lib", "http://127.0.0.1:1/acme/lib");
    assert_eq!(stage(&world).says("cannot fill in the submodule acme/lib").code, 2);
}

#[test]
fn a_metered_or_sealed_repository_is_never_filled_in() {
    for class in ["internal", "confidential", "sealed"] {
        let (mut world, repo) = world("");
        let lib = world.repo("acme/lib", &[]);
        link(&repo, "lib", &lib, "../lib");
        world.workflow(&format!(
            "enclaves:\n  - script:\n    repos:\n      - {{repo: acme/lib, sensitivity: {class}}}\n      \
             - {{repo: {REPO}, sensitivity: public, submodules: [Acme/Lib]}}"
        ));
        stage(&world).is(2, "").says("remove it from `submodules`");
        assert_eq!(files(&world.path("volume")), [""; 0]);
    }
}

#[test]
fn a_repository_that_is_metered_in_the_run_is_not_filled_in_by_a_later_workflow() {
    let mut world = World::new(&[("acme/lib", "confidential")], "");
    let (repo, lib) = (world.repo(REPO, &[]), world.path("repos/acme/lib"));
    link(&repo, "lib", &lib, "../lib");
    world.call(&[], &request("acme/lib", boolean(), "print('true')")).is(0, TRUE);
    set_keys(&world, "submodules: [acme/lib]");
    let is_filled = "os.path.exists('lib/README.md')";
    ask(&world, &["call"], is_filled).is(2, "").says("acme/lib is confidential in run default");
    ask(&world, &["call", "--run", "next"], is_filled).is(0, TRUE);
}
