use std::fs;
use std::process::Command;

use crate::support::{entry, finish, git, start};
use crate::{REPO, add, count_packs, files, set_keys, stage, staged, url, world};

#[test]
fn a_partial_clone_is_completed_by_one_fetch_and_left_as_it_was() {
    for (filter, keys) in [
        ("blob:none", ""),
        ("tree:0", ""),
        ("blob:none", "history: true"),
        ("tree:0", "history: true"),
    ] {
        let (mut world, repo) = world(keys);
        for index in 0..3 {
            add(&repo, &format!("deep/er/{index}"), &index.to_string());
        }
        git(&repo, &["config", "uploadpack.allowFilter", "true"]);
        let filter = format!("--filter={filter}");
        git(&world.path(""), &["clone", "-q", "--no-checkout", &filter, &url(&repo), "partial"]);
        let clone = world.path("partial");
        world.source(REPO, clone.to_str().unwrap());
        let state = || (files(&clone), fs::read(clone.join(".git/config")).unwrap());
        let (before, packs) = (state(), count_packs(&world));
        let tree = staged(&world);
        assert_eq!(fs::read_to_string(tree.join("deep/er/2")).unwrap(), "2");
        assert_eq!((packs(), state()), (1, before), "{filter} {keys}");
    }
}

#[test]
fn a_partial_clone_needs_its_remote_only_for_what_it_lacks() {
    let (mut world, repo) = world("");
    add(&repo, "README.md", "second");
    git(&repo, &["config", "uploadpack.allowFilter", "true"]);
    git(&world.path(""), &["clone", "-q", "--filter=blob:none", &url(&repo), "partial"]);
    fs::remove_dir_all(repo).unwrap();
    world.source(REPO, world.path("partial").to_str().unwrap());
    stage(&world).succeeds();
    set_keys(&world, "history: true");
    assert_eq!(stage(&world).says("is a partial clone").code, 2);
}

#[test]
fn a_small_commit_that_stands_for_billions_of_files_is_refused() {
    let (mut world, repo) = world("history: true");
    let mut entry = format!("100644 blob {}", git(&repo, &["rev-parse", "HEAD:README.md"]));
    let mut tree = String::new();
    for _ in 0..15 {
        let listing: String = (0..10).map(|name| format!("{entry}\t{name:0250}\n")).collect();
        tree = finish(start(Command::new("git").current_dir(&repo).arg("mktree"), &listing)).stdout;
        entry = format!("040000 tree {tree}");
    }
    let commit = git(&repo, &["commit-tree", "-m", "many", &tree]);
    world.source(REPO, &format!("{}#{commit}", repo.display()));
    assert_eq!(stage(&world).says("has too many files").code, 2);
}

#[test]
fn a_hook_that_starts_pinhole_does_not_lead_it_to_another_repository() {
    let (mut world, repo) = world("history: true");
    let other = world.repo("acme/other", &[("other", "")]).join(".git");
    let mut stage = world.pinhole(&["stage", "--snapshots", "../volume"]);
    stage.env("GIT_DIR", &other).env("GIT_COMMON_DIR", &other);
    stage
        .env("GIT_OBJECT_DIRECTORY", other.join("objects"))
        .env("GIT_INDEX_FILE", other.join("new"));
    let ran = finish(start(&mut stage, ""));
    assert!(ran.succeeds().stdout.contains(&git(&repo, &["rev-parse", "HEAD"])));
    assert!(!other.join("new").exists());
}

#[test]
fn more_repositories_than_descriptors_are_fetched_once_and_not_again() {
    const COUNT: usize = 120;
    let (mut world, repo) = world("");
    let names: Vec<_> = (0..COUNT).map(|index| format!("acme/r{index}")).collect();
    names.iter().for_each(|name| world.source(name, &url(&repo)));
    let repos: Vec<_> = names.iter().map(|name| (name.as_str(), "internal")).collect();
    world.workflow(&format!("enclaves:\n{}", entry("script: {}", &repos, "")));
    let packs = count_packs(&world);
    for _ in 0..2 {
        let stage = r#"ulimit -n 110 && "$0" stage --snapshots ../volume"#;
        finish(start(&mut world.shell(stage), "")).succeeds();
        assert_eq!(packs(), COUNT);
    }
}
