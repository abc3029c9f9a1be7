//! The restrictions that the workload's process puts on itself, just before it is executed:
//! resource limits, Landlock and seccomp.
//!
//! Each function either applies its restriction or fails, so no workload runs without one. On an
//! older kernel, Landlock enforces the rights that this kernel knows. This relies on the kernel to
//! keep the restrictions across `execve`, and to pass them on to every child.

use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result, bail, ensure};
use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope, make_bitflags,
};
use landlock::{PathBeneath, PathFd};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use oci_spec::runtime::{PosixRlimit, PosixRlimitType};

use super::sys;
use crate::bundle::{Access, Filter, GATEWAY, Landlock, Network};

/// The newest version of Landlock that is used. Each of its rights that the kernel knows is denied
/// unless a rule grants it.
const NEWEST_ABI: ABI = ABI::V10;

/// Lowers resource limits. If the host has already set one lower, the host's value is kept.
pub fn limit(rlimits: &[PosixRlimit]) -> Result<()> {
    for rlimit in rlimits {
        let resource = match rlimit.typ() {
            PosixRlimitType::RlimitCore => Resource::RLIMIT_CORE,
            PosixRlimitType::RlimitCpu => Resource::RLIMIT_CPU,
            PosixRlimitType::RlimitData => Resource::RLIMIT_DATA,
            PosixRlimitType::RlimitNofile => Resource::RLIMIT_NOFILE,
            PosixRlimitType::RlimitNproc => Resource::RLIMIT_NPROC,
            other => bail!("{other} is not supported"),
        };
        let (_, ceiling) = getrlimit(resource)?;
        setrlimit(resource, rlimit.soft().min(ceiling), rlimit.hard().min(ceiling))?;
    }
    Ok(())
}

pub fn landlock_version() -> Result<i64> {
    sys::landlock_version().map_err(|error| {
        let cause = match error.raw_os_error() {
            Some(libc::ENOSYS) => {
                "this kernel has no Landlock; it needs Linux 5.13 or later, built with \
                 CONFIG_SECURITY_LANDLOCK"
            }
            Some(libc::EOPNOTSUPP) => {
                "Landlock is switched off; add `landlock` to the lsm= boot parameter"
            }
            _ => "cannot use Landlock",
        };
        anyhow::Error::new(error).context(cause)
    })
}

pub fn landlock(policy: &Landlock) -> Result<()> {
    // The library would carry on without Landlock, and not say why it is missing.
    landlock_version()?;
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST_ABI))?
        .scope(Scope::from_all(NEWEST_ABI))?;
    if policy.network != Network::Namespace {
        ruleset = ruleset.handle_access(AccessNet::from_all(NEWEST_ABI))?;
    }
    let mut ruleset = ruleset.create().context("cannot make a Landlock ruleset")?;
    for rule in &policy.rules {
        for path in rule.paths.iter().filter(|path| !is_stream(path)) {
            ruleset =
                ruleset.add_rule(PathBeneath::new(PathFd::new(path)?, rights(rule.access)))?;
        }
    }
    if policy.network == Network::Gateway {
        ruleset = ruleset.add_rule(NetPort::new(GATEWAY.port(), AccessNet::ConnectTcp))?;
    }
    ensure!(
        ruleset.restrict_self()?.ruleset != RulesetStatus::NotEnforced,
        "Landlock is not enforced"
    );
    Ok(())
}

/// Standard output is often a pipe or a socket, which Landlock neither governs nor takes a rule
/// for.
fn is_stream(path: &str) -> bool {
    std::fs::metadata(path)
        .is_ok_and(|status| status.file_type().is_fifo() || status.file_type().is_socket())
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Read => AccessFs::from_read(ABI::V1),
        Access::Write => {
            AccessFs::from_all(NEWEST_ABI)
                & !make_bitflags!(AccessFs::{MakeChar | MakeBlock | IoctlDev})
        }
        Access::Device => make_bitflags!(AccessFs::{WriteFile | Truncate | IoctlDev}),
    }
}

pub fn seccomp(filter: &Filter) -> Result<()> {
    seccompiler::apply_filter(&filter.program())
        .context("no seccomp filter can be installed; the kernel needs CONFIG_SECCOMP_FILTER")
}
