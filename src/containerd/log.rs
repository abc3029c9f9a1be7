//! The files that containerd collects as a container's output.
//!
//! It guarantees that only a [`Reply`] is written to them, and relies on the task never to hand
//! them to the enclave.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use url::Url;

use crate::disclosure::Reply;

/// Standard output or standard error.
#[derive(Default)]
pub struct Stream {
    writer: Option<File>,
    /// Holds the pipe open, so that a reply in it survives a restart of containerd. It is never
    /// read.
    spare_reader: Option<File>,
}

impl Stream {
    /// Opens what containerd names: nothing, a named pipe, or a `file://` URL.
    pub fn open(name: &str) -> Result<Self> {
        let opened = match Url::parse(name) {
            _ if name.is_empty() => return Ok(Self::default()),
            Ok(url) => {
                ensure!(url.scheme() == "file", "cannot log to {name}; use a pipe or file://");
                Self::file(&url.to_file_path().map_err(|()| anyhow!("{name} names no local file"))?)
            }
            Err(_) => Self::pipe(name),
        };
        opened.with_context(|| format!("cannot open the log {name}"))
    }

    fn file(path: &Path) -> io::Result<Self> {
        let writer = File::options().append(true).create(true).open(path)?;
        Ok(Self { writer: Some(writer), spare_reader: None })
    }

    fn pipe(path: &str) -> io::Result<Self> {
        let spare_reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self {
            writer: Some(File::options().write(true).open(path)?),
            spare_reader: Some(spare_reader),
        })
    }

    pub fn write(&mut self, reply: &Reply) -> io::Result<()> {
        let line = format!("{reply}\n");
        self.writer.as_mut().map_or(Ok(()), |writer| writer.write_all(line.as_bytes()))
    }

    pub fn is_unread(&self) -> bool {
        self.spare_reader.as_ref().is_some_and(|spare_reader| {
            let mut pipe = [PollFd::new(spare_reader.as_fd(), PollFlags::POLLIN)];
            poll(&mut pipe, PollTimeout::ZERO) == Ok(1)
        })
    }
}
