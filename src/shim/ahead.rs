//! A script's enclave that is started ahead of its call, and waits for it.
//!
//! It is built from the same bundle as any other, less the snapshot and the script. A named pipe
//! stands in the script's place, so Python starts as always and blocks when it opens that. There it
//! is stopped. When the call comes, the shim mounts the snapshot, the script replaces the pipe, and
//! Python is continued. It then opens the path again, and finds an ordinary file.
//!
//! This guarantees that a waiting enclave has no snapshot and no caller's code, that it serves one
//! launch, and only one with the limits that it was built for. It relies on the kernel to keep a
//! stopped process from running.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::chown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, mkfifo};

use super::watch::Caller;
use super::{Launch, sys};
use crate::bundle::{NOBODY, SCRIPT};

/// How often to look whether Python has got as far as its script.
const LOOK_AGAIN: Duration = Duration::from_millis(1);

/// The shim's side. Its standard input is a socket, over which the broker sends two launches, each
/// as a file: one to build the enclave from, and later the call's. In between, the shim sends a byte
/// to say that it is ready.
pub struct Ahead {
    broker: UnixStream,
    /// The one that came last.
    pub launch: Launch,
}

impl Ahead {
    pub fn from_stdin() -> Result<Self> {
        let broker = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        Ok(Self { launch: receive_launch(&broker)?, broker })
    }

    /// Returns when the call has come.
    pub(super) fn wait_for_call(&mut self, caller: &Caller) -> Result<()> {
        self.broker.write_all(b" ")?;
        ensure!(caller.next_signal(self.broker.as_fd())?.is_none(), "stopped before any call");
        let call = receive_launch(&self.broker)?;
        ensure!(self.launch.is_built_like(&call), "the launch needs another kind of enclave");
        self.launch = call;
        Ok(())
    }

    /// Mounts the call's snapshot at `place` in the mount namespace of the enclave, and sends the
    /// rest to its first process.
    pub(super) fn hand_over(
        &self,
        namespace: BorrowedFd,
        place: &Path,
        mut inside: &UnixStream,
    ) -> Result<()> {
        let mount = || -> Result<()> {
            let snapshot = sys::read_only_copy(&self.launch.snapshot)?;
            // This thread then enters the namespace alone, and the shim stays where it is.
            unshare(CloneFlags::CLONE_FS)?;
            setns(namespace, CloneFlags::CLONE_NEWNS)?;
            Ok(sys::attach(snapshot, place)?)
        };
        let mounted = thread::scope(|scope| {
            let mounting = thread::Builder::new().spawn_scoped(scope, mount)?;
            mounting.join().map_err(|_| anyhow!("a thread panicked"))?
        });
        mounted.context("cannot mount the snapshot in a waiting enclave")?;
        inside.write_all(&serde_json::to_vec(&self.launch.bundle()?.inputs())?)?;
        Ok(inside.shutdown(Shutdown::Write)?)
    }
}

fn receive_launch(broker: &UnixStream) -> Result<Launch> {
    let file = File::from(sys::receive_fd(broker)?.context("the broker sent no launch")?);
    Launch::parse(&io::read_to_string(file)?).context("bad launch")
}

// The rest runs in the enclave's first process.

/// Comes before Python is started.
pub(super) fn make_stand_in() -> Result<()> {
    Ok(mkfifo(SCRIPT, Mode::from_bits_truncate(0o644))?)
}

/// Stops Python once it sleeps, which it first does at the stand-in. If it slept sooner, it only has
/// more of its start left for the call.
pub(super) fn park(python: Pid) -> Result<()> {
    // The file is hidden until `execve` has finished. The state follows the name, in brackets.
    let sleeps = || {
        fs::read_to_string(format!("/proc/{python}/stat")).is_ok_and(|stat| stat.contains(") S "))
    };
    let stop = || {
        while !sleeps() {
            ensure!(lives(python)?, "python3 did not wait for its script");
            thread::sleep(LOOK_AGAIN);
        }
        kill(python, Signal::SIGSTOP)?;
        let stopped = waitpid(python, Some(WaitPidFlag::WUNTRACED))?;
        ensure!(matches!(stopped, WaitStatus::Stopped(..)), "python3 ended before it was stopped");
        Ok(())
    };
    // Under gVisor the stop makes `open` fail, and an old Python does not try again. So it is
    // continued once now, when such a failure costs no call.
    stop()?;
    kill(python, Signal::SIGCONT)?;
    stop()
}

/// Waits for the call's files, and writes them. All that is then left is to continue Python.
pub(super) fn take_call(mut shim: impl Read, python: Pid) -> Result<()> {
    let mut sent = Vec::new();
    shim.read_to_end(&mut sent)?;
    let files: Vec<(String, String)> = serde_json::from_slice(&sent).context("no call came")?;
    ensure!(lives(python)?, "python3 died while it waited");
    fs::remove_file(SCRIPT)?;
    files.iter().try_for_each(|(path, content)| {
        fs::write(path, content)
            .and_then(|()| chown(path, Some(NOBODY), Some(NOBODY)))
            .with_context(|| format!("{path} does not fit; raise tmpfs-limit"))
    })
}

fn lives(python: Pid) -> Result<bool> {
    Ok(waitpid(python, Some(WaitPidFlag::WNOHANG))? == WaitStatus::StillAlive)
}
