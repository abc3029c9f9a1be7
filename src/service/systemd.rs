//! Tells systemd when the service is ready, so that `systemctl start` waits for that or fails.

use std::ffi::OsStr;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use anyhow::{Context, Result};

/// Does nothing unless the unit has `Type=notify`, for which systemd sets the variable.
pub fn announce_ready() -> Result<()> {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    send_ready(&socket).context("cannot tell systemd, at NOTIFY_SOCKET, that the service is ready")
}

/// `socket` is a path, or `@` and the name of an abstract socket.
fn send_ready(socket: &OsStr) -> io::Result<()> {
    let address = match socket.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(socket)?,
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address).map(drop)
}

#[test]
fn readiness_reaches_both_kinds_of_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify").display().to_string();
    for (socket, address) in [
        (path.clone(), SocketAddr::from_pathname(&path)),
        (format!("@{path}"), SocketAddr::from_abstract_name(&path)),
    ] {
        assert!(send_ready(socket.as_ref()).is_err(), "nothing listens yet");
        let systemd = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        send_ready(socket.as_ref()).unwrap();
        let mut message = [0; 16];
        let length = systemd.recv(&mut message).unwrap();
        assert_eq!(&message[..length], b"READY=1");
    }
}
