//! `pinhole run`, from inside its container.

#[path = "../support/mod.rs"]
mod support;

mod company;
mod counters;
mod egress;
mod engine;
mod freeze;
mod git;
mod imports;
mod interfaces;
mod isolation;
mod limits;
mod machine;
mod process;
mod servers;
mod toolchains;
mod tools;
mod watching;

use std::process::{Child, Command};

use support::{Ran, World, finish, start};

const REPO: &str = "acme/billing";
const CLIENT: &str = include_str!("client.py");

/// A world with one confidential repository, and `more` front matter.
fn world(more: &str) -> World {
    let world = World::new(&[(REPO, "confidential")], "");
    let entry = support::entry("script:", &[(REPO, "confidential")], "");
    world.workflow(&format!("enclaves:\n{entry}\n{more}"));
    world
}

/// The agent is Python: `script`, after the functions of `client.py`.
fn agent(world: &World, options: &[&str], script: &str) -> Command {
    let mut command = world.pinhole(&["run"]);
    command.args(options).args(["--", "python3", "-c", &format!("{CLIENT}\n{script}")]);
    command
}

fn launch(world: &World, options: &[&str], script: &str) -> Child {
    start(&mut agent(world, options, script), "")
}

/// For a script that checks things itself.
#[track_caller]
fn passes(world: &World, options: &[&str], script: &str) -> Ran {
    let ran = finish(launch(world, options, script));
    ran.succeeds();
    ran
}
