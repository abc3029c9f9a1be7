//! The process that runs one enclave for a task. It is apart from the task's server because that
//! has threads, and a container can be built only from a process with one.
//!
//! It guarantees that the reply is all that it prints of an enclave, and relies on [`shim`] for the
//! confinement.

use std::io::{self, Write};
use std::process::{Child, Stdio};
use std::{env, fs};

use anyhow::{Result, bail};

use super::spec::Workload;
use crate::disclosure::Reply;
use crate::shim;

pub const ACTION: &str = "enclave";

/// Starts a worker on the current bundle. It cleans up and ends on SIGTERM, or with this process.
pub fn spawn(id: &str) -> io::Result<Child> {
    shim::command().args(["-id", id, ACTION]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()
}

/// Prints the reply. The cause of an error is dropped: a node's logs are often shipped elsewhere.
pub fn main() -> Result<()> {
    shim::close_inherited()?;
    let Workload::Enclave { image, .. } = Workload::load(&env::current_dir()?)? else {
        bail!("this bundle holds no enclave");
    };
    // containerd shields itself from the out-of-memory killer, and its children inherit that.
    const OOM_SCORE: &str = "/proc/self/oom_score_adj";
    if fs::read_to_string(OOM_SCORE)?.starts_with('-') {
        fs::write(OOM_SCORE, "0")?;
    }
    let verdict = shim::run_image(*image)?;
    Ok(write!(io::stdout(), "{}", Reply::from(verdict.ok()))?)
}
