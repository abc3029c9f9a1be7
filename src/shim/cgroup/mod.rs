//! A fresh cgroup for each enclave, with the memory, CPU and process limits of its bundle.
//!
//! It guarantees that the limits are set before any process joins, and that a cgroup is removed: by
//! its own shim, or by a later one if that shim was killed. It relies on the kernel to enforce the
//! limits, and on a file lock to tell a live shim's cgroup from a leftover.

mod agent;
mod parent;
mod systemd;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use oci_spec::runtime::Spec;
use serde::{Deserialize, Serialize};

pub use agent::{AgentCgroup, AgentLimits};
pub use parent::Parent;

const ENCLAVE: &str = "pinhole-enclave-";

/// The cgroup is removed when this is dropped.
pub struct Cgroup {
    pub membership: Membership,
    _folders: Vec<Folder>,
}

/// The cgroups that a container starts in.
#[derive(Clone, Serialize, Deserialize)]
pub enum Membership {
    V1(Vec<PathBuf>),
    V2(PathBuf),
}

/// One folder of a hierarchy, locked for as long as its maker lives.
struct Folder {
    path: PathBuf,
    _lock: File,
}

struct CgroupLimits {
    memory: i64,
    pids: i64,
    quota: i64,
    period: u64,
    /// The CPU weight on cgroup v1's scale, if it is not the default.
    shares: Option<u64>,
}

impl Cgroup {
    pub fn create(parent: &Parent, spec: &Spec) -> Result<Self> {
        let limits = CgroupLimits::of(spec).context("the bundle sets no limits")?;
        // Each leftover gets one try, so that no launch waits for an earlier enclave to die.
        parent.for_each_leftover(|path| drop(fs::remove_dir(path)));
        Ok(match parent {
            Parent::V1 { memory, pids, cpu } => {
                let create = |parent| Folder::create(parent, ENCLAVE);
                let (memory, pids, cpu) = (create(memory)?, create(pids)?, create(cpu)?);
                memory.limit_memory_v1(limits.memory)?;
                pids.set("pids.max", limits.pids)?;
                cpu.set("cpu.cfs_period_us", limits.period)?;
                // The kernel refuses a quota only if the parent's is lower, and then that one
                // applies.
                cpu.set_unless("cpu.cfs_quota_us", limits.quota, ErrorKind::InvalidInput)?;
                limits.shares.map(|shares| cpu.set("cpu.shares", shares)).transpose()?;
                let membership =
                    Membership::V1([&memory, &pids, &cpu].map(|it| it.path.clone()).into());
                Self { membership, _folders: vec![memory, pids, cpu] }
            }
            Parent::V2(parent) => {
                let folder = Folder::create(parent, ENCLAVE)?;
                folder.limit_memory_v2(limits.memory)?;
                folder.set("pids.max", limits.pids)?;
                folder.set("cpu.max", format!("{} {}", limits.quota, limits.period))?;
                limits.shares.map(|shares| folder.set("cpu.weight", weight(shares))).transpose()?;
                Self { membership: Membership::V2(folder.path.clone()), _folders: vec![folder] }
            }
        })
    }
}

impl Membership {
    /// On v2, the folder that `clone3` starts a process in.
    pub(super) fn unified(&self) -> Result<Option<File>> {
        match self {
            Self::V1(_) => Ok(None),
            Self::V2(folder) => File::open(folder).map(Some).context("the cgroup is gone"),
        }
    }

    /// On v1, moves the calling thread in. Moving a whole process would wait for a kernel-wide
    /// lock.
    pub(super) fn join(&self) -> Result<()> {
        let Self::V1(folders) = self else { return Ok(()) };
        let join = |folder: &PathBuf| write(&folder.join("tasks"), "0");
        folders.iter().try_for_each(join).context("cannot join the cgroup")
    }

    pub(super) fn ran_out_of_memory(&self) -> bool {
        let files = match self {
            Self::V1(folders) => folders.iter().map(|it| it.join("memory.oom_control")).collect(),
            Self::V2(folder) => vec![folder.join("memory.events")],
        };
        let events: String = files.iter().flat_map(fs::read_to_string).collect();
        events.lines().filter_map(|line| line.strip_prefix("oom_kill ")).any(|count| count != "0")
    }
}

impl CgroupLimits {
    fn of(spec: &Spec) -> Option<Self> {
        let resources = spec.linux().as_ref()?.resources().as_ref()?;
        let cpu = resources.cpu().as_ref()?;
        Some(Self {
            memory: resources.memory().as_ref()?.limit()?,
            pids: resources.pids().as_ref()?.limit(),
            quota: cpu.quota()?,
            period: cpu.period()?,
            shares: cpu.shares(),
        })
    }
}

impl Folder {
    fn create(parent: &Path, prefix: &str) -> Result<Self> {
        // Until it is locked, another shim may take the folder for a leftover and remove it.
        for _ in 0..16 {
            let path = parent.join(format!("{prefix}{:016x}", getrandom::u64()?));
            fs::create_dir(&path)
                .with_context(|| format!("cannot make a cgroup in {}", parent.display()))?;
            if let Some(lock) = lock(&path).filter(|_| path.exists()) {
                return Ok(Self { path, _lock: lock });
            }
        }
        bail!("cannot keep a cgroup in {}", parent.display())
    }

    fn limit_memory_v1(&self, bytes: i64) -> Result<()> {
        self.set("memory.limit_in_bytes", bytes)?;
        // The file is there only if the kernel accounts for swap.
        if !self.set_unless("memory.memsw.limit_in_bytes", bytes, ErrorKind::NotFound)? {
            self.set("memory.swappiness", 0)?;
        }
        Ok(())
    }

    fn limit_memory_v2(&self, bytes: i64) -> Result<()> {
        self.set("memory.max", bytes)?;
        self.set_unless("memory.swap.max", 0, ErrorKind::NotFound).map(drop)
    }

    fn set(&self, file: &str, value: impl ToString) -> Result<()> {
        write(&self.path.join(file), &value.to_string())
            .with_context(|| format!("cannot set {file}"))
    }

    /// Like `set`, but an error of the kind `harmless` is no failure. Returns whether the value was
    /// set.
    fn set_unless(&self, file: &str, value: impl ToString, harmless: ErrorKind) -> Result<bool> {
        match self.set(file, value) {
            Err(error) if error.downcast_ref().map(std::io::Error::kind) == Some(harmless) => {
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

impl Parent {
    /// Removes the cgroups of shims that were killed, and waits for their enclaves to go.
    pub fn sweep(&self) {
        self.for_each_leftover(remove);
    }

    fn for_each_leftover(&self, act: impl Fn(&Path)) {
        let leftovers = self.folders().into_iter().flat_map(|folder| leftovers(folder, ENCLAVE));
        leftovers.for_each(|(path, _lock)| act(&path));
    }
}

/// The cgroups in `parent` whose maker has died, each with its lock.
fn leftovers(parent: &Path, prefix: &str) -> impl Iterator<Item = (PathBuf, File)> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()))
        .filter_map(|entry| Some((entry.path(), lock(&entry.path())?)))
}

/// Converts a CPU weight from cgroup v1's scale, whose default is 1024, to v2's, whose default is
/// 100.
fn weight(shares: u64) -> u64 {
    (shares * 100 / 1024).clamp(1, 10_000)
}

fn lock(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|folder| folder.try_lock().is_ok())
}

/// Retries for a second, since a process that has been waited for can take a moment more to leave.
fn remove(path: &Path) {
    for _ in 0..1000 {
        match fs::remove_dir(path) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                std::thread::sleep(Duration::from_millis(1))
            }
            _ => return,
        }
    }
}

fn write(file: &Path, value: &str) -> std::io::Result<()> {
    std::io::Write::write_all(&mut File::options().write(true).open(file)?, value.as_bytes())
}

#[test]
fn the_lowest_default_and_highest_weights_of_v1_are_those_of_v2() {
    assert_eq!([2, 1024, 262_144].map(weight), [1, 100, 10_000]);
}
