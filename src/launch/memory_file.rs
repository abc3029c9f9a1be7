//! Files in memory, for the input and output of a child process.
//!
//! Unlike a pipe, such a file never makes either side wait, so a child that has stopped cannot hold
//! the broker past a timeout.

use std::fs::File;
use std::io::{Read, Seek, Write};

use anyhow::Result;
use nix::sys::memfd::{MFdFlags, memfd_create};

pub fn holding(content: &[u8]) -> Result<File> {
    let mut file = File::from(memfd_create("pinhole", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

pub fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
