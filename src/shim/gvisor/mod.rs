//! An enclave under gVisor, seen from the shim.
//!
//! ```text
//! shim ── keeper ── runsc ── gVisor's kernel ┆ guest ── workload
//!            on the host                     ┆   inside the sandbox
//! ```
//!
//! The [`keeper`] is PID 1 of a namespace that holds all of gVisor, so the sandbox dies with the
//! shim as a native container does. The [`guest`] builds the enclave inside, and reports how its
//! workload ended.
//!
//! It guarantees that a workload runs under gVisor or not at all, and that once it may have run,
//! nothing is taken from the sandbox but its output and an [`Ending`]. It relies on `runsc` to keep
//! the workload from the host's kernel.

pub mod guest;
mod keeper;
mod runsc;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use oci_spec::runtime::{PosixRlimit, PosixRlimitType, Process, Spec};
use serde::{Deserialize, Serialize};

pub use self::runsc::Runsc;
use super::cgroup::Membership;
use super::container::{Container, Plan};
use super::relay::Target;
use super::watch::Caller;
use super::{Ahead, host, sys};
use crate::cause::Cause;

/// A sandbox starts in under a second, unless its share of the processor is tiny.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// More than the longest [`Ending`], and than is worth reading of `runsc`'s complaints.
const MAX_MESSAGE_BYTES: u64 = 1 << 16;

/// Places in the sandbox's own root, which the workload does not see.
const ORDERS: &str = "/orders.json";
const ENCLAVE_ROOT: &str = "/enclave";
const SNAPSHOT: &str = "/query/repo";
/// A sandbox cannot be given another mount once it runs. So if it is started ahead, [`SNAPSHOT`] is
/// a folder that holds only an empty one of this name, and the host mounts the snapshot there.
const LATE: &str = "late";
const PROXY: &str = "/proxy.sock";

/// The guest's descriptors: for its report, and for the workload's output and errors.
const REPORT_FD: i32 = 3;
const STDOUT_FD: i32 = 4;
const STDERR_FD: i32 = 5;

/// What the guest is to build.
#[derive(Serialize, Deserialize)]
struct Orders {
    spec: Spec,
    role: crate::bundle::Role,
    /// Paths inside, and their contents.
    files: Vec<(String, String)>,
    output_bytes: usize,
    is_ahead: bool,
}

const STARTED: [u8; 1] = *b" ";

/// The guest's report is [`STARTED`] when the workload is about to be executed, and then this, as
/// JSON. It has no place for text, so a cause holds none of the enclave's. A guest that is started
/// ahead sends [`STARTED`] twice more before that: when it is ready, and when it has taken its call.
#[derive(Serialize, Deserialize)]
enum Ending {
    /// With the content of `/query/out`, if there is one.
    Succeeded(Option<Vec<u8>>),
    Failed(u8),
    NotAFile,
    OutOfMemory,
}

/// The limits of the cgroup that holds all of gVisor. Each process of the workload takes a few
/// threads on the host, and each of gVisor's three programs some for every processor. The rest is
/// for those programs and the relay.
pub fn for_cgroup(spec: &Spec) -> Result<Spec> {
    let (mut spec, processors) = (spec.clone(), std::thread::available_parallelism()?.get());
    let linux = spec.linux_mut().as_mut();
    let pids = linux.and_then(|linux| linux.resources_mut().as_mut()?.pids_mut().as_mut());
    let pids = pids.context("the bundle sets no limit on processes")?;
    pids.set_limit((4 * (pids.limit() + processors as i64) + 128).min(1 << 22));
    Ok(spec)
}

/// The limit on memory in bytes, which a process has only on a host without a cgroup.
fn memory_rlimit(process: &Process) -> Option<u64> {
    let mut limits = process.rlimits().iter().flatten();
    limits.find(|limit| limit.typ() == PosixRlimitType::RlimitData).map(PosixRlimit::hard)
}

/// Returns once the workload is about to be executed, with a descriptor that becomes readable when
/// it has ended. After an error, the workload has not run. A sandbox that is started `ahead` has
/// no `snapshot`, and waits for its call in here.
pub fn start(
    plan: Plan,
    snapshot: Option<&Path>,
    proxy: Option<Target>,
    output_bytes: usize,
    ahead: Option<(&mut Ahead, &Caller)>,
) -> Result<(Container, OwnedFd)> {
    let (runsc, cgroup, bundle) = (Runsc::find()?, plan.cgroup, &plan.init.bundle);
    let orders = Orders {
        spec: plan.spec.clone(),
        role: bundle.role,
        files: if ahead.is_some() { Vec::new() } else { bundle.inputs() },
        output_bytes,
        is_ahead: ahead.is_some(),
    };
    let (report, report_inside) = UnixStream::pair()?;
    let (complaints, complaints_inside) = io::pipe()?;
    let mut report = Some(report);
    let unified = cgroup.map(Membership::unified).transpose()?.flatten();
    let pid = sys::spawn_init(unified.as_ref().map(AsFd::as_fd), || {
        // The keeper learns of the shim's death from this socket, so it must not hold both ends.
        report.take();
        keeper::run(plan, snapshot, proxy, &runsc.path, &orders, report_inside, complaints_inside)
    });
    let container =
        Container::of(pid.context("cannot make a PID namespace").map_err(host::explain)?)?;

    let report = report.context("the socket to the sandbox is gone")?;
    report.set_read_timeout(Some(START_TIMEOUT))?;
    let hear = || {
        let mut byte = [0];
        (&report).read_exact(&mut byte)?;
        if byte == STARTED { Ok(()) } else { Err(io::Error::from(io::ErrorKind::InvalidData)) }
    };
    let mut heard = hear();
    if let Some((ahead, caller)) = ahead {
        heard = heard.and_then(|()| hear());
        if heard.is_ok() {
            container.signal(keeper::PAUSE)?;
            ahead.wait_for_call(caller)?;
            container.signal(keeper::RESUME)?;
            ahead.hand_over(container.exited(), &keeper::late_place(), &report)?;
            heard = hear();
        }
    }
    if heard.is_ok() {
        return Ok((container, report.into()));
    }
    drop(container);
    Err(if cgroup.is_some_and(Membership::ran_out_of_memory) {
        anyhow!("gVisor ran out of memory while starting; raise memory-limit")
    } else if heard.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
        anyhow!("gVisor did not start in {START_TIMEOUT:?}; raise cpu-limit, or lighten the host")
    } else {
        runsc.explain(&String::from_utf8_lossy(&read_message(complaints)?))
    })
}

/// The content of the answer's file, if there is one, or why the workload failed.
pub fn ending(report: &OwnedFd) -> Result<Option<Vec<u8>>, Cause> {
    let report = io::BufReader::new(File::from(report.try_clone()?).take(MAX_MESSAGE_BYTES));
    match Ending::deserialize(&mut serde_json::Deserializer::from_reader(report)) {
        Ok(Ending::Succeeded(file)) => Ok(file),
        Ok(Ending::Failed(status)) => Err(Cause::Exit(status.into())),
        Ok(Ending::NotAFile) => Err(Cause::NotAFile),
        Ok(Ending::OutOfMemory) => Err(Cause::OutOfMemory),
        Err(_) => Err(Cause::Launcher("gVisor ended before its workload".into())),
    }
}

fn read_message(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_MESSAGE_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}
