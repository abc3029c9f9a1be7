//! The starter set of named questions, and `pinhole init`, which writes it.

#[path = "../support/mod.rs"]
mod support;

mod init;
mod scripts;

use support::World;

/// Runs `pinhole init` with these arguments, and makes what it prints the world's workflow.
fn init(world: &World, args: &[&str]) -> String {
    let workflow = world.run(&[&["init"], args].concat()).succeeds().stdout.clone();
    world.write("workflow.md", &workflow);
    workflow
}
