//! Gets the privileges that building a container takes, as root or as an ordinary user.
//!
//! It guarantees that the shim can kill what it starts, and that an ordinary user's container can
//! change none of the host's device nodes. It relies on the kernel's user and mount namespaces.

use std::fs;

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid, setgroups};

use super::{host, sys};

/// What root needs in order to build a container, by name and number. Without `CAP_KILL` an enclave
/// would start, and then outlive its timeout.
const CAPABILITIES: [(&str, u32); 8] = [
    ("CAP_CHOWN", 0),
    ("CAP_DAC_OVERRIDE", 1),
    ("CAP_KILL", 5),
    ("CAP_SETGID", 6),
    ("CAP_SETUID", 7),
    ("CAP_SETPCAP", 8),
    ("CAP_SYS_ADMIN", 21),
    ("CAP_MKNOD", 27),
];
/// What it also needs for a container that has a network.
const NET_ADMIN: (&str, u32) = ("CAP_NET_ADMIN", 12);

/// The privileges of a shim, between [`acquire`] and [`Privileges::map_to`]. That is the time to make
/// the container's network.
#[must_use]
pub struct Privileges {
    pub is_rootless: bool,
}

/// The host's root has the privileges already. Anyone else gets them as root of a new user
/// namespace, because only that root may change the files under `/proc/self/net`.
pub fn acquire() -> Result<Privileges> {
    let is_rootless = !is_real_root()?;
    if is_rootless {
        enter_user_namespace(0, 0).map_err(host::explain)?;
    } else {
        check_capabilities()?;
        setgroups(&[]).context("cannot drop root's groups").map_err(host::explain)?;
    }
    Ok(Privileges { is_rootless })
}

impl Privileges {
    /// Lets the container run as `uid` and `gid`. An ordinary user can be only one user in each
    /// namespace, so any but root takes a second one, which has no power over the network of the first.
    pub fn map_to(self, uid: u32, gid: u32) -> Result<()> {
        if !self.is_rootless {
            return Ok(());
        }
        if (uid, gid) != (0, 0) {
            enter_user_namespace(uid, gid).map_err(host::explain)?;
        }
        enter_mount_namespace()?;
        // Without mknod, libcontainer binds the host's own device nodes. An enclave could then set
        // their times, which anyone on the host can read.
        sys::make_read_only(c"/dev")
            .context("cannot make the device nodes read-only")
            .map_err(host::explain)
    }
}

fn enter_user_namespace(uid: u32, gid: u32) -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER).context("cannot make a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{uid} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{gid} {group} 1")))
        .context("cannot map the user in its namespace")
}

/// From here on, nothing that this process mounts shows on the host.
pub fn enter_mount_namespace() -> Result<()> {
    let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    unshare(CloneFlags::CLONE_NEWNS)
        .and_then(|()| mount(None::<&str>, "/", None::<&str>, private, None::<&str>))
        .context("cannot make a mount namespace")
        .map_err(host::explain)
}

/// Whether this is the host's root, and not that of a user namespace.
pub fn is_real_root() -> Result<bool> {
    let is_nested = || libcontainer::utils::is_in_new_userns();
    Ok(geteuid().is_root() && !is_nested().context("cannot read /proc/self/uid_map")?)
}

pub fn check_capabilities() -> Result<()> {
    require(&CAPABILITIES)
}

pub fn check_network_capability() -> Result<()> {
    require(&[NET_ADMIN])
}

fn require(capabilities: &[(&str, u32)]) -> Result<()> {
    let status =
        fs::read_to_string("/proc/self/status").context("cannot read /proc/self/status")?;
    let held = status.lines().find_map(|line| line.strip_prefix("CapEff:\t"));
    let held = u64::from_str_radix(held.context("the kernel lists no capabilities")?, 16)?;
    let missing = capabilities.iter().filter(|(_, number)| held & (1 << number) == 0);
    let missing = Vec::from_iter(missing.map(|(name, _)| *name));
    ensure!(
        missing.is_empty(),
        "root lacks {} here; grant that, with Docker's --cap-add or systemd's \
         CapabilityBoundingSet=, or run as an ordinary user",
        missing.join(", ")
    );
    Ok(())
}
