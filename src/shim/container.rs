//! A running container, seen from the shim.
//!
//! It guarantees that the container is in its cgroup before any of its code runs, and that every
//! process in it is dead once the [`Container`] is dropped. It relies on libcontainer to build what
//! the OCI configuration describes, and on the kernel to kill a PID namespace with its first
//! process.
//!
//! The fork and the cgroup are Pinhole's own. libcontainer's cgroup manager would join every v1
//! hierarchy at one path from the root, and would carry on without limits where a user may set
//! none.

use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use libcgroups::common::CgroupConfig;
use libcontainer::notify_socket::{NotifyListener, NotifySocket};
use libcontainer::process::args::{ContainerArgs, ContainerType};
use libcontainer::process::channel::{init_channel, main_channel};
use libcontainer::process::init::container_init_process;
use libcontainer::process::init::error::InitProcessError;
use libcontainer::syscall::syscall::SyscallType;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;
use oci_spec::runtime::{LinuxNamespaceType, Spec};

use super::cgroup::Membership;
use super::init::{Init, SNAPSHOT_INSIDE};
use super::network::Network;
use super::watch::Caller;
use super::{Ahead, host, sys};

/// What a container is made from, with real paths in its configuration.
pub struct Plan<'a> {
    pub spec: Spec,
    pub init: Init,
    pub rootfs: &'a Path,
    pub network: &'a Network,
    pub cgroup: Option<&'a Membership>,
    /// Standard input, output and error; `None` is inherited.
    pub stdio: [Option<OwnedFd>; 3],
}

/// Dropping it kills every process inside, and waits until they are gone.
pub struct Container {
    pid: Pid,
    exited: OwnedFd,
    reaped: bool,
}

impl Container {
    /// Returns once the workload is executing, with a descriptor from inside: an enclave's
    /// `/query`, or the primary agent's terminal. After an error, the workload has not run. An
    /// enclave that is started `ahead` waits for its call in here.
    pub fn start(plan: Plan, ahead: Option<(&mut Ahead, &Caller)>) -> Result<(Self, OwnedFd)> {
        let rootfs = plan.rootfs;
        Self::spawn(plan, ahead).map_err(|failure| {
            host::may_execute(rootfs).err().unwrap_or_else(|| host::explain(failure))
        })
    }

    /// Takes charge of a process from [`sys::spawn_init`].
    pub(super) fn of(pid: Pid) -> Result<Self> {
        Ok(Self { pid, exited: sys::pidfd(pid)?, reaped: false })
    }

    fn spawn(plan: Plan, ahead: Option<(&mut Ahead, &Caller)>) -> Result<(Self, OwnedFd)> {
        let (outside, inside) = UnixStream::pair()?;
        let mut outside = Some(outside);
        let unified = plan.cgroup.map(Membership::unified).transpose()?.flatten();
        let pid = sys::spawn_init(unified.as_ref().map(AsFd::as_fd), || {
            // Init learns of the shim's death by writing to this socket, so it must not hold both
            // ends.
            outside.take();
            let inside = Rc::new(inside);
            let Err(error) = build(plan, &inside) else { return 0 };
            report(&inside, &error)
        })
        .context("cannot make a PID namespace")?;
        let mut container = Self::of(pid)?;

        // The socket closes when the workload is executed, or carries the reason why it was not.
        let mut outside = outside.context("the socket to the container is gone")?;
        let mut inner_fd = sys::receive_fd(&outside)?;
        if let Some((ahead, caller)) = ahead
            && let Some(mount_namespace) = inner_fd.take()
        {
            ahead.wait_for_call(caller)?;
            ahead.hand_over(mount_namespace.as_fd(), SNAPSHOT_INSIDE.as_ref(), &outside)?;
            inner_fd = sys::receive_fd(&outside)?;
        }
        let mut failure = String::new();
        outside.read_to_string(&mut failure)?;
        match (inner_fd, failure.trim()) {
            (Some(inner_fd), "") => Ok((container, inner_fd)),
            (None, "") if container.wait()? == 128 + libc::SIGSYS => {
                bail!("the container was killed by SIGSYS while starting")
            }
            (None, "") => bail!("the container died while starting; is memory-limit too low?"),
            (_, failure) => bail!("cannot start the container: {failure}"),
        }
    }

    /// Readable once the workload has ended.
    pub fn exited(&self) -> BorrowedFd<'_> {
        self.exited.as_fd()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(self.pid, signal)?)
    }

    /// The workload's status, or 128 plus the signal that ended it. The kernel reports the end of
    /// a namespace's init only after that of every other process in it.
    pub fn wait(&mut self) -> Result<i32> {
        let status = waitpid(self.pid, None)?;
        self.reaped = true;
        Ok(exit_code(status))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if !self.reaped && self.signal(Signal::SIGKILL).is_ok() {
            let _ = self.wait();
        }
    }
}

pub(super) fn exit_code(status: WaitStatus) -> i32 {
    match status {
        WaitStatus::Exited(_, code) => code,
        WaitStatus::Signaled(_, signal, _) => 128 + signal as i32,
        _ => 255,
    }
}

/// Tells the shim why the workload did not start, and returns the status to exit with. The message
/// starts with a space, because the shim uses up the first byte when it looks for a descriptor.
pub(super) fn report(mut shim: &UnixStream, error: &anyhow::Error) -> i32 {
    let _ = write!(shim, " {error:#}");
    127
}

/// Runs as PID 1, and returns only with an error.
fn build(mut plan: Plan, shim: &Rc<UnixStream>) -> Result<()> {
    set_pdeathsig(Signal::SIGKILL)?;
    if let Some(cgroup) = plan.cgroup {
        cgroup.join()?;
    }
    if let Some(jail) = &plan.init.jail {
        jail.mount_proc()?;
    }
    // The container inherits the shim's network namespace, which `plan.network` shows to be new.
    let Network { .. } = plan.network;
    let linux = plan.spec.linux_mut().iter_mut();
    for namespaces in linux.filter_map(|linux| linux.namespaces_mut().as_mut()) {
        namespaces.retain(|namespace| namespace.typ() != LinuxNamespaceType::Network);
    }
    let [stdin, stdout, stderr] = plan.stdio.map(|fd| fd.map(IntoRawFd::into_raw_fd));
    let args = ContainerArgs {
        container_type: ContainerType::InitContainer,
        syscall: SyscallType::Linux,
        spec: Rc::new(plan.spec),
        rootfs: plan.rootfs.to_owned(),
        executor: plan.init.into_executor(Rc::clone(shim)),
        notify_listener: already_notified()?,
        stdin,
        stdout,
        stderr,
        preserve_fds: 0,
        no_pivot: false,
        // The rest is for the parts of libcontainer that are not used.
        cgroup_config: CgroupConfig {
            cgroup_path: PathBuf::new(),
            systemd_cgroup: false,
            container_name: String::new(),
        },
        console_socket: None,
        container: None,
        user_ns_config: None,
        pid_file: None,
        detached: false,
        as_sibling: false,
    };
    let ((mut ready, _unread), (_unsent, mut receiver)) = (main_channel()?, init_channel()?);
    let result = container_init_process(&args, &mut ready, &mut receiver);
    // libcontainer has already closed some descriptors in `args`, so dropping it would close them
    // twice.
    std::mem::forget(args);
    match result {
        Err(InitProcessError::Namespaces(error)) => {
            Err(error).context("the kernel gave no namespace")
        }
        result => Ok(result?),
    }
}

/// libcontainer waits on this socket between OCI's steps `create` and `start`. Pinhole needs no
/// pause there, so the message to start is sent in advance.
fn already_notified() -> Result<NotifyListener> {
    std::env::set_current_dir("/")?;
    let name = format!("pinhole-{:016x}", getrandom::u64()?);
    let path = std::env::temp_dir().join(name);
    let listener = NotifyListener::new(&path).context("cannot make a socket in TMPDIR")?;
    let notified = NotifySocket::new(&path).notify_container_start();
    std::fs::remove_file(&path)?;
    Ok(notified.map(|()| listener)?)
}
