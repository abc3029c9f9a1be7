//! The keeper: PID 1 of the namespace that holds all of gVisor. It lays out what the sandbox may
//! see, runs `runsc`, and exits with it.
//!
//! It guarantees that gVisor is in the enclave's cgroup, has none of the host's network, is given
//! only read-only mounts, and dies with the shim. All that it and `runsc` write is in a file system
//! in memory that ends with them. It relies on the kernel's namespaces and parent-death signal.
//!
//! ```text
//! /tmp/config.json, /tmp/state    runsc's configuration, and its own files
//! /tmp/query/repo                 the snapshot
//! /tmp/root                       the sandbox's root: the guest's libraries and orders
//! /tmp/root/proxy.sock            for an agent, the relay to its proxy
//! /tmp/root/enclave               the enclave's root
//! ```

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::mount::{MsFlags, mount};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::stat::{Mode, fstat, umask};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::Pid;

use super::{
    ENCLAVE_ROOT, LATE, ORDERS, Orders, PROXY, REPORT_FD, SNAPSHOT, STDERR_FD, STDOUT_FD,
    memory_rlimit,
};
use crate::bundle::SANDBOX_CONFIG;
use crate::shim::container::Plan;
use crate::shim::{host, privilege, relay, sys};

const STAGE: &str = "/tmp";
const ROOT: &str = "/tmp/root";
/// Where `runsc` writes the process ID of gVisor's kernel.
const KERNEL_PID: &str = "/tmp/pid";
/// The signals by which the shim has gVisor's kernel stopped and continued. The keeper inherits them
/// blocked, so each stays pending until it is waited for.
pub const PAUSE: Signal = Signal::SIGUSR1;
pub const RESUME: Signal = Signal::SIGUSR2;
const NONE: Option<&str> = None;
/// Room for gVisor's own data, of which it maps about a third at start.
const GVISOR_BYTES: u64 = 256 << 20;

/// Returns the status to exit with.
pub fn run(
    plan: Plan,
    snapshot: Option<&Path>,
    proxy: Option<relay::Target>,
    runsc: &Path,
    orders: &Orders,
    report: UnixStream,
    mut complaints: PipeWriter,
) -> i32 {
    let run = || {
        enter(&plan, &report)?;
        // These are opened first, since the stage may hide them.
        let (runsc, guest) = (locate(runsc)?, File::open("/proc/self/exe")?);
        lay_out(plan.rootfs, snapshot, orders)?;
        if let Some(proxy) = proxy {
            relay::spawn_unix(UnixListener::bind(format!("{ROOT}{PROXY}"))?, proxy);
        }

        let mut command = Command::new(path_of(&runsc));
        command.env_clear().current_dir(STAGE).args(plan.init.bundle.runsc_flags());
        command.args(["--root=/tmp/state", "run"]);
        if orders.is_ahead {
            command.arg(format!("--pid-file={KERNEL_PID}"));
            std::thread::Builder::new().spawn(pause_on_request)?;
        }
        command.arg(format!("--exec-fd={}", inherited(guest.as_fd())?));
        command.arg(format!("--pass-fd={}:{REPORT_FD}", inherited(report.as_fd())?));
        for (fd, inside) in plan.stdio[1..].iter().zip([STDOUT_FD, STDERR_FD]) {
            // The host's /dev/null stays out. The workload could set its times, for anyone to read.
            if let Some(pipe) = fd.as_ref().filter(|fd| is_pipe(fd)) {
                command.arg(format!("--pass-fd={}:{inside}", inherited(pipe.as_fd())?));
            }
        }
        // These become the guest's, and gVisor lets the workload open them under /proc/1/fd.
        command
            .stdin(Stdio::piped())
            .stdout(complaints.try_clone()?)
            .stderr(complaints.try_clone()?);
        command.arg("enclave").status().context("cannot run runsc")
    };
    let Err(error) = run() else { return 0 };
    let _ = writeln!(complaints, "pinhole: {:#}", host::explain(error));
    127
}

/// gVisor's kernel polls even when all its processes are stopped, so it is stopped too while its
/// enclave waits for a call.
fn pause_on_request() -> Result<()> {
    for (request, signal) in [(PAUSE, Signal::SIGSTOP), (RESUME, Signal::SIGCONT)] {
        SigSet::from(request).wait()?;
        kill(Pid::from_raw(fs::read_to_string(KERNEL_PID)?.trim().parse()?), signal)?;
    }
    Ok(())
}

/// Ties this process to the shim, and moves it into the cgroup and into namespaces of its own.
fn enter(plan: &Plan, shim: &UnixStream) -> Result<()> {
    set_pdeathsig(Signal::SIGKILL)?;
    let hung_up = poll(&mut [PollFd::new(shim.as_fd(), PollFlags::empty())], PollTimeout::ZERO)?;
    ensure!(hung_up == 0, "the shim has died");
    if let Some(cgroup) = plan.cgroup {
        cgroup.join()?;
    }
    // Without a cgroup, the guest watches the workload's memory, and this bounds gVisor's own.
    if let Some(limit) = plan.spec.process().as_ref().and_then(memory_rlimit) {
        let most = limit.saturating_add(GVISOR_BYTES).min(getrlimit(Resource::RLIMIT_DATA)?.1);
        setrlimit(Resource::RLIMIT_DATA, most, most)?;
    }
    // As for a workload, this keeps gVisor's memory from the host's crash collector. The kernel
    // refuses it only if the limit is already 0.
    let _ = setrlimit(Resource::RLIMIT_CORE, 1, 1);
    privilege::enter_mount_namespace()?;
    // runsc finds its children in /proc, by their numbers in this namespace.
    let plain = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), plain, NONE).context("cannot mount /proc")
}

/// Where the snapshot of a sandbox that is started ahead goes, in the keeper's namespace.
pub fn late_place() -> PathBuf {
    format!("{STAGE}{SNAPSHOT}/{LATE}").into()
}

fn lay_out(rootfs: &Path, snapshot: Option<&Path>, orders: &Orders) -> Result<()> {
    let for_snapshot = PathBuf::from(format!("{STAGE}{SNAPSHOT}"));
    let mut shown = vec![(locate(rootfs)?, PathBuf::from(format!("{ROOT}{ENCLAVE_ROOT}")))];
    shown.extend(snapshot.map(locate).transpose()?.map(|found| (found, for_snapshot.clone())));
    // The guest is this program, and the enclave's root may have another C library.
    for library in sys::loaded_libraries() {
        let by_name = Path::new("lib").join(library.file_name().unwrap_or_default());
        for place in [library.strip_prefix("/")?, &by_name] {
            shown.push((locate(&library)?, Path::new(ROOT).join(place)));
        }
    }
    mount(Some("stage"), STAGE, Some("tmpfs"), MsFlags::empty(), Some("mode=755"))
        .context("cannot mount a file system at /tmp")?;
    umask(Mode::from_bits_truncate(0o022));
    for point in ["/proc", "/dev", "/sys", "/tmp", SNAPSHOT] {
        fs::create_dir_all(format!("{ROOT}{point}"))?;
    }
    if snapshot.is_none() {
        fs::create_dir_all(late_place())?;
        show(&locate(&for_snapshot)?, &for_snapshot)?;
        // A later mount below a shared one also appears in gVisor's own copy of this namespace.
        mount(NONE, &for_snapshot, NONE, MsFlags::MS_SHARED, NONE)?;
    }
    fs::write(format!("{STAGE}/config.json"), SANDBOX_CONFIG)?;
    fs::write(format!("{ROOT}{ORDERS}"), serde_json::to_vec(orders)?)?;
    shown.iter().filter(|(_, place)| !place.exists()).try_for_each(|(source, place)| {
        show(source, place).with_context(|| format!("cannot mount {}", place.display()))
    })
}

/// Mounts a file or folder read-only.
fn show(source: &File, place: &Path) -> Result<()> {
    fs::create_dir_all(place.parent().unwrap_or(place))?;
    if source.metadata()?.is_dir() { fs::create_dir_all(place) } else { fs::write(place, "") }?;
    mount(Some(&path_of(source)), place, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
    sys::make_read_only(&CString::new(place.as_os_str().as_encoded_bytes())?)?;
    ensure!(statvfs(place)?.flags().contains(FsFlags::ST_RDONLY), "the mount is not read-only");
    Ok(())
}

fn locate(path: &Path) -> Result<File> {
    let found = File::options().read(true).custom_flags(libc::O_PATH).open(path);
    found.with_context(|| format!("cannot find {}", path.display()))
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Lets `runsc` inherit a descriptor, and returns its number.
fn inherited(fd: BorrowedFd) -> Result<i32> {
    fcntl(fd, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(fd.as_raw_fd())
}

fn is_pipe(fd: &OwnedFd) -> bool {
    fstat(fd).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFIFO)
}
