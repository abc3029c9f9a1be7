//! The primary agent's made-up files, and its `/proc`.
//!
//! An enclave keeps the machine's own files out of `/proc` with `subset=pid`, but then nothing can
//! stand in for them. So this `/proc` is a whole one, with each of those files covered.
//!
//! It guarantees that whatever the kernel lists there, apart from processes, is covered. It relies
//! on no kernel module adding an entry later.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};

use crate::bundle::{HostView, Scratch};

/// Writes each file, with the folders that lead to it.
fn write_all(files: impl IntoIterator<Item = (PathBuf, impl AsRef<[u8]>)>) -> Result<()> {
    files.into_iter().try_for_each(|(path, content)| {
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))
    })
}

/// Mounts the scratch space, which only this process sees, and puts the made-up files in it.
pub fn prepare(scratch: &Scratch, made_up: &BTreeMap<PathBuf, String>) -> Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("root"), &scratch.0, Some("tmpfs"), flags, Some("mode=755"))?;
    for folder in [scratch.root(), scratch.proc(), scratch.made_up(Path::new("/proc"))] {
        fs::create_dir_all(folder)?;
    }
    write_all(made_up.iter().map(|(path, content)| (scratch.made_up(path), content)))
}

/// Makes the view's links and writes its files, from inside: the mounts would hide any made earlier.
pub fn furnish(view: &HostView) -> Result<()> {
    for (link, target) in view.links.iter().filter(|(link, _)| !link.exists()) {
        fs::create_dir_all(link.parent().unwrap_or(link))?;
        std::os::unix::fs::symlink(target, link)?;
    }
    let absent = view.files.iter().filter(|(path, _)| path.symlink_metadata().is_err());
    write_all(absent.map(|(path, content)| (path.clone(), content)))
}

/// Must be called in the container's PID namespace. An entry that is not made up reads as empty.
pub fn mount_proc(scratch: &Scratch) -> Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC | MsFlags::MS_RDONLY;
    mount(Some("proc"), &scratch.proc(), Some("proc"), flags, Some("hidepid=ptraceable"))
        .context("cannot mount /proc")?;
    for entry in fs::read_dir(scratch.proc())? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        // The links, such as `self` and `net`, lead into a process's folder.
        if kind.is_symlink() || name.as_encoded_bytes().iter().all(u8::is_ascii_digit) {
            continue;
        }
        let cover = scratch.made_up(&Path::new("/proc").join(&name));
        if kind.is_dir() {
            fs::create_dir_all(&cover)?;
        } else {
            fs::File::options().create(true).append(true).open(&cover)?;
        }
        mount(Some(&cover), &entry.path(), None::<&str>, MsFlags::MS_BIND, None::<&str>)
            .with_context(|| format!("cannot cover /proc/{}", name.display()))?;
    }
    Ok(())
}
