//! The engine: the program in an agent enclave that talks to the model and runs its tools. It is
//! the built-in one, or an agent CLI such as Codex.
//!
//! [`run`] is the enclave's workload. It is confined like any script, and no guarantee depends on
//! it. Only `recipe` also runs on the host, when a root file system is built.

#![forbid(unsafe_code)]

mod builtin;
mod cli;
mod gateway;
mod recipe;
mod task;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

pub use recipe::{finish, libraries, parts};
pub use task::Task;

use gateway::Gateway;
use recipe::Recipe;

use crate::values::Wire;

/// Works on a task in the current directory. The final answer goes to standard output, and the
/// steps to standard error.
pub fn run(task_file: &Path) -> Result<()> {
    let task = Task::load(task_file)?;
    let url = std::env::var("PINHOLE_GATEWAY")
        .context("PINHOLE_GATEWAY is not set: this command is for an agent enclave to run")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let message = runtime.block_on(async {
        let gateway = Gateway::new(url)?;
        match Recipe::of(task.engine) {
            Some(recipe) => cli::run(&recipe, &task, &gateway).await,
            None => builtin::run(&task, &gateway, Path::new(".")).await,
        }
    })?;
    // No newline follows, since it would count against max-output-bytes.
    let mut stdout = io::stdout();
    stdout.write_all(task::answer_in(&message).as_bytes())?;
    Ok(stdout.flush()?)
}

/// Writes one step, shortened, to standard error, which `pinhole try` shows.
fn step(label: &str, text: &str) {
    const MAX_BYTES: usize = 1000;
    let text = text.trim();
    let shown = &text[..text.floor_char_boundary(MAX_BYTES)];
    let more = if shown.len() < text.len() { " …" } else { "" };
    eprintln!("{label}: {}{more}", shown.replace('\n', "\n  "));
}
