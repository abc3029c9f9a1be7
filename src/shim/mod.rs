//! The shim: the process that builds one container, watches it, and destroys it.
//!
//! In order, it makes the namespaces and the cgroup ([`enclave`]), has libcontainer build the
//! container ([`container`]), confines the workload ([`init`], [`confine`]), watches it
//! ([`watch`]), and validates its output. The *workload* is the program that the container is there
//! to run: a script, an agent's engine, or the primary agent. With `runtime: gvisor`, [`gvisor`]
//! builds and confines instead. A script's enclave may also be built [`ahead`] of its call.
//!
//! It guarantees that a workload runs fully confined or not at all, and that all it reports of an
//! enclave is a validated answer or the cause of a failure, unless its caller asks for more, as a
//! trial or a rehearsal does. It relies on the kernel, on libcontainer, and on its caller to charge
//! for the answer and to delay it until a mark. It has a single thread until the container is
//! built, because building one takes a fork.

mod ahead;
pub mod cgroup;
mod confine;
mod container;
mod enclave;
pub mod gvisor;
pub mod host;
mod init;
mod launch;
mod network;
pub mod primary;
mod privilege;
mod relay;
mod sys;
mod transcript;
mod watch;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::Signal;

pub use ahead::Ahead;
pub use confine::landlock_version;
pub use enclave::Enclave;
pub use init::standard_terminal;
pub use launch::{Launch, Task};
pub use sys::allocator::return_large_blocks;
pub use sys::answering::{add_watch, inotify};
pub use sys::names::use_builtin_name_services;
pub use sys::{close_inherited, receive_fd, send_fd, set_window_size, window_size};
pub use transcript::Transcript;
pub use watch::PASSED_ON;

use crate::bundle::{Bundle, Role, Workload};
use crate::cause::Verdict;
use crate::disclosure::Schema;
use crate::values::Limits;

/// What a shim may take, beyond its enclave's timeout, to build the container and to clean up.
/// Whoever started the shim kills it after that.
pub const GRACE: Duration = Duration::from_secs(5);

/// An enclave whose root and command come from a container image.
pub struct Image {
    pub rootfs: PathBuf,
    pub snapshot: PathBuf,
    pub command: Vec<String>,
    pub schema: Schema,
    pub limits: Limits,
}

/// Runs an image as a script enclave is run. After an error, nothing has run.
pub fn run_image(image: Image) -> Result<Verdict> {
    let bundle = Bundle::enclave(Workload::Command(Role::Script, image.command), &image.limits)?;
    Enclave::new(bundle, &image.rootfs, &image.snapshot, &image.limits).run(&image.schema)
}

/// A command that starts Pinhole itself, even if its file has been replaced since. Only the
/// variables listed here are passed on, so a shim never holds a key or a token.
pub fn command() -> Command {
    let mut command = Command::new("/proc/self/exe");
    let passed = |name| Some((name, std::env::var_os(name)?));
    let variables =
        ["PATH", "TMPDIR", "XDG_RUNTIME_DIR", "PINHOLE_LOG"].into_iter().filter_map(passed);
    command.arg0("pinhole").env_clear().envs(variables);
    command
}

/// Runs a shim from [`command`] to its end. Returns what it printed, or fails with its message.
pub fn output(shim: &mut Command) -> Result<Vec<u8>> {
    let ran = shim.stdin(Stdio::null()).output();
    let ran = ran.context("cannot start the shim").map_err(host::explain)?;
    if let Some(signal) = ran.status.signal() {
        let name = Signal::try_from(signal).map_or("a signal", Signal::as_str);
        return Err(host::explain(anyhow!("the shim was killed by {name}")));
    }
    ensure!(ran.status.success(), "{}", error_message(&String::from_utf8_lossy(&ran.stderr)));
    Ok(ran.stdout)
}

/// Kills a shim, and with it the enclave. A shim that is already exiting keeps its own status.
pub fn end(mut shim: Child) -> Result<ExitStatus> {
    shim.kill()?;
    let status = shim.wait()?;
    if status.signal().is_some() {
        // A shim that was killed has left its cgroup behind.
        cgroup::Parent::find().iter().for_each(cgroup::Parent::sweep);
    }
    Ok(status)
}

/// Why a shim failed: the last line of its standard error.
pub fn error_message(stderr: &str) -> &str {
    stderr.lines().last().unwrap_or_default().trim_start_matches("pinhole: ")
}
