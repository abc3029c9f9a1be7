//! Finds the cgroup under which this process may make its enclaves' cgroups.
//!
//! It guarantees that the result is writable and has the memory, pids and cpu controllers, and
//! otherwise says what is missing. It relies on the cgroup file system being mounted at
//! `/sys/fs/cgroup`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access};

use super::{systemd, write};

const ROOT: &str = "/sys/fs/cgroup";
const CONTROLLERS: [&str; 3] = ["memory", "pids", "cpu"];
/// On v2, a cgroup that holds processes cannot enable controllers for its children. So Pinhole
/// moves itself into a child of this name, beside those of its enclaves.
const LEAF: &str = "pinhole.launcher";
/// Where systemd runs the other commands of a delegated service, such as `ExecReload=`.
const CONTROL: &str = ".control";

pub enum Parent {
    V1 { memory: PathBuf, pids: PathBuf, cpu: PathBuf },
    V2(PathBuf),
}

/// Why this process can make no cgroup.
#[derive(Debug, thiserror::Error)]
#[error("there is no cgroup to limit an enclave with: {0:#}")]
pub struct Missing(anyhow::Error);

/// The cgroup file system cannot be used at all, whoever the user is.
#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("no cgroup file system is mounted at {0}")]
    NotMounted(PathBuf),
    #[error("{0} is mounted read-only")]
    ReadOnly(PathBuf),
}

impl Parent {
    /// On v2 this may move the process to another cgroup. Its children then start there too, so a
    /// broker calls this once and saves every shim the work.
    pub fn find() -> Result<Self, Missing> {
        if is_unified() { find_v2().map(Self::V2) } else { find_v1() }.map_err(Missing)
    }

    pub(super) fn folders(&self) -> Vec<&Path> {
        match self {
            Self::V1 { memory, pids, cpu } => vec![memory, pids, cpu],
            Self::V2(folder) => vec![folder],
        }
    }
}

impl Missing {
    /// The cause and the fix, for a container that is not an enclave.
    pub(super) fn explain(self, purpose: &str) -> anyhow::Error {
        anyhow!("there is no cgroup to {purpose}: {:#}; {}", self.0, self.fix())
    }

    /// What the operator can do about it.
    pub fn fix(&self) -> &'static str {
        match self.0.downcast_ref() {
            Some(Unusable::NotMounted(_)) => "mount one, with the memory, pids and cpu controllers",
            Some(Unusable::ReadOnly(_)) => {
                "make it writable, with Docker's --privileged, Podman's `--security-opt \
                 unmask=/sys/fs/cgroup`, or by removing ProtectControlGroups= from the systemd unit"
            }
            None if is_unified() => "run in a systemd login session or as root",
            None => "run as root, since this host has cgroup v1",
        }
    }

    /// Warns if running without a cgroup is `allowed`, and is an error otherwise.
    pub fn tolerate(self, allowed: bool) -> Result<()> {
        if !allowed {
            bail!(
                "{self}. A metered call needs one, since exhausting the host is a signal too. \
                 Accept that with --allow-unlimited, or {}",
                self.fix()
            );
        }
        tracing::warn!("{self}. Only per-process resource limits apply");
        Ok(())
    }
}

pub(super) fn is_unified() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

fn find_v1() -> Result<Parent> {
    let memberships = memberships()?;
    let [memory, pids, cpu] = CONTROLLERS.map(|controller| own_v1(&memberships, controller));
    Ok(Parent::V1 { memory: memory?, pids: pids?, cpu: cpu? })
}

fn own_v1(memberships: &str, controller: &str) -> Result<PathBuf> {
    let mount = Path::new(ROOT).join(controller);
    check_mounted(&mount)?;
    let own = membership(memberships, controller)?;
    // In a container, the mount's root is often the container's own cgroup.
    let folder = Some(mount.join(own)).filter(|folder| folder.exists()).unwrap_or(mount);
    check_not_read_only(&folder)?;
    ensure!(is_writable(&folder), "{} is not writable", folder.display());
    Ok(folder)
}

/// Where a cgroup that can be frozen may be made. On v2 that takes no controller, so any cgroup that
/// this process may write to will do.
pub(super) fn for_freezing() -> Result<PathBuf, Missing> {
    if !is_unified() {
        return memberships().and_then(|own| own_v1(&own, "freezer")).map_err(Missing);
    }
    let own = || own_v2().ok().filter(|own| is_writable(own));
    find_v2().or_else(|error| own().ok_or(Missing(error)))
}

fn find_v2() -> Result<PathBuf> {
    let own = own_v2()?;
    let candidate =
        own.parent().filter(|_| own.ends_with(LEAF) || own.ends_with(CONTROL)).unwrap_or(&own);
    if is_writable(candidate) && lacking(candidate, "cgroup.subtree_control").is_empty() {
        return Ok(candidate.to_owned());
    }
    // A systemd service with `DelegateSubgroup=` starts in the leaf already. It must stay in its
    // own cgroup, since a new scope would be outside the service's limits.
    if candidate != own && is_writable(candidate) {
        return make_parent(candidate.to_owned());
    }
    match systemd::enter_scope() {
        Ok(()) => {
            own_v2().and_then(|scope| check_not_read_only(&scope).and_then(|()| make_parent(scope)))
        }
        // Without systemd, a cgroup that holds only this process may be used as the parent.
        Err(_) if is_writable(&own) && is_alone(&own) => make_parent(own),
        Err(error) => check_not_read_only(&own).and(Err(error)),
    }
}

/// Moves this process into the leaf of `folder`, and enables the controllers for its children.
fn make_parent(folder: PathBuf) -> Result<PathBuf> {
    let lacking = lacking(&folder, "cgroup.controllers");
    ensure!(
        lacking.is_empty(),
        "the {} controller is not delegated; set `Delegate=cpu memory pids` for user@.service, \
         or for the service that runs Pinhole",
        lacking.join(" and ")
    );
    let leaf = folder.join(LEAF);
    fs::create_dir_all(&leaf)
        .and_then(|()| write(&leaf.join("cgroup.procs"), "0"))
        .and_then(|()| write(&folder.join("cgroup.subtree_control"), "+memory +pids +cpu"))
        .with_context(|| format!("cannot enable controllers in {}", folder.display()))?;
    Ok(folder)
}

pub(super) fn own_v2() -> Result<PathBuf> {
    Ok(Path::new(ROOT).join(membership(&memberships()?, "")?))
}

fn memberships() -> Result<String> {
    fs::read_to_string("/proc/self/cgroup")
        .context("cannot read /proc/self/cgroup; is /proc mounted?")
}

fn check_mounted(mount: &Path) -> Result<()> {
    ensure!(mount.join("cgroup.procs").exists(), Unusable::NotMounted(mount.into()));
    Ok(())
}

fn check_not_read_only(folder: &Path) -> Result<()> {
    let read_only = statvfs(folder).is_ok_and(|status| status.flags().contains(FsFlags::ST_RDONLY));
    ensure!(!read_only, Unusable::ReadOnly(folder.into()));
    Ok(())
}

/// This process's cgroup in the hierarchy of `controller`, which is empty for v2.
fn membership<'a>(memberships: &'a str, controller: &str) -> Result<&'a str> {
    let found = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then(|| path.trim_start_matches('/'))
    });
    found.with_context(|| format!("the {controller} controller is not mounted"))
}

fn lacking(folder: &Path, list: &str) -> Vec<&'static str> {
    let listed = fs::read_to_string(folder.join(list)).unwrap_or_default();
    CONTROLLERS.into_iter().filter(|name| !listed.split_whitespace().any(|l| l == *name)).collect()
}

fn is_writable(folder: &Path) -> bool {
    access(folder, AccessFlags::W_OK).is_ok()
}

fn is_alone(folder: &Path) -> bool {
    fs::read_to_string(folder.join("cgroup.procs")).is_ok_and(|pids| pids.lines().count() == 1)
}
