//! A bundle describes one container exactly: its OCI configuration, its seccomp filter, its
//! Landlock rules and its task.
//!
//! It guarantees that a bundle is a pure function of its inputs, so the one that `pinhole bundle`
//! shows a reviewer is the one that runs. The root file system and the snapshot are named by
//! placeholders, so that it is the same on every host. It relies on the shim to apply all of it.

#![forbid(unsafe_code)]

mod config;
mod gvisor;
mod manifest;
mod policy;
mod primary;

use anyhow::Result;
use oci_spec::runtime::Spec;

pub use gvisor::{GUEST_GATEWAY, SANDBOX_CONFIG};
pub use manifest::Manifest;
pub use policy::{Access, Filter, Landlock, Network, Role};
pub use primary::{ADDRESS, HOME, HostView, MCP_CONFIG, Machine, NAME_SERVER, Primary, Scratch};

use crate::values::{Limits, Runtime};

/// The enclave's user and group.
pub const NOBODY: u32 = 65534;
/// The source of every mount of the snapshot.
pub const SNAPSHOT: &str = "snapshot";
/// Where a script enclave finds its script.
pub const SCRIPT: &str = "/tmp/script.py";
/// Where a named question finds its arguments.
pub const ARGUMENTS: &str = "/query/arguments.json";
/// The far end of a container's veth: all that it can reach.
pub const GATEWAY: std::net::SocketAddrV4 =
    std::net::SocketAddrV4::new(std::net::Ipv4Addr::new(10, 254, 0, 1), 8080);

#[derive(Clone)]
pub struct Bundle {
    pub role: Role,
    pub runtime: Runtime,
    pub spec: Spec,
    pub filter: Filter,
    pub landlock: Landlock,
    /// A path inside and its content, written before the workload starts.
    pub task: Option<(&'static str, String)>,
    /// The JSON that is written to [`ARGUMENTS`], for a named question.
    pub arguments: Option<String>,
}

/// What an enclave runs.
pub enum Workload {
    /// Python source.
    Script(String),
    /// The engine's task, as JSON.
    Agent(String),
    /// A program of the root file system.
    Command(Role, Vec<String>),
}

impl Bundle {
    pub fn enclave(workload: Workload, limits: &Limits) -> Result<Self> {
        let (role, task, command) = match workload {
            Workload::Script(source) => (Role::Script, Some((SCRIPT, source)), None),
            Workload::Agent(task) => (Role::Agent, Some(("/tmp/task.json", task)), None),
            Workload::Command(role, command) => (role, None, Some(command)),
        };
        Self::new(role, config::enclave(role, command, limits)?, task)
    }

    /// The files to write before the workload starts: each path inside, and its content.
    pub fn inputs(&self) -> Vec<(String, String)> {
        let arguments = self.arguments.clone().map(|json| (ARGUMENTS, json));
        let files = self.task.clone().into_iter().chain(arguments);
        files.map(|(path, content)| (path.to_owned(), content)).collect()
    }

    fn new(role: Role, spec: Spec, task: Option<(&'static str, String)>) -> Result<Self> {
        Ok(Self {
            role,
            runtime: Runtime::Native,
            spec,
            filter: role.filter(),
            landlock: role.landlock()?,
            task,
            arguments: None,
        })
    }
}
