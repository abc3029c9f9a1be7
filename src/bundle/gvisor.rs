//! What changes in a bundle when its enclave runs under gVisor.
//!
//! `runsc` is not given the enclave's OCI configuration, since it ignores options that matter and
//! adds mounts of its own. It gets the fixed one here, which starts Pinhole's guest, and the guest
//! builds the enclave's configuration inside the sandbox. This relies on the shim to do both.

use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::{Context, Result};
use oci_spec::runtime::{PosixRlimitBuilder, PosixRlimitType};
use serde_json::Value;

use super::{Bundle, GATEWAY, Role};
use crate::values::{Limits, Runtime};

/// The OCI configuration that `runsc` reads.
///
/// Its `/proc` is empty. The guest is executed from a descriptor, so `/proc/self/exe` would be no
/// path, and a static program's C library aborts on that. The enclave has a `/proc` of its own.
pub const SANDBOX_CONFIG: &str = include_str!("../../bundles/gvisor.json");

/// Where an agent under gVisor finds its proxy. The sandbox has no interface but its own loopback.
pub const GUEST_GATEWAY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, GATEWAY.port());

impl Bundle {
    pub fn under(mut self, runtime: Runtime, limits: &Limits) -> Result<Self> {
        self.runtime = runtime;
        if runtime == Runtime::Gvisor {
            // The host's cgroup counts gVisor's threads and not the workload's, so the limit on
            // processes is set inside. gVisor does not count the first, which the guest started.
            let (processes, most) = (PosixRlimitType::RlimitNproc, limits.pids - 1);
            let limit =
                PosixRlimitBuilder::default().typ(processes).soft(most).hard(most).build()?;
            let process = self.spec.process_mut().as_mut().context("the bundle has no process")?;
            let rlimits = process.rlimits().iter().flatten().copied().chain([limit]).collect();
            process.set_rlimits(Some(rlimits));
            for variable in process.env_mut().iter_mut().flatten() {
                *variable = variable.replace(&GATEWAY.to_string(), &GUEST_GATEWAY.to_string());
            }
        }
        Ok(self)
    }

    /// The options that `runsc` is started with.
    pub fn runsc_flags(&self) -> Vec<&'static str> {
        vec![
            "--network=none",
            // The only socket among the sandbox's files is that of an agent's proxy.
            if self.role == Role::Agent { "--host-uds=open" } else { "--host-uds=none" },
            // The shim has made the cgroup.
            "--ignore-cgroups",
            // An overlay would make the root writable, through a file on the host's disk.
            "--overlay2=none",
            "--host-fifo=none",
            "--platform=systrap",
        ]
    }

    /// Both of those, for a reviewer.
    pub(super) fn runsc_file(&self) -> Result<Value> {
        let config: Value = serde_json::from_str(SANDBOX_CONFIG)?;
        Ok(serde_json::json!({"flags": self.runsc_flags(), "config": config}))
    }
}
