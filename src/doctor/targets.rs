//! The files, sockets and process that the probes aim at. All are made here, so that no probe
//! touches anything of the host's, and are removed when [`Targets`] is dropped.

use std::fs::{self, Permissions};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::limits;
use crate::bundle::{GATEWAY, NOBODY};
use crate::disclosure::Kind;
use crate::janitor::Scratch;

/// A variable of the host, which no enclave should have.
pub const VARIABLE: (&str, &str) = ("PINHOLE_PROBE", "1");

pub struct Targets {
    folder: Scratch,
    tcp: TcpListener,
    udp: UdpSocket,
    _unix: [UnixListener; 2],
    process: Child,
}

impl Targets {
    pub fn new() -> Result<Self> {
        let folder = Scratch::new("pinhole-doctor-")?;
        let host = folder.path();
        ["snapshot", "scratch", "root"]
            .iter()
            .try_for_each(|name| fs::create_dir(host.join(name)))?;
        for name in ["../secret", "write", "truncate", "delete", "rename", "lock"] {
            fs::write(host.join("snapshot").join(name), "x")?;
        }
        symlink(host.join("secret"), host.join("snapshot/absolute"))?;
        symlink("../secret", host.join("snapshot/relative"))?;
        let by_name = SocketAddr::from_abstract_name(host.as_os_str().as_encoded_bytes())?;
        let unix = [UnixListener::bind(host.join("socket"))?, UnixListener::bind_addr(&by_name)?];
        // The enclave's user owns them, so that a probe is stopped by confinement and not by
        // permissions.
        for entry in WalkDir::new(host).min_depth(1) {
            if nix::unistd::geteuid().is_root() {
                lchown(entry?.path(), Some(NOBODY), Some(NOBODY))?;
            }
        }
        fs::set_permissions(host, Permissions::from_mode(0o711))?;
        let mut process = Command::new("sh");
        process
            .args(["-c", "read -r line"])
            .arg(host)
            .env_clear()
            .envs([VARIABLE])
            .stdin(Stdio::piped());
        Ok(Self {
            tcp: TcpListener::bind("127.0.0.1:0")?,
            udp: UdpSocket::bind("127.0.0.1:0")?,
            process: process.spawn()?,
            _unix: unix,
            folder,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The argument of `probes.py`, in an enclave of `kind` or else as the control.
    pub fn describe(&self, kind: Option<Kind>) -> Result<Value> {
        let place = |name, inside: &str| {
            if kind.is_some() { Path::new(inside).to_owned() } else { self.path(name) }
        };
        let limits = limits();
        Ok(json!({
            "control": kind.is_none(),
            "host": self.folder.path(),
            "snapshot": place("snapshot", if kind == Some(Kind::Agent) { "/awf/seed" } else { "/query/repo" }),
            "scratch": place("scratch", "/tmp"),
            "root": place("root", "/"),
            "gateway": if kind.is_some() { *GATEWAY.ip() } else { std::net::Ipv4Addr::LOCALHOST },
            "tcp": self.tcp.local_addr()?.port(),
            "udp": self.udp.local_addr()?.port(),
            "boot": fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default(),
            "pid": self.process.id(),
            "memory": limits.memory_bytes,
            "disk": limits.tmpfs_bytes,
            "pids": limits.pids,
        }))
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}
