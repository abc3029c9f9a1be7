//! What an enclave's root file system holds, and what becomes of one that is damaged.
//!
//! Packages, registries and other kinds of host need other programs, and are in `e2e/roots`.

#[path = "../support/mod.rs"]
mod support;

mod damage;
mod programs;

use std::fs;
use std::path::PathBuf;

use support::{Ran, World, boolean, finish, request, start};

const REPO: &str = "acme/billing";

/// With a pool of its own, which a test may damage.
fn world(settings: &str) -> World {
    let world = World::new(&[(REPO, "internal")], &format!("timeout: 600\n{settings}"));
    fs::remove_file(world.path("state/rootfs")).unwrap();
    world
}

fn pool(world: &World) -> Option<PathBuf> {
    let entries = fs::read_dir(world.path("state/rootfs")).ok()?.flatten();
    entries.map(|entry| entry.path()).find(|path| path.is_dir())
}

/// Runs `pinhole COMMAND` on a script, with the world's `bin` first on `PATH`.
fn ask(world: &World, command: &[&str], script: &str) -> Ran {
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    let request = request(REPO, boolean(), script).to_string();
    finish(start(world.pinhole(command).env("PATH", path), &request))
}
