//! Carries an agent enclave's connections from the veth to the proxy's Unix socket.
//!
//! It guarantees that they lead to that one socket, and that only a bounded number are open at
//! once. It parses none of the bytes, and relies on the proxy to decide what may pass.

use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};

/// The relay's threads are outside the enclave's cgroup, so their number is bounded here.
const MAX_CONNECTIONS: usize = 32;

/// The proxy's socket, held by descriptor: its path may be longer than an address can be.
pub struct Target(File);

impl Target {
    pub fn find(path: &Path) -> Result<Self> {
        let missing = || format!("there is no proxy socket at {}", path.display());
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(path)
            .with_context(missing)?;
        ensure!(file.metadata()?.file_type().is_socket(), missing());
        Ok(Self(file))
    }
}

/// Relays until the process ends.
pub fn spawn(listener: TcpListener, target: Target) {
    let target = Arc::new(target);
    thread::spawn(move || {
        for enclave in listener.incoming().flatten() {
            if Arc::strong_count(&target) <= MAX_CONNECTIONS {
                let target = Arc::clone(&target);
                thread::spawn(move || relay(&enclave, &target));
            }
        }
    });
}

fn relay(enclave: &TcpStream, target: &Target) -> io::Result<()> {
    enclave.set_nodelay(true)?;
    let proxy = &UnixStream::connect(format!("/proc/self/fd/{}", target.0.as_raw_fd()))?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut { enclave }, &mut { proxy });
            proxy.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut { proxy }, &mut { enclave });
        enclave.shutdown(Shutdown::Both)
    })
}
