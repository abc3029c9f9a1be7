//! The bundle of the primary agent's container: chosen parts of the host, mounted over an empty
//! root.
//!
//! It guarantees that each part is mounted without devices or set-user-ID programs, and read-only
//! unless it is marked writable. It relies on `pinhole run` to choose parts that hold nothing
//! private.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use oci_spec::runtime::{MountBuilder, Spec};
use serde::{Deserialize, Serialize};

use super::{Bundle, Role};

pub const HOME: &str = "/home/agent";
pub const MCP_CONFIG: &str = "/run/pinhole-mcp.json";

/// What of the host is visible, each at its own path.
#[derive(Default, Serialize, Deserialize)]
pub struct HostView {
    pub workspace: PathBuf,
    /// Whether each is writable. In this order, a folder is mounted before what lies in it.
    pub mounts: BTreeMap<PathBuf, bool>,
    /// Links in the otherwise empty root, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Parts of the mounts that read as empty.
    pub masked: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Primary {
    pub view: HostView,
    pub command: Vec<String>,
    /// As `NAME=value`.
    pub variables: Vec<String>,
    /// The content of [`MCP_CONFIG`].
    pub mcp_config: String,
    pub terminal: bool,
    pub uid: u32,
    pub gid: u32,
}

impl Bundle {
    pub fn primary(primary: &Primary) -> Result<Self> {
        let mut spec: Spec = serde_json::from_str(Role::Primary.base_config())?;
        let process =
            spec.process_mut().as_mut().context("the base configuration has no process")?;
        process.user_mut().set_uid(primary.uid).set_gid(primary.gid);
        process.set_args(Some(primary.command.clone())).set_env(Some(primary.variables.clone()));
        process.set_cwd(primary.view.workspace.clone()).set_terminal(Some(primary.terminal));
        for (path, &writable) in &primary.view.mounts {
            let options =
                ["rbind", "rnosuid", "rnodev"].into_iter().chain((!writable).then_some("rro"));
            let mount = MountBuilder::default().typ("bind").source(path).destination(path);
            let mount = mount.options(options.map(String::from).collect::<Vec<_>>()).build()?;
            spec.mounts_mut().get_or_insert_default().push(mount);
        }
        let linux =
            spec.linux_mut().as_mut().context("the base configuration has no namespaces")?;
        linux.set_masked_paths(Some(primary.view.masked.clone()));
        Self::new(Role::Primary, spec, Some((MCP_CONFIG, primary.mcp_config.clone())))
    }
}
