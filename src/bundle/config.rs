//! Fills a base configuration from `bundles/` with the command and the limits of one launch.
//!
//! It guarantees that every enclave has limits on memory, processor time, processes and scratch
//! space. It relies on the base configuration to mark each writable mount as scratch space.

use anyhow::{Context, Result};
use oci_spec::runtime::{
    LinuxCpuBuilder, LinuxMemoryBuilder, LinuxPidsBuilder, LinuxResources, LinuxResourcesBuilder,
    Spec,
};

use super::{Bundle, GATEWAY, Role};
use crate::values::Limits;

/// A mount with this as its source is scratch space, which `tmpfs-limit` bounds.
const SCRATCH: &str = "scratch";
const CPU_PERIOD_MICROS: u64 = 100_000;
/// Empty files take no space, so their number is bounded too.
const BYTES_PER_INODE: u64 = 1024;
/// The lowest CPU weight that OCI's `shares` can express.
const LOWEST_SHARES: u64 = 2;

pub(super) fn enclave(role: Role, command: Option<Vec<String>>, limits: &Limits) -> Result<Spec> {
    let mut spec: Spec = serde_json::from_str(role.base_config())?;
    let process = spec.process_mut().as_mut().context("the base configuration has no process")?;
    if command.is_some() {
        process.set_args(command);
    }
    if role == Role::Agent {
        process.env_mut().get_or_insert_default().push(format!("PINHOLE_GATEWAY=http://{GATEWAY}"));
    }
    let bounds = [
        format!("size={}", limits.tmpfs_bytes),
        format!("nr_inodes={}", 16 + limits.tmpfs_bytes / BYTES_PER_INODE),
    ];
    for mount in spec.mounts_mut().iter_mut().flatten() {
        if mount.source().as_ref().is_some_and(|source| source == SCRATCH) {
            let options = mount.options().iter().flatten().chain(&bounds).cloned().collect();
            mount.set_options(Some(options));
        }
    }
    let linux = spec.linux_mut().as_mut().context("the base configuration has no namespaces")?;
    linux.set_resources(Some(resources(limits)?));
    Ok(spec)
}

impl Bundle {
    /// Makes the enclave yield the processor to whatever else wants it. This is the host's choice
    /// and no part of the question, so the manifest of a call is made without it.
    pub fn lower_priority(&mut self) -> Result<()> {
        let linux = self.spec.linux_mut().as_mut();
        let cpu = linux.and_then(|linux| linux.resources_mut().as_mut()?.cpu_mut().as_mut());
        cpu.context("the bundle sets no CPU limit")?.set_shares(Some(LOWEST_SHARES));
        Ok(())
    }
}

fn resources(limits: &Limits) -> Result<LinuxResources> {
    // OCI's `swap` counts memory and swap together, so an equal value means none.
    let bytes = i64::try_from(limits.memory_bytes)?;
    let memory = LinuxMemoryBuilder::default().limit(bytes).swap(bytes).build()?;
    let quota = (limits.cpus * CPU_PERIOD_MICROS as f64).round() as i64;
    let cpu = LinuxCpuBuilder::default().quota(quota).period(CPU_PERIOD_MICROS).build()?;
    // One more, for the container's init.
    let pids = LinuxPidsBuilder::default().limit(i64::try_from(limits.pids)? + 1).build()?;
    Ok(LinuxResourcesBuilder::default().memory(memory).cpu(cpu).pids(pids).build()?)
}
