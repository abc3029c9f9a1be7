//! The bundle of the primary agent's container: chosen parts of the host, mounted over an empty
//! root.
//!
//! It guarantees that each part is mounted without devices or set-user-ID programs, and read-only
//! unless it is marked writable. It relies on `pinhole run` to choose parts that hold nothing
//! private.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oci_spec::runtime::{Mount, MountBuilder, Spec};
use serde::{Deserialize, Serialize};

use super::policy::PathRule;
use super::{Access, Bundle, GATEWAY, Role};

pub const HOME: &str = "/home/agent";
pub const MCP_CONFIG: &str = "/run/pinhole-mcp.json";
/// The container's own end of the veth.
pub const ADDRESS: Ipv4Addr = Ipv4Addr::from_bits(GATEWAY.ip().to_bits() + 1);

/// Where the container's programs look names up.
pub const NAME_SERVER: SocketAddrV4 = SocketAddrV4::new(*GATEWAY.ip(), 53);

/// What of the host is visible, each at its own path.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HostView {
    pub workspace: PathBuf,
    /// Whether each is writable.
    pub mounts: BTreeMap<PathBuf, bool>,
    /// Links in the otherwise empty root, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Parts of the mounts that read as empty.
    pub masked: Vec<String>,
    /// Read-only files that stand in for the host's, with their content.
    pub made_up: BTreeMap<PathBuf, String>,
    /// Writable folders that start empty but for the mounts in them, and end with the container.
    pub private_folders: Vec<PathBuf>,
    /// Files to write in such a folder, or in the agent's own scratch space.
    pub files: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Primary {
    pub view: HostView,
    pub command: Vec<String>,
    /// As `NAME=value`.
    pub variables: Vec<String>,
    /// The content of [`MCP_CONFIG`].
    pub mcp_config: String,
    pub machine: Machine,
    /// The gateway's ports for clients that ignore the proxy variables.
    pub direct_ports: Vec<u16>,
    pub terminal: bool,
    pub uid: u32,
    pub gid: u32,
}

/// The figures that the agent gets from `sysinfo`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Machine {
    pub memory_bytes: u64,
    pub uptime_seconds: u64,
}

/// The folder in which the shim prepares what does not come from the host.
#[derive(Clone)]
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn root(&self) -> PathBuf {
        self.0.join("root")
    }

    pub fn proc(&self) -> PathBuf {
        self.0.join("proc")
    }

    /// The file that stands in for `path`.
    pub fn made_up(&self, path: &Path) -> PathBuf {
        self.0.join("made-up").join(path.strip_prefix("/").unwrap_or(path))
    }
}

impl Bundle {
    pub fn primary(primary: &Primary, scratch: &Scratch) -> Result<Self> {
        let view = &primary.view;
        let mut spec: Spec = serde_json::from_str(Role::Primary.base_config())?;
        let process =
            spec.process_mut().as_mut().context("the base configuration has no process")?;
        process.user_mut().set_uid(primary.uid).set_gid(primary.gid);
        process.set_args(Some(primary.command.clone())).set_env(Some(primary.variables.clone()));
        process.set_cwd(view.workspace.clone()).set_terminal(Some(primary.terminal));
        spec.mounts_mut().get_or_insert_default().extend(mounts(view, scratch)?);
        let linux =
            spec.linux_mut().as_mut().context("the base configuration has no namespaces")?;
        linux.set_masked_paths(Some(view.masked.clone()));

        let task = Some((MCP_CONFIG, primary.mcp_config.clone()));
        let mut bundle = Self::new(Role::Primary, spec, task)?;
        bundle.landlock.rules.push(PathRule {
            paths: view.private_folders.iter().map(|path| path.to_string_lossy().into()).collect(),
            access: Access::Write,
            why: "A linked worktree's repository. Its mounts decide which parts.".into(),
        });
        Ok(bundle)
    }
}

/// In an order in which a folder is mounted before what lies in it.
fn mounts(view: &HostView, scratch: &Scratch) -> Result<Vec<Mount>> {
    const WRITABLE: &[&str] = &["rbind", "rnosuid", "rnodev"];
    const READ_ONLY: &[&str] = &["rbind", "rnosuid", "rnodev", "rro"];
    let proc = Path::new("/proc");
    let mut all = BTreeMap::from([(proc, ("bind", scratch.proc(), READ_ONLY))]);
    for (path, &writable) in &view.mounts {
        all.insert(path, ("bind", path.clone(), if writable { WRITABLE } else { READ_ONLY }));
    }
    for path in &view.private_folders {
        all.insert(path, ("tmpfs", "tmpfs".into(), &["nosuid", "nodev", "mode=755"]));
    }
    // Those in `/proc` come with its mount.
    for path in view.made_up.keys().filter(|path| !path.starts_with(proc)) {
        all.insert(path, ("bind", scratch.made_up(path), READ_ONLY));
    }
    let mounts = all.into_iter().map(|(path, (kind, source, options))| {
        let options = Vec::from_iter(options.iter().map(|&option| option.to_owned()));
        MountBuilder::default().typ(kind).source(source).destination(path).options(options).build()
    });
    Ok(mounts.collect::<Result<_, _>>()?)
}
