//! Keeps the workspace off the paths that Pinhole searches for programs and libraries.
//!
//! The agent can write to the workspace. With an activated `.venv/bin` on `PATH`, it could put a
//! `git` there that Pinhole would then run outside the container. Guarantees that `PATH` and
//! `LD_LIBRARY_PATH` have no such folder. Relies on `leave_workspace` being called before
//! any program is started.

use std::env::{join_paths, split_paths, var_os};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::view::{holds_home, is_within};

/// Holds the operator's `PATH` once Pinhole's own differs from it.
const ORIGINAL: &str = "PINHOLE_AGENT_PATH";

/// If a search path leads into the current directory, executes this command again without that part.
pub fn leave_workspace() -> Result<()> {
    let workspace = std::env::current_dir().context("cannot find the current directory")?;
    if holds_home(&workspace) {
        // `run` refuses such a workspace, so no agent has written here.
        return Ok(());
    }
    let is_safe = |folder: &Path| folder.is_absolute() && !is_within(folder, &workspace);
    let mut again = Command::new("/proc/self/exe");
    for name in ["PATH", "LD_LIBRARY_PATH"] {
        let Some(value) = var_os(name) else { continue };
        let safe: Vec<_> = split_paths(&value).filter(|folder| is_safe(folder)).collect();
        if safe.is_empty() {
            again.env_remove(name);
        } else if safe.len() < split_paths(&value).count() {
            again.env(name, join_paths(safe)?);
        }
    }
    if again.get_envs().len() == 0 {
        return Ok(());
    }
    again.arg0("pinhole").args(std::env::args_os().skip(1)).env(ORIGINAL, for_agent());
    Err(again.exec()).context("cannot start again without the workspace on PATH")
}

/// The agent's `PATH`, which is the operator's with nothing taken out.
pub fn for_agent() -> OsString {
    var_os(ORIGINAL).or_else(|| var_os("PATH")).unwrap_or_default()
}
