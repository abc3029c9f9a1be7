//! What containerd tells the program when it runs it: flags, and for `start` a message as well.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, anyhow};
use containerd_shim_protos::bootstrap_api::BootstrapParams;
use containerd_shim_protos::protobuf::Message;
use sha2::{Digest, Sha256};

/// Where shims keep their sockets, unless containerd names a folder.
const SOCKETS: &str = "/run/containerd/s";

#[derive(Default)]
pub struct Flags {
    pub action: String,
    pub id: String,
    pub namespace: String,
    /// containerd's own socket.
    pub address: String,
    pub version: bool,
    pub info: bool,
}

impl Flags {
    /// containerd writes flags as Go does, with one dash. Some are of no use to this runtime.
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let mut flags = Self::default();
        let (mut short_version, mut debug) = (false, false);
        let mut unused = ["bundle", "publish-binary", "socket"].map(|name| (name, String::new()));
        let words: Vec<String> = go_flag::parse_args(arguments, |known| {
            known.add_flag("id", &mut flags.id);
            known.add_flag("namespace", &mut flags.namespace);
            known.add_flag("address", &mut flags.address);
            known.add_flag("info", &mut flags.info);
            known.add_flag("version", &mut flags.version);
            known.add_flag("v", &mut short_version);
            known.add_flag("debug", &mut debug);
            for (name, value) in &mut unused {
                known.add_flag(name, value);
            }
        })
        .map_err(|error| anyhow!("{error}"))?;
        flags.version |= short_version;
        flags.action = words.into_iter().next().unwrap_or_default();
        Ok(flags)
    }
}

/// containerd 2.3 and later write the start options to standard input. Earlier releases pass them
/// as flags, and write something else there.
pub fn start_options(flags: Flags, input: &[u8], events_address: String) -> BootstrapParams {
    match BootstrapParams::parse_from_bytes(input) {
        Ok(options) if options.instance_id == flags.id => options,
        _ => BootstrapParams {
            instance_id: flags.id,
            namespace: flags.namespace,
            containerd_grpc_address: flags.address,
            containerd_ttrpc_address: events_address,
            ..Default::default()
        },
    }
}

/// The address at which this container's shim listens. A hash keeps it within a socket's limit.
pub fn socket_address(options: &BootstrapParams) -> String {
    let container = Path::new(&options.containerd_grpc_address)
        .join(&options.namespace)
        .join(&options.instance_id);
    let name = hex::encode(Sha256::digest(container.as_os_str().as_encoded_bytes()));
    let folder = options.socket_dir.as_deref().filter(|folder| !folder.is_empty());
    format!("unix://{}", Path::new(folder.unwrap_or(SOCKETS)).join(name).display())
}
