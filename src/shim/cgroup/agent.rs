//! The cgroup of the primary agent's container, which limits it and can freeze it.
//!
//! It guarantees that a frozen agent is killed and not left behind, however its broker ends. That
//! takes care on cgroup v1, where even SIGKILL waits for the thaw. If the broker is killed, a
//! [`Janitor`] does it; if that is killed too, the next run that makes such a cgroup does.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::{Folder, Membership, Parent, leftovers, parent};
use crate::janitor::Janitor;

const AGENT: &str = "pinhole-agent-";
/// A process freezes only once it has left the kernel, which a slow disk can delay.
const FREEZE_TIMEOUT: Duration = Duration::from_secs(20);

/// Removes each cgroup that it is given. A frozen one's processes are killed before the thaw, so
/// that none runs again. Frozen processes cannot exit, so their IDs are still their own.
const REMOVE: &str = r#"
for cgroup; do
    if read -r state < "$cgroup/freezer.state" && [ "$state" != THAWED ]; then
        while read -r pid; do kill -KILL "$pid"; done < "$cgroup/cgroup.procs"
        echo THAWED > "$cgroup/freezer.state"
    fi
    ! [ -e "$cgroup/cgroup.kill" ] || echo 1 > "$cgroup/cgroup.kill"
done
for cgroup; do
    for pause in 0.01 0.1 0.5 1 2 4 0; do
        ! [ -e "$cgroup" ] || rmdir "$cgroup" && continue 2
        sleep "$pause"
    done
    exit 1
done"#;

/// What the primary agent's whole container may use.
#[derive(Clone, Copy, Default)]
pub struct AgentLimits {
    pub memory_bytes: Option<u64>,
    pub pids: Option<u64>,
}

/// Dropping it kills the agent, if that is frozen, and removes the cgroup.
pub struct AgentCgroup {
    _janitor: Janitor,
    /// On v1 there is one for each controller. The first is the one that freezes, if any does.
    folders: Vec<Folder>,
    is_unified: bool,
}

impl AgentCgroup {
    /// Gives nothing if the agent is neither limited nor to be frozen.
    pub fn create(limits: AgentLimits, can_freeze: bool) -> Result<Option<Self>> {
        let is_unified = parent::is_unified();
        let is_limited = limits.memory_bytes.or(limits.pids).is_some();
        let mut folders = Vec::new();
        if can_freeze && !(is_unified && is_limited) {
            let parent = parent::for_freezing();
            folders.push(create(&parent.map_err(|why| why.explain("freeze the agent in"))?)?);
        }
        if is_limited {
            let parent = Parent::find().map_err(|why| why.explain("limit the agent with"))?;
            folders.extend(limits.apply(&parent)?);
        }
        if folders.is_empty() {
            return Ok(None);
        }
        let command = removal(folders.iter().map(|folder| folder.path.as_path()));
        let _janitor = Janitor::start(&command, "the agent's cgroup was left behind")?;
        Ok(Some(Self { _janitor, folders, is_unified }))
    }

    pub fn membership(&self) -> Membership {
        match self.is_unified {
            true => Membership::V2(self.folders[0].path.clone()),
            false => Membership::V1(self.folders.iter().map(|it| it.path.clone()).collect()),
        }
    }

    /// Returns once the kernel says that every process has stopped. After an error, thaw.
    pub fn freeze(&self) -> Result<()> {
        let (control, order, report, done) = match self.is_unified {
            true => ("cgroup.freeze", "1", "cgroup.events", "frozen 1"),
            false => ("freezer.state", "FROZEN", "freezer.state", "FROZEN"),
        };
        let (folder, started) = (&self.folders[0], Instant::now());
        while started.elapsed() < FREEZE_TIMEOUT {
            // Cgroup v1 can miss a process, and tries again only when it is asked again.
            folder.set(control, order)?;
            let state = fs::read_to_string(folder.path.join(report));
            if state.context("the cgroup is gone")?.lines().any(|line| line == done) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        bail!("one of its processes has not stopped in {} s", FREEZE_TIMEOUT.as_secs())
    }

    pub fn thaw(&self) -> Result<()> {
        match self.is_unified {
            true => self.folders[0].set("cgroup.freeze", 0),
            false => self.folders[0].set("freezer.state", "THAWED"),
        }
    }
}

impl Drop for AgentCgroup {
    fn drop(&mut self) {
        remove(self.folders.iter().map(|folder| folder.path.as_path()));
    }
}

impl AgentLimits {
    fn apply(self, parent: &Parent) -> Result<Vec<Folder>> {
        let bytes = self.memory_bytes.map(u64::cast_signed);
        let folders = match parent {
            Parent::V1 { memory, pids, .. } => {
                let (memory, pids) = (create(memory)?, create(pids)?);
                bytes.map(|bytes| memory.limit_memory_v1(bytes)).transpose()?;
                vec![pids, memory]
            }
            Parent::V2(parent) => {
                let folder = create(parent)?;
                bytes.map(|bytes| folder.limit_memory_v2(bytes)).transpose()?;
                vec![folder]
            }
        };
        // The container's init is one process more.
        self.pids.map(|pids| folders[0].set("pids.max", pids + 1)).transpose()?;
        Ok(folders)
    }
}

/// Makes a cgroup in `parent`, and removes those that killed runs have left there.
fn create(parent: &Path) -> Result<Folder> {
    for (path, _lock) in leftovers(parent, AGENT) {
        remove([path.as_path()]);
    }
    Folder::create(parent, AGENT)
}

fn remove<'a>(cgroups: impl IntoIterator<Item = &'a Path>) {
    let command = removal(cgroups);
    let _ = Command::new(&command[0]).args(&command[1..]).stderr(Stdio::null()).status();
}

fn removal<'a>(cgroups: impl IntoIterator<Item = &'a Path>) -> Vec<OsString> {
    let shell = ["sh", "-c", REMOVE, "sh"].map(OsString::from);
    shell.into_iter().chain(cgroups.into_iter().map(OsString::from)).collect()
}
