//! Runs one enclave: builds its container, reads its output, destroys it, and validates the output.
//!
//! It guarantees that the enclave's processes are dead and its cgroup is removed before a verdict
//! is returned, and that the output leaves only through the validator, unless the caller sets
//! `show_stderr` or `transcript`. It relies on the bundle for what the container may do, and on its
//! caller for a root file system that no other enclave is using.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{Mode, fstatat};
use oci_spec::runtime::{PosixRlimitBuilder, PosixRlimitType, Spec};

use super::cgroup::{Cgroup, Membership, Parent};
use super::container::{Container, Plan};
use super::init::Init;
use super::network::Network;
use super::transcript::{self, Transcript};
use super::watch::{self, Caller};
use super::{Ahead, gvisor, host, privilege, relay};
use crate::bundle::{Bundle, NOBODY, Role, SNAPSHOT};
use crate::cause::{Cause, Verdict};
use crate::disclosure::Schema;
use crate::values::{Limits, Runtime};

pub struct Enclave<'a> {
    bundle: Bundle,
    rootfs: &'a Path,
    snapshot: &'a Path,
    limits: &'a Limits,
    /// For an agent, the Unix socket of the proxy, to which its one port is relayed.
    pub proxy: Option<&'a Path>,
    /// Whether the enclave may run under per-process resource limits alone, if the host has no
    /// cgroup.
    pub allow_unlimited: bool,
    /// Whether the enclave's standard error goes to the shim's, as for `pinhole try`.
    pub show_stderr: bool,
    /// Receives what the enclave printed, for a rehearsal.
    pub transcript: Option<&'a mut Transcript>,
    /// Called while the workload starts. If it returns false, the enclave is stopped.
    pub may_go_on: Option<&'a dyn Fn() -> bool>,
}

impl<'a> Enclave<'a> {
    pub fn new(bundle: Bundle, rootfs: &'a Path, snapshot: &'a Path, limits: &'a Limits) -> Self {
        Self {
            bundle,
            rootfs,
            snapshot,
            limits,
            proxy: None,
            allow_unlimited: false,
            show_stderr: false,
            transcript: None,
            may_go_on: None,
        }
    }

    /// After an error, nothing has run.
    pub fn run(self, schema: &Schema) -> Result<Verdict> {
        let limit = self.limits.output_bytes;
        Ok(self.output(None)?.and_then(|output| Ok(schema.validate(&output, limit)?)))
    }

    /// Builds the enclave, and then waits for the launch that has its snapshot, script and schema.
    pub fn run_ahead(self, mut ahead: Ahead) -> Result<Verdict> {
        let (limit, output) = (self.limits.output_bytes, self.output(Some(&mut ahead))?);
        Ok(output.and_then(|output| Ok(ahead.launch.schema.validate(&output, limit)?)))
    }

    fn output(self, ahead: Option<&mut Ahead>) -> Result<Result<Vec<u8>, Cause>> {
        tracing::debug!("the launch read, and a root leased");
        let caller = Caller::watch()?;
        let (runtime, is_ahead) = (self.bundle.runtime, ahead.is_some());
        let snapshot = (!is_ahead).then(|| self.find_snapshot()).transpose()?;
        let mut spec = self.spec_with(snapshot.as_deref());
        let rootfs = self.rootfs.canonicalize().context("cannot find the root file system")?;
        let mut proxy = self.proxy.map(relay::Target::find).transpose()?;
        let cgroup = self.cgroup(&mut spec)?;
        let membership = cgroup.as_ref().map(|cgroup| &cgroup.membership);
        tracing::debug!("the cgroup made");
        let privileges = privilege::acquire()?;
        // Under gVisor, an agent reaches its proxy through a Unix socket.
        let has_veth = self.bundle.role == Role::Agent && runtime == Runtime::Native;
        let network = if has_veth { Network::veth(false) } else { Network::empty() }?;
        // runsc must be root in its namespace, and makes the workload's user inside the sandbox.
        let user = if runtime == Runtime::Gvisor { 0 } else { NOBODY };
        privileges.map_to(user, user)?;

        let (stdout, stdout_inside) = pipe(user)?;
        let (stderr, stderr_inside) = pipe(user)?;
        let plan = Plan {
            spec,
            init: Init { bundle: Rc::new(self.bundle), jail: None, is_ahead },
            rootfs: &rootfs,
            cgroup: membership,
            network: &network,
            stdio: [
                Some(null()?),
                Some(stdout_inside),
                Some(if self.show_stderr || self.transcript.is_some() {
                    stderr_inside
                } else {
                    null()?
                }),
            ],
        };
        let Limits { output_bytes, timeout, .. } = *self.limits;
        let ahead = ahead.map(|ahead| (ahead, &caller));
        let (mut container, inside) = match runtime {
            Runtime::Native => Container::start(plan, ahead)?,
            Runtime::Gvisor => {
                gvisor::start(plan, snapshot.as_deref(), proxy.take(), output_bytes, ahead)?
            }
        };
        tracing::debug!("the container built and confined");

        if self.may_go_on.is_some_and(|may_go_on| !may_go_on()) {
            return Ok(Err(Cause::Stopped));
        }

        // This process will not fork again, so it may now start threads.
        if let Some((listener, proxy)) = network.listener.zip(proxy) {
            relay::spawn(listener, proxy);
        }
        let reader = match (&self.transcript, self.show_stderr) {
            (Some(_), _) => Some(thread::spawn(|| transcript::last_bytes(stderr))),
            (None, true) => Some(thread::spawn(|| show(stderr))),
            (None, false) => None,
        };
        let mut printed = Vec::new();
        let ended = if runtime == Runtime::Gvisor { inside.as_fd() } else { container.exited() };
        let file = watch::collect(&caller, ended, stdout, &mut printed, output_bytes, timeout)
            .and_then(|()| match runtime {
                Runtime::Native => match container.wait().map_err(io::Error::other)? {
                    0 => read_answer_file(&inside, output_bytes),
                    status => Err(Cause::Exit(status)),
                },
                Runtime::Gvisor => gvisor::ending(&inside),
            });
        let output = match file {
            Ok(file) => Ok(file.unwrap_or_else(|| printed.clone())),
            // Under gVisor, the process that the kernel kills may be gVisor itself.
            Err(Cause::Exit(_) | Cause::Launcher(_))
                if membership.is_some_and(Membership::ran_out_of_memory) =>
            {
                Err(Cause::OutOfMemory)
            }
            Err(cause) => Err(cause),
        };
        drop(container);
        tracing::debug!("the workload run, and its namespaces ended");
        drop((inside, cgroup));
        tracing::debug!("the cgroup removed");
        let complaints = reader.and_then(|reader| reader.join().ok()).unwrap_or_default();
        if let Some(transcript) = self.transcript {
            transcript.stdout = String::from_utf8_lossy(&printed).into_owned();
            transcript.stderr = String::from_utf8_lossy(&complaints).into_owned();
        }
        Ok(output)
    }

    fn find_snapshot(&self) -> Result<PathBuf> {
        let unreadable = || format!("cannot read the snapshot {}", self.snapshot.display());
        let snapshot = self.snapshot.canonicalize().with_context(unreadable)?;
        ensure!(snapshot.is_dir(), "{}: it is not a folder", unreadable());
        Ok(snapshot)
    }

    /// The bundle's configuration, with the snapshot's real path in place of its placeholder. If
    /// there is no snapshot yet, its mount is left out.
    fn spec_with(&self, snapshot: Option<&Path>) -> Spec {
        let mut spec = self.bundle.spec.clone();
        spec.mounts_mut().get_or_insert_default().retain_mut(|mount| {
            let is_snapshot = mount.source().as_ref().is_some_and(|source| source == SNAPSHOT);
            !is_snapshot || snapshot.map(|path| mount.set_source(Some(path.into()))).is_some()
        });
        spec
    }

    /// Makes the enclave's cgroup. If the host has none and that is allowed, this adds per-process
    /// resource limits to `spec` instead.
    fn cgroup(&self, spec: &mut Spec) -> Result<Option<Cgroup>> {
        let missing = match Parent::find() {
            Ok(parent) if self.bundle.runtime == Runtime::Gvisor => {
                return Cgroup::create(&parent, &gvisor::for_cgroup(spec)?).map(Some);
            }
            Ok(parent) => return Cgroup::create(&parent, spec).map(Some),
            Err(missing) => missing,
        };
        missing.tolerate(self.allow_unlimited)?;
        let Limits { memory_bytes, pids, cpus, timeout, .. } = *self.limits;
        let process = spec.process_mut().as_mut().context("the bundle has no process")?;
        let mut rlimits = process.rlimits().clone().unwrap_or_default();
        for (resource, most) in [
            // Node reserves gigabytes of address space, and crashes under RLIMIT_AS.
            (PosixRlimitType::RlimitData, memory_bytes),
            (PosixRlimitType::RlimitNproc, pids + 2),
            (PosixRlimitType::RlimitCpu, (timeout.as_secs_f64() * cpus).ceil() as u64),
        ] {
            rlimits
                .push(PosixRlimitBuilder::default().typ(resource).soft(most).hard(most).build()?);
        }
        process.set_rlimits(Some(rlimits));
        Ok(None)
    }
}

/// A pipe whose writing end the enclave can also open by name, as `/dev/stdout`.
fn pipe(user: u32) -> Result<(PipeReader, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    std::os::unix::fs::fchown(&writer, Some(user), Some(user))?;
    Ok((reader, writer.into()))
}

fn null() -> Result<OwnedFd> {
    Ok(File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
        .context("cannot open /dev/null")
        .map_err(host::explain)?
        .into())
}

/// Passes the enclave's text on, made safe for the operator's terminal, and keeps none of it.
fn show(stderr: PipeReader) -> Vec<u8> {
    let _ = crate::terminal::copy(stderr, io::stderr());
    Vec::new()
}

/// Reads `/query/out`, if the enclave wrote it. Every process of the enclave is dead, so the file
/// cannot change between the check of its type and the read.
pub(super) fn read_answer_file(query: &OwnedFd, limit: usize) -> Result<Option<Vec<u8>>, Cause> {
    match fstatat(query, "out", AtFlags::AT_SYMLINK_NOFOLLOW) {
        Err(nix::Error::ENOENT) => return Ok(None),
        Ok(status) if status.st_mode & libc::S_IFMT == libc::S_IFREG => {}
        _ => return Err(Cause::NotAFile),
    }
    let flags = OFlag::O_RDONLY | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    let file = File::from(openat(query, "out", flags, Mode::empty()).map_err(io::Error::from)?);
    let mut output = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut output)?;
    Ok(Some(output))
}
