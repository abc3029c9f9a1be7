//! Why a container cannot start on this host, and what to do about it.
//!
//! The kernel answers "Operation not permitted" for a dozen different reasons. This module reads
//! the host's settings to tell them apart. It only chooses the words of an error that has already
//! happened, and the rows of `doctor`: no launch is allowed because of what it finds.

mod checks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Error, Result};

pub use checks::{boot_id, core_dumps, may_execute};

use super::privilege;

/// Says what the host has, or else what is wrong and how to mend it.
pub type Check = fn(&Host) -> Result<String>;

/// What every container needs, by the name that `doctor` shows.
pub const NEEDS: [(&str, Check); 5] = [
    ("/proc", checks::proc),
    ("root directory", checks::root_directory),
    ("privileges", checks::privileges),
    ("devices", checks::devices),
    ("TMPDIR", checks::temporary_folder),
];

const SYSCTLS: [&str; 4] = [
    "user.max_user_namespaces",
    "kernel.unprivileged_userns_clone",
    "kernel.apparmor_restrict_unprivileged_userns",
    "kernel.core_pattern",
];

/// The settings that the checks read. One that cannot be read is empty.
#[derive(Default)]
pub struct Host {
    /// Whether containers need a user namespace, as they do for all but the host's real root.
    rootless: bool,
    /// Whether Pinhole itself runs under a seccomp filter.
    filtered: bool,
    /// Pinhole's own AppArmor profile or SELinux context.
    label: String,
    sysctls: BTreeMap<&'static str, String>,
    mountinfo: String,
}

/// A line of `/proc/self/mountinfo`.
struct Mount<'a> {
    id: &'a str,
    parent: &'a str,
    /// The folder of the file system that the mount shows.
    root: &'a str,
    point: &'a str,
    options: Vec<&'a str>,
    kind: &'a str,
}

/// Puts the cause and its fix in front of `failure`, an error from building a container.
pub fn explain(failure: Error) -> Error {
    let host = Host::read();
    match NEEDS.iter().find_map(|(_, check)| check(&host).err()) {
        Some(obstacle) => because(&obstacle.to_string(), failure),
        None => host.suspect(failure),
    }
}

fn because(cause: &str, failure: Error) -> Error {
    Error::msg(format!("{cause} ({failure:#})"))
}

impl Host {
    pub fn read() -> Self {
        let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
        let setting = |path: &str| read(path).trim_matches(['\n', '\0']).to_owned();
        let sysctl = |name: &str| setting(&format!("/proc/sys/{}", name.replace('.', "/")));
        Self {
            rootless: !privilege::is_real_root().unwrap_or_default(),
            filtered: read("/proc/self/status").contains("\nSeccomp:\t2"),
            label: setting("/proc/self/attr/current"),
            sysctls: SYSCTLS.into_iter().map(|name| (name, sysctl(name))).collect(),
            mountinfo: read("/proc/self/mountinfo"),
        }
    }

    /// For a failure that no setting explains for certain, names the likeliest cause. Failures
    /// reach the shim from the container's process as text, so it is the text that is searched.
    pub fn suspect(&self, failure: Error) -> Error {
        let text = format!("{failure:#}");
        let says = |words: &str| text.contains(words);
        let forbidden = says("Operation not permitted");
        let absent = says("Function not implemented") || says("Address family not supported");
        let has_policy =
            !["", "kernel"].contains(&&*self.label) && !self.label.contains("unconfined");

        let cause = if says("namespace") && says("No space left") {
            "a limit on namespaces is reached, or they are nested 32 deep; raise the sysctls \
             user.max_*_namespaces"
        } else if says("SIGSYS") || (self.filtered && (forbidden || absent)) {
            "Pinhole runs under a seccomp filter, which seems to forbid a system call that it needs; \
             lift it, with Docker's `--security-opt seccomp=unconfined`, or by removing \
             SystemCallFilter=, RestrictNamespaces= and RestrictAddressFamilies= from the systemd unit"
        } else if has_policy && (forbidden || says("Permission denied")) {
            &format!(
                "Pinhole runs under the AppArmor or SELinux policy `{}`, which may forbid this; \
                 look for the denial in the kernel's log, and allow it",
                self.label
            )
        } else if forbidden {
            "something around Pinhole forbids building a container, such as a Landlock domain or a \
             chroot; run it outside that sandbox"
        } else {
            return failure;
        };
        because(cause, failure)
    }

    fn sysctl(&self, name: &str) -> &str {
        self.sysctls.get(name).map_or("", String::as_str)
    }

    fn mounts(&self) -> Vec<Mount<'_>> {
        self.mountinfo.lines().filter_map(Mount::parse).collect()
    }
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (mount, file_system) = line.split_once(" - ")?;
        let [id, parent, _, root, point, options, ..] = Vec::from_iter(mount.split(' '))[..] else {
            return None;
        };
        let (options, kind) = (options.split(',').collect(), file_system.split(' ').next()?);
        Some(Self { id, parent, root, point, options, kind })
    }

    fn has(&self, option: &str) -> bool {
        self.options.contains(&option)
    }
}
