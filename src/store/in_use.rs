//! Tells every process which snapshots are in use.
//!
//! Guarantees that [`InUse::if_unused`] does nothing to a snapshot while any live process has a
//! [`Hold`] on it. Relies on the kernel's locks on byte ranges, which end with their process. Each
//! snapshot has one byte of a single file, so a thousand holds need only one descriptor.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use sha2::{Digest, Sha256};

use crate::parallel::lock;

pub struct InUse {
    path: PathBuf,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// Open while anything is held.
    file: Option<File>,
    /// How many holds there are on each byte. The kernel does not count them.
    counts: HashMap<i64, usize>,
}

/// Keeps one snapshot on the disk until it is dropped.
pub struct Hold {
    owner: Arc<InUse>,
    byte: i64,
}

impl InUse {
    /// For the snapshots below `folder`.
    pub fn new(folder: &Path) -> Arc<Self> {
        Arc::new(Self { path: folder.join(".in-use"), held: Mutex::default() })
    }

    /// The snapshot need not exist yet.
    pub fn hold(self: &Arc<Self>, name: &str) -> Result<Hold> {
        let (byte, mut held) = (byte_for(name), lock(&self.held));
        let file = match &mut held.file {
            Some(file) => file,
            closed => closed.insert(self.open()?),
        };
        while let Err(error) = fcntl(&*file, FcntlArg::F_OFD_SETLKW(&range(libc::F_RDLCK, byte))) {
            if error != Errno::EINTR {
                return Err(error).with_context(|| format!("cannot lock {}", self.path.display()));
            }
        }
        *held.counts.entry(byte).or_default() += 1;
        Ok(Hold { owner: self.clone(), byte })
    }

    /// Runs `act` unless the snapshot is held. New holds wait meanwhile, so `act` must be quick.
    pub fn if_unused<T>(&self, name: &str, act: impl FnOnce() -> T) -> Result<Option<T>> {
        // Through a descriptor of its own, this conflicts with this process's holds too.
        let (file, byte) = (self.open()?, byte_for(name));
        match fcntl(&file, FcntlArg::F_OFD_SETLK(&range(libc::F_WRLCK, byte))) {
            Ok(_) => {
                let result = act();
                // Closing is not enough while a child that has just been forked shares the file.
                fcntl(&file, FcntlArg::F_OFD_SETLK(&range(libc::F_UNLCK, byte)))?;
                Ok(Some(result))
            }
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            Err(error) => Err(error).context(format!("cannot lock {}", self.path.display())),
        }
    }

    fn open(&self) -> Result<File> {
        let file = File::options().create(true).read(true).append(true).open(&self.path);
        file.with_context(|| format!("cannot open {}", self.path.display()))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Held { file, counts } = &mut *lock(&self.owner.held);
        let Some((open, count)) = file.as_ref().zip(counts.get_mut(&self.byte)) else { return };
        *count -= 1;
        if *count == 0 {
            // If this fails, the snapshot only stays on the disk for longer.
            let _ = fcntl(open, FcntlArg::F_OFD_SETLK(&range(libc::F_UNLCK, self.byte)));
            counts.remove(&self.byte);
        }
        if counts.is_empty() {
            *file = None;
        }
    }
}

/// Two names that met in one byte would only keep each other on the disk.
fn byte_for(name: &str) -> i64 {
    Sha256::digest(name)[..7].iter().fold(0, |byte, &next| byte << 8 | i64::from(next))
}

fn range(kind: libc::c_int, byte: i64) -> libc::flock {
    let (l_type, l_whence) = (kind as libc::c_short, libc::SEEK_SET as libc::c_short);
    libc::flock { l_type, l_whence, l_start: byte, l_len: 1, l_pid: 0 }
}
