//! What a snapshot holds, where it comes from, and how long it stays.

#[path = "../support/mod.rs"]
mod support;

mod copies;
mod damage;
#[path = "../support/git_server.rs"]
mod git_server;
mod history;
mod lfs;
mod service;
mod sources;
mod submodules;
mod tokens;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use support::{Ran, World, boolean, commit, finish, request, start};

const REPO: &str = "acme/billing";

/// A world with one repository, whose row in the workflow also has `keys`.
fn world(keys: &str) -> (World, PathBuf) {
    let mut world = World::empty();
    let repo = world.repo(REPO, &[]);
    set_keys(&world, keys);
    fs::create_dir(world.path("volume")).unwrap();
    fs::set_permissions(world.path("volume"), fs::Permissions::from_mode(0o700)).unwrap();
    (world, repo)
}

fn set_keys(world: &World, keys: &str) {
    let row = format!("{{repo: {REPO}, sensitivity: public, {keys}}}");
    world.workflow(&format!("enclaves:\n  - script:\n    repos: [{row}]"));
}

/// Stages into a volume, which needs no root file system, under a umask that hides everything.
fn stage(world: &World) -> Ran {
    finish(start(&mut world.shell(r#"umask 077 && "$0" stage --snapshots ../volume"#), ""))
}

/// Stages afresh, and returns the snapshot's files.
fn staged(world: &World) -> PathBuf {
    let folder = world.path("volume").join(REPO);
    let _ = fs::remove_dir_all(&folder);
    stage(world).succeeds();
    let trees = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().join("tree"));
    trees.filter_map(|tree| tree.canonicalize().ok()).next().unwrap()
}

/// Runs `pinhole ARGS` on a script that prints whether the Python expression `claim` is true.
fn ask(world: &World, args: &[&str], claim: &str) -> Ran {
    let script = format!(
        "import os, subprocess\nos.chdir('/query/repo')\n\
         sh = lambda line: subprocess.check_output(line, shell=True, text=True).strip()\n\
         print(str({claim}).lower())"
    );
    finish(start(&mut world.pinhole(args), &request(REPO, boolean(), &script).to_string()))
}

fn add(repo: &Path, file: &str, content: &str) -> String {
    fs::create_dir_all(repo.join(file).parent().unwrap()).unwrap();
    fs::write(repo.join(file), content).unwrap();
    commit(repo)
}

fn url(repo: &Path) -> String {
    format!("file://{}", repo.display())
}

/// The path of every file and link below `folder`, in order.
fn files(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.map(|file| file.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

/// From now on, counts the packs that git serves from `file://` URLs.
fn count_packs(world: &World) -> impl Fn() -> usize + use<> {
    let log = world.write("packs", "");
    let hook = format!("echo >>{}; exec", log.display());
    world.write("home/.gitconfig", format!("[uploadpack]\npackObjectsHook = \"{hook}\"\n"));
    move || fs::read(&log).unwrap().len()
}
