//! Init: PID 1 of a container, from the moment that libcontainer has built it and dropped every
//! privilege. It starts the workload, passes signals on to it, and exits with its status.
//!
//! It guarantees that the workload is executed only after all of `confine` has been applied, that
//! an enclave's snapshot is mounted read-only, and that the container dies with the shim. It relies
//! on libcontainer for the mounts, the user and the capabilities, and on the kernel's parent-death
//! signal.
//!
//! The workload is a child and not PID 1 itself, because it could otherwise clear that signal, by
//! calling exec in a thread.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use libcontainer::workload::{
    Executor, ExecutorError, ExecutorSetEnvsError, ExecutorValidationError,
};
use nix::pty::openpty;
use nix::sys::prctl::{set_dumpable, set_pdeathsig};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::stat::{fstat, stat};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::sys::termios::tcgetattr;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, setsid};
use oci_spec::runtime::{Process, Spec};

use super::container::{exit_code, report};
use super::primary::Jail;
use super::{PASSED_ON, ahead, confine, sys};
use crate::bundle::{Bundle, Role};

pub(super) const SNAPSHOT_INSIDE: &str = "/query/repo";

#[derive(Clone)]
pub struct Init {
    pub bundle: Rc<Bundle>,
    /// Present for the primary agent, and for no enclave.
    pub jail: Option<Rc<Jail>>,
    /// Whether the enclave is started [`ahead`] of its call.
    pub is_ahead: bool,
}

#[derive(Clone)]
struct InitExecutor {
    init: Init,
    shim: Rc<UnixStream>,
}

impl Init {
    pub(super) fn into_executor(self, shim: Rc<UnixStream>) -> Box<dyn Executor> {
        Box::new(InitExecutor { init: self, shim })
    }

    fn run(&self, process: &Process, shim: &UnixStream) -> Result<Infallible> {
        // The change of user cleared the parent-death signal, so it is set again. If the shim died
        // in between, `send_fd` below fails.
        set_pdeathsig(Signal::SIGKILL)?;
        if self.is_ahead {
            return self.run_ahead(process, shim);
        }
        let for_shim = match process.terminal() {
            Some(true) => open_terminal()?,
            _ if self.bundle.role == Role::Primary => File::open("/")?.into(),
            _ => open_query()?,
        };
        sys::send_fd(shim, for_shim.as_fd())?;
        // This process is a copy of the shim, so the workload must not see into it.
        set_dumpable(false)?;
        if let Some(jail) = &self.jail {
            jail.furnish()?;
        }
        if let Some((path, content)) = &self.bundle.task {
            fs::write(path, content).context("the task does not fit; raise tmpfs-limit")?;
        }
        if let Some(arguments) = &self.bundle.arguments {
            fs::write(crate::bundle::ARGUMENTS, arguments)
                .context("the arguments do not fit; raise tmpfs-limit")?;
        }

        // The shim starts the timeout once init has closed its end of their socket.
        sys::close_all_and_finish(reap, self.start_workload(process, shim)?)
    }

    /// The same steps, but Python starts first, and the snapshot and the files come later.
    fn run_ahead(&self, process: &Process, shim: &UnixStream) -> Result<Infallible> {
        set_dumpable(false)?;
        fs::create_dir(SNAPSHOT_INSIDE)?;
        ahead::make_stand_in()?;
        let python = self.start_workload(process, shim)?;
        ahead::park(python)?;
        sys::send_fd(shim, File::open("/proc/self/ns/mnt")?.as_fd())?;
        ahead::take_call(shim, python)?;
        sys::send_fd(shim, open_query()?.as_fd())?;
        let resume = |python| kill(python, Signal::SIGCONT).map_or(255, |()| reap(python));
        sys::close_all_and_finish(resume, python)
    }

    fn start_workload(&self, process: &Process, shim: &UnixStream) -> Result<Pid> {
        sys::check_close_range().context("cannot call close_range")?;
        handled_signals().thread_block()?;
        Ok(sys::spawn_workload(|| {
            let Err(error) = self.execute(process);
            report(shim, &error)
        })?)
    }

    fn execute(&self, process: &Process) -> Result<Infallible> {
        let (program, args) = process
            .args()
            .as_deref()
            .and_then(<[_]>::split_first)
            .context("there is no command")?;
        let variables = process.env().iter().flatten().filter_map(|pair| pair.split_once('='));
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(variables);

        // libcontainer replaces the host's /dev/null with the container's own, but opens it only
        // for reading. A write would fail, so it is opened again here.
        let null = stat("/dev/null")?.st_rdev;
        if fstat(io::stdout())?.st_rdev == null {
            command.stdout(Stdio::null());
        }
        if fstat(io::stderr())?.st_rdev == null {
            command.stderr(Stdio::null());
        }

        if process.terminal() == Some(true) {
            sys::take_terminal(standard_terminal().context("there is no terminal")?.as_fd())?;
        } else if self.bundle.role == Role::Primary {
            setsid()?;
        }
        SigSet::empty().thread_set_mask()?;
        confine::limit(process.rlimits().as_deref().unwrap_or_default())?;
        confine::landlock(&self.bundle.landlock)?;
        match &self.jail {
            Some(jail) => jail.install(&self.bundle.filter)?,
            None => confine::seccomp(&self.bundle.filter)?,
        }
        Err(command.exec()).with_context(|| format!("cannot run {program}"))
    }
}

/// Checks that the snapshot is readable and read-only. Then opens `/query`, through which the shim
/// reads the answer's file after the container has gone.
fn open_query() -> Result<OwnedFd> {
    fs::read_dir(SNAPSHOT_INSIDE).context(
        "the enclave's user cannot read the snapshot; make it readable with `chmod -R a+rX`",
    )?;
    let read_only = statvfs(SNAPSHOT_INSIDE)?.flags().contains(FsFlags::ST_RDONLY);
    ensure!(read_only, "the snapshot's mount is not read-only");
    Ok(File::open("/query")?.into())
}

/// A copy of whichever of standard output, error and input is a terminal.
pub fn standard_terminal() -> Option<OwnedFd> {
    let (output, error, input) = (io::stdout(), io::stderr(), io::stdin());
    let terminal =
        [output.as_fd(), error.as_fd(), input.as_fd()].into_iter().find(|fd| fd.is_terminal());
    terminal?.try_clone_to_owned().ok()
}

/// Replaces the operator's terminal with one of the container's own, and returns its other end.
fn open_terminal() -> Result<OwnedFd> {
    let outer = standard_terminal().context("there is no terminal")?;
    let pair = openpty(&sys::window_size(outer.as_fd())?, &tcgetattr(&outer)?)?;
    if io::stdin().is_terminal() {
        dup2_stdin(&pair.slave)?;
    }
    if io::stdout().is_terminal() {
        dup2_stdout(&pair.slave)?;
    }
    if io::stderr().is_terminal() {
        dup2_stderr(&pair.slave)?;
    }
    // The workload must not inherit the other end, and only a copy is closed on exec.
    Ok(pair.master.try_clone()?)
}

fn handled_signals() -> SigSet {
    PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect()
}

/// Passes signals on and collects orphans, until the workload ends.
fn reap(workload: Pid) -> i32 {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => match handled_signals().wait() {
                Ok(Signal::SIGCHLD) | Err(_) => {}
                // As from a terminal, these go to the whole job.
                Ok(signal @ (Signal::SIGINT | Signal::SIGQUIT | Signal::SIGHUP))
                    if killpg(workload, signal).is_ok() => {}
                Ok(signal) => drop(kill(workload, signal)),
            },
            Ok(status) if status.pid() == Some(workload) => return exit_code(status),
            Err(nix::Error::ECHILD) => return 255,
            _ => {}
        }
    }
}

impl Executor for InitExecutor {
    fn validate(&self, _: &Spec) -> Result<(), ExecutorValidationError> {
        Ok(())
    }

    /// The workload gets exactly the configuration's variables, when it is executed.
    fn setup_envs(&self, _: HashMap<String, String>) -> Result<(), ExecutorSetEnvsError> {
        Ok(())
    }

    fn exec(&self, spec: &Spec) -> Result<(), ExecutorError> {
        let process = spec.process().as_ref().ok_or(ExecutorError::InvalidArg)?;
        let Err(error) = self.init.run(process, &self.shim);
        Err(ExecutorError::Other(format!("{error:#}")))
    }
}
