//! Carries an agent enclave's connections to the proxy's Unix socket: from the veth, or under
//! gVisor in two steps, from the sandbox's loopback to the keeper and on from there.
//!
//! It guarantees that they lead to that one socket, and that only a bounded number are open at
//! once. It parses none of the bytes, and relies on the proxy to decide what may pass.

use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};

/// The enclave's limit on processes does not count the relay's threads, so their number is bounded here.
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
    let accept = move || {
        let (stream, _) = listener.accept()?;
        stream.set_nodelay(true)?;
        // From here on, nothing depends on the kind of stream.
        Ok(OwnedFd::from(stream).into())
    };
    spawn_with(accept, target);
}

/// Like [`spawn`], for connections that come out of gVisor.
pub fn spawn_unix(listener: UnixListener, target: Target) {
    spawn_with(move || Ok(listener.accept()?.0), target);
}

fn spawn_with(accept: impl Fn() -> io::Result<UnixStream> + Send + 'static, target: Target) {
    let target = Arc::new(target);
    thread::spawn(move || {
        for enclave in std::iter::repeat_with(accept).flatten() {
            if Arc::strong_count(&target) <= MAX_CONNECTIONS {
                let target = Arc::clone(&target);
                thread::spawn(move || relay(&enclave, &target));
            }
        }
    });
}

fn relay(enclave: &UnixStream, target: &Target) -> io::Result<()> {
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
