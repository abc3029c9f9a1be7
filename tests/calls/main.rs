//! The broker and its commands, with real repositories, enclaves and waiting.

#[path = "../support/mod.rs"]
mod support;

mod budget;
mod commands;
mod crashes;
mod manual;
mod staging;
mod stored;
mod sweep;
mod terminal;
mod timing;
mod token;

use serde_json::Value;
use support::{World, boolean, request};

const REPO: &str = "acme/billing";

fn world(sensitivity: &str) -> World {
    World::new(&[(REPO, sensitivity)], "")
}

/// A Boolean question.
fn asking(script: &str) -> Value {
    request(REPO, boolean(), script)
}

fn yes() -> Value {
    asking("print('true')")
}
