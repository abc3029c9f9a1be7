//! The guest: Pinhole's own first process inside the sandbox, where it is root. It does there what
//! libcontainer and init do for a native enclave: mounts, user, limits and filter.
//!
//! It guarantees that the workload is executed only after all of those, and that the answer's file
//! is read only when every other process is dead. It relies on gVisor to implement them as Linux
//! does. gVisor has no Landlock, so here the mounts alone say what is writable.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::{Mode, SFlag, makedev, mknod, umask};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, chroot, dup2_stderr, dup2_stdout, fchdir, fchown, getpid, setgid, setuid};
use oci_spec::runtime::{Mount, Process};

use super::{
    ENCLAVE_ROOT, Ending, LATE, ORDERS, Orders, PROXY, REPORT_FD, SNAPSHOT, STARTED, STDERR_FD,
    STDOUT_FD, memory_rlimit,
};
use crate::bundle::{GUEST_GATEWAY, NOBODY};
use crate::shim::container::exit_code;
use crate::shim::enclave::read_answer_file;
use crate::shim::{ahead, confine, relay, sys};

const NONE: Option<&str> = None;
/// Names in `/dev`, with their major and minor numbers.
const DEVICES: [(&str, u64, u64); 5] =
    [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9)];
const LINKS: [(&str, &str); 4] = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];

pub fn run() -> Result<()> {
    // On the host, what follows would mount file systems and kill every process.
    ensure!(getpid().as_raw() == 1, "this command is for gVisor to run, as its first process");
    let orders: Orders = serde_json::from_slice(&fs::read(ORDERS)?)?;
    let process = orders.spec.process().as_ref().context("the bundle has no process")?;
    let report = File::from(sys::take_inherited(REPORT_FD)?);
    let (stdout, stderr) = (sys::take_inherited(STDOUT_FD)?, sys::take_inherited(STDERR_FD));

    umask(Mode::empty());
    for wanted in orders.spec.mounts().iter().flatten() {
        mount_inside(wanted)
            .with_context(|| format!("cannot mount {}", wanted.destination().display()))?;
    }
    let proxy = Path::new(PROXY).exists().then(|| relay::Target::find(PROXY.as_ref()));
    let proxy =
        proxy.map(|proxy| anyhow::Ok((TcpListener::bind(GUEST_GATEWAY)?, proxy?))).transpose()?;
    let outer = orders.is_ahead.then(|| File::open(SNAPSHOT)).transpose()?;
    chroot(ENCLAVE_ROOT)?;
    std::env::set_current_dir(process.cwd())?;
    fill_dev().context("cannot fill /dev")?;
    umask(Mode::from_bits_truncate(0o022));
    let query = OwnedFd::from(File::open("/query")?);
    if orders.is_ahead {
        fs::create_dir(SNAPSHOT)?;
        ahead::make_stand_in()?;
    }

    // The workload can then open these by name too, as /dev/stdout.
    for fd in std::iter::once(&stdout).chain(&stderr) {
        fchown(fd, Some(NOBODY.into()), Some(NOBODY.into()))?;
    }
    // It is passed only if somebody reads it.
    let stderr = stderr.or_else(|_| File::create("/dev/null").map(OwnedFd::from))?;
    let workload = sys::spawn_workload(|| {
        let Err(error) = execute(&orders, process, &report, [&stdout, &stderr]);
        eprintln!("pinhole: {error:#}");
        127
    })?;
    if let Some(outer) = outer {
        wait_for_call(workload, outer, &query, &report)?;
    }
    // This process will not fork again, so it may now start threads.
    if let Some((listener, proxy)) = proxy {
        relay::spawn(listener, proxy);
    }
    let ending = match wait_for(workload, process)? {
        None => Ending::OutOfMemory,
        Some(0) => {
            while kill(Pid::from_raw(-1), Signal::SIGKILL).is_ok() && waitpid(None, None).is_ok() {}
            read_answer_file(&query, orders.output_bytes)
                .map_or(Ending::NotAFile, Ending::Succeeded)
        }
        Some(status) => Ending::Failed(status as u8),
    };
    Ok((&report).write_all(&serde_json::to_vec(&ending)?)?)
}

/// For an enclave that is started ahead. `outer` is the folder that holds [`LATE`]. It lies outside
/// the enclave's root, so it is closed, and left, before the script runs.
fn wait_for_call(python: Pid, outer: File, query: &OwnedFd, mut shim: &File) -> Result<()> {
    ahead::park(python)?;
    shim.write_all(&STARTED)?;
    ahead::take_call(shim, python)?;
    fchdir(outer)?;
    mount(Some(LATE), SNAPSHOT, NONE, MsFlags::MS_BIND, NONE)?;
    fchdir(query)?;
    shim.write_all(&STARTED)?;
    Ok(kill(python, Signal::SIGCONT)?)
}

/// gVisor has no `subset`, `hidepid` or `nr_inodes`, and a mount of the snapshot is read-only
/// because its source is.
fn mount_inside(wanted: &Mount) -> Result<()> {
    let place = Path::new(ENCLAVE_ROOT).join(wanted.destination().strip_prefix("/")?);
    if !place.exists() {
        fs::create_dir(&place)?;
    }
    if wanted.typ().as_deref() == Some("bind") {
        return Ok(mount(Some(SNAPSHOT), &place, NONE, MsFlags::MS_BIND, NONE)?);
    }
    let (mut flags, mut data) = (MsFlags::empty(), Vec::new());
    for option in wanted.options().iter().flatten() {
        match option.split('=').next().unwrap_or_default() {
            "ro" => flags |= MsFlags::MS_RDONLY,
            "nosuid" => flags |= MsFlags::MS_NOSUID,
            "nodev" => flags |= MsFlags::MS_NODEV,
            "noexec" => flags |= MsFlags::MS_NOEXEC,
            "subset" | "hidepid" | "nr_inodes" => {}
            _ => data.push(option.as_str()),
        }
    }
    let kind = wanted.typ().as_deref();
    Ok(mount(kind, &place, kind, flags, Some(data.join(",").as_str()))?)
}

fn fill_dev() -> Result<()> {
    for (name, major, minor) in DEVICES {
        let (path, mode) = (format!("/dev/{name}"), Mode::from_bits_truncate(0o666));
        mknod(path.as_str(), SFlag::S_IFCHR, mode, makedev(major, minor))?;
    }
    for (name, target) in LINKS {
        symlink(format!("/proc/self/fd{target}"), format!("/dev/{name}"))?;
    }
    Ok(())
}

fn execute(
    orders: &Orders,
    process: &Process,
    mut report: &File,
    [stdout, stderr]: [&OwnedFd; 2],
) -> Result<Infallible> {
    let words = process.args().as_deref().and_then(<[_]>::split_first);
    let (program, args) = words.context("there is no command")?;
    let variables = process.env().iter().flatten().filter_map(|pair| pair.split_once('='));
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(variables).stdin(Stdio::null());

    sys::drop_bounding_capabilities()?;
    setgid(NOBODY.into())?;
    setuid(NOBODY.into())?;
    fs::read_dir(SNAPSHOT).context(
        "the enclave's user cannot read the snapshot; make it readable with `chmod -R a+rX`",
    )?;
    for (path, content) in &orders.files {
        fs::write(path, content)
            .with_context(|| format!("{path} does not fit; raise tmpfs-limit"))?;
    }
    confine::limit(process.rlimits().as_deref().unwrap_or_default())?;
    confine::seccomp(&orders.role.filter())?;
    report.write_all(&STARTED)?;
    dup2_stdout(stdout)?;
    dup2_stderr(stderr)?;
    Err(command.exec()).with_context(|| format!("cannot run {program}"))
}

/// Collects orphans until the workload ends, and returns its status.
///
/// Without a cgroup the bundle limits memory by `RLIMIT_DATA`, which gVisor does not apply to
/// mappings. So this then watches the sandbox's memory, and returns `None` if it passes the limit.
fn wait_for(workload: Pid, process: &Process) -> Result<Option<i32>> {
    let memory = memory_rlimit(process);
    loop {
        let status = waitpid(None, memory.map(|_| WaitPidFlag::WNOHANG))?;
        match (status.pid(), memory) {
            (Some(pid), _) if pid == workload => return Ok(Some(exit_code(status))),
            (None, Some(limit)) if memory_in_use()? > limit => return Ok(None),
            (None, _) => std::thread::sleep(Duration::from_millis(5)),
            _ => {}
        }
    }
}

/// In bytes. Files that are mapped from the host are left out, since the host can drop their pages.
fn memory_in_use() -> Result<u64> {
    let text = fs::read_to_string("/proc/meminfo")?;
    let kib = |name: &str| -> Result<u64> {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix(" kB"));
        Ok(value.with_context(|| format!("/proc/meminfo lacks {name}"))?.trim().parse()?)
    };
    Ok(kib("MemTotal:")?.saturating_sub(kib("MemFree:")? + kib("Mapped:")?) << 10)
}
