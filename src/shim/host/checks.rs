//! One function for each thing that a host may lack. Its error names the cause and the fix.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access};

use super::{Host, Mount, privilege};

const NO_PROC: &str = "/proc is not mounted; run `mount -t proc proc /proc`";
/// Folders of `/proc` that exist only to be mounted on, so a mount there hides nothing.
const MOUNT_POINTS: [&str; 4] = ["/sys/fs/binfmt_misc", "/fs/nfsd", "/openprom", "/xen"];
/// Without `mknod`, libcontainer binds these from the host's `/dev`.
const DEVICES: [&str; 6] = ["null", "zero", "full", "tty", "random", "urandom"];

/// In a user namespace, the kernel mounts a new `/proc` only if the process can already see one
/// whole, with the same options for access times.
pub(super) fn proc(host: &Host) -> Result<String> {
    let mounts = host.mounts();
    ensure!(!mounts.is_empty(), NO_PROC);
    if !host.rootless {
        return Ok("mounted".into());
    }
    let covers = |proc: &Mount| -> Vec<&str> {
        let children =
            mounts.iter().filter(|mount| mount.parent == proc.id).map(|mount| mount.point);
        children.filter(|point| !MOUNT_POINTS.iter().any(|empty| point.ends_with(empty))).collect()
    };
    let has_usual_times = |proc: &Mount| proc.has("relatime") && !proc.has("nodiratime");
    let procs = || mounts.iter().filter(|mount| mount.kind == "proc" && mount.root == "/");
    let ours =
        procs().rfind(|proc| proc.point == "/proc").context("/proc is no procfs; mount one")?;
    ensure!(
        !ours.has("ro"),
        "/proc is read-only, so no user namespace can be set up; run `mount -o remount,rw /proc`"
    );
    if procs().any(|proc| covers(proc).is_empty() && has_usual_times(proc) && !proc.has("ro")) {
        return Ok("visible whole".into());
    }
    if let Some(covered) = covers(ours).first() {
        bail!(
            "part of /proc is covered by another mount ({covered}), so the kernel gives an enclave \
             no /proc of its own; uncover it, with Docker's `--security-opt systempaths=unconfined`, \
             Podman's `--security-opt unmask=ALL`, a pod's `procMount: Unmasked`, or by removing \
             ProtectKernelTunables=, ProtectKernelLogs= and ProtectHostname= from the systemd unit"
        );
    }
    bail!(
        "/proc is mounted with other options for access times than an enclave's, which the kernel \
         does not allow; run `mount -o remount,relatime,diratime /proc`"
    )
}

/// A container's root is put in place with `pivot_root`, which needs the old one to be a mount
/// that has a parent.
pub(super) fn root_directory(host: &Host) -> Result<String> {
    let mounts = host.mounts();
    ensure!(!mounts.is_empty(), "it cannot be examined without /proc");
    let root = mounts.iter().rfind(|mount| mount.point == "/").context(
        "Pinhole runs in a chroot, where the kernel builds no container; run it outside, or enter \
         the folder with pivot_root, as systemd-nspawn does",
    )?;
    ensure!(
        root.kind != "rootfs" || root.parent != root.id,
        "this host runs from its initramfs, where the kernel builds no container; move to another \
         root with switch_root"
    );
    Ok(format!("a mount of {}", root.kind))
}

pub(super) fn privileges(host: &Host) -> Result<String> {
    if !host.rootless {
        return privilege::check_capabilities().map(|()| "root".into());
    }
    for name in ["user.max_user_namespaces", "kernel.unprivileged_userns_clone"] {
        ensure!(
            host.sysctl(name) != "0",
            "user namespaces are switched off, and only the host's root can do without them; set \
             the sysctl {name} above 0"
        );
    }
    // AppArmor moves a process without a profile to the second of these when it makes the namespace.
    let has_no_profile =
        host.label == "unconfined" || host.label.starts_with("unprivileged_userns");
    ensure!(
        !(has_no_profile && host.sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1"),
        "AppArmor restricts user namespaces, as on Ubuntu 24.04 and later, and no profile covers this \
         program; install the .deb, or put the program in /usr/local/bin and load \
         packaging/apparmor/pinhole"
    );
    Ok("those of a user namespace".into())
}

pub(super) fn devices(host: &Host) -> Result<String> {
    File::open("/dev/null").context("/dev/null cannot be opened; mount /dev without nodev")?;
    for name in DEVICES.into_iter().filter(|_| host.rootless) {
        ensure!(
            Path::new("/dev").join(name).exists(),
            "/dev/{name} is missing, and an enclave gets its devices from the host; add it"
        );
    }
    Ok("present".into())
}

pub(super) fn temporary_folder(_: &Host) -> Result<String> {
    let folder = std::env::temp_dir();
    let name = folder.display().to_string();
    access(&folder, AccessFlags::W_OK | AccessFlags::X_OK)
        .with_context(|| format!("{name} is not writable; set TMPDIR to a folder that is"))?;
    Ok(name)
}

/// Whether programs can run from `folder`, which is or holds a root file system.
pub fn may_execute(folder: &Path) -> Result<String> {
    ensure!(
        !statvfs(folder).is_ok_and(|status| status.flags().contains(FsFlags::ST_NOEXEC)),
        "{} is on a file system that is mounted noexec, so no program in an enclave can start; \
         choose a --state on another, or remount it with exec",
        folder.display()
    );
    Ok(folder.display().to_string())
}

/// The kernel's ID for this boot, by which the broker tells whether a time in the ledger is from
/// before a restart of the host.
pub fn boot_id() -> Result<String> {
    ensure!(Path::new("/proc/self").exists(), NO_PROC);
    fs::read_to_string("/proc/sys/kernel/random/boot_id").context(
        "/proc/sys is hidden, so the boot ID cannot be read; mount /proc without subset=pid, or remove \
         ProcSubset= from the systemd unit",
    )
}

/// The kernel hands a crashed process's memory to a collector at any core limit but 1, which is
/// the enclave's. A hard limit of 0 cannot be raised to that.
pub fn core_dumps(host: &Host) -> Result<String> {
    let pattern = host.sysctl("kernel.core_pattern");
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_CORE)?;
    ensure!(
        hard_limit > 0 || !pattern.starts_with('|'),
        "the hard limit on core files is 0, so an enclave that crashes is handed to the host's \
         collector ({pattern}); raise that limit to 1 byte or more"
    );
    Ok("an enclave can have a core limit that writes no file".into())
}
