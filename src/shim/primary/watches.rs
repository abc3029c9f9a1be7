//! inotify for the primary agent, so that it can watch files.
//!
//! The real thing would be a channel twice over. It tells of an enclave's use of a file that both can
//! reach, such as a device. And the *cookie* that pairs the two events of a rename counts the renames
//! of the whole host. So the shim keeps the real descriptor, and the agent reads a socket.
//!
//! It guarantees that the agent learns only of changes on mounts that it may write to, and that it
//! sees no real cookie. It relies on no enclave having such a mount.

use std::collections::VecDeque;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, OpenHow, ResolveFlag, fcntl, openat2};
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{
    AddressFamily, MsgFlags, Shutdown, SockFlag, SockType, send, shutdown, socketpair,
};
use nix::sys::stat::fstat;
use nix::sys::statvfs::{FsFlags, fstatvfs};

use super::calls::Asker;
use crate::shim::sys::answering as sys;

const READING: u32 = libc::IN_ACCESS | libc::IN_OPEN | libc::IN_CLOSE_NOWRITE;
/// An event starts with four numbers: its watch, its kind, its cookie and the length of its name.
const HEADER_BYTES: usize = 16;
/// A watch that will never report gets a number from here up, far above the kernel's.
const FIRST_SILENT: i32 = 1 << 30;

#[derive(Default)]
pub struct Watches {
    instances: Vec<Instance>,
    silent: i32,
    /// The secret key with which cookies are scrambled.
    key: RandomState,
}

/// What one `inotify_init` has made.
struct Instance {
    real: File,
    /// The inode of the socket that the agent has in its place, and the other end of that.
    inode: u64,
    socket: OwnedFd,
    /// While the agent does not read, further events wait in the kernel's queue, which overflows as
    /// usual.
    unsent: VecDeque<Vec<u8>>,
}

impl Watches {
    /// As `inotify_init`.
    pub fn open(&mut self, nonblocking: bool) -> io::Result<OwnedFd> {
        let real = File::from(sys::inotify()?);
        let (ours, theirs) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        shutdown(ours.as_raw_fd(), Shutdown::Read)?;
        if nonblocking {
            fcntl(&theirs, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let inode = fstat(&theirs)?.st_ino;
        self.instances.push(Instance { real, inode, socket: ours, unsent: VecDeque::new() });
        Ok(theirs)
    }

    /// As `inotify_add_watch`. `path` is an address in the asker's memory.
    pub fn add(&mut self, asker: &Asker, fd: i32, path: u64, mask: u32) -> io::Result<i32> {
        let real = self.find(asker, fd)?;
        let mut flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        flags.set(OFlag::O_NOFOLLOW, mask & libc::IN_DONT_FOLLOW != 0);
        let within = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        let how = OpenHow::new().flags(flags).resolve(within);
        let (root, path) = (File::open(asker.entry("root"))?, asker.read_path(path)?);
        // With `..` in the path, a rename anywhere on the host makes the kernel ask for another try.
        let mut tries = std::iter::repeat_with(|| openat2(&root, &path, how));
        let file = tries.find(|opened| !matches!(opened, Err(Errno::EAGAIN)));
        let file = File::from(file.ok_or(Errno::EAGAIN)??);

        let kind = file.metadata()?.file_type();
        let is_own = (kind.is_file() || kind.is_dir() || kind.is_symlink())
            && !fstatvfs(&file)?.flags().contains(FsFlags::ST_RDONLY);
        let mask = mask & !(READING | libc::IN_DONT_FOLLOW);
        if !is_own || mask & libc::IN_ALL_EVENTS == 0 {
            self.silent = (self.silent + 1) % FIRST_SILENT;
            return Ok(FIRST_SILENT + self.silent);
        }
        sys::add_watch(real.as_fd(), file.as_fd(), mask)
    }

    /// As `inotify_rm_watch`.
    pub fn remove(&self, asker: &Asker, fd: i32, watch: i32) -> io::Result<()> {
        let real = self.find(asker, fd)?;
        if watch < FIRST_SILENT {
            sys::remove_watch(real.as_fd(), watch)?;
        }
        Ok(())
    }

    fn find(&self, asker: &Asker, fd: i32) -> io::Result<&File> {
        let socket = asker.entry(&format!("fd/{fd}")).metadata().or(Err(Errno::EBADF))?;
        let found = self.instances.iter().find(|instance| instance.inode == socket.ino());
        Ok(&found.ok_or(Errno::EINVAL)?.real)
    }

    /// For each instance, what to wait for on its real descriptor and on its socket.
    pub fn waiting(&self) -> impl Iterator<Item = [PollFd<'_>; 2]> {
        self.instances.iter().map(|instance| {
            let (on_real, on_socket) = match instance.unsent.is_empty() {
                true => (PollFlags::POLLIN, PollFlags::empty()),
                false => (PollFlags::empty(), PollFlags::POLLOUT),
            };
            [
                PollFd::new(instance.real.as_fd(), on_real),
                PollFd::new(instance.socket.as_fd(), on_socket),
            ]
        })
    }

    /// Acts on the outcome of that wait. An instance ends when the agent closes its socket.
    pub fn relay(&mut self, outcome: &[[PollFlags; 2]]) {
        let mut outcome = outcome.iter();
        self.instances.retain_mut(|instance| {
            outcome.next().is_none_or(|[on_real, on_socket]| {
                !on_socket.contains(PollFlags::POLLHUP)
                    && (on_real.is_empty() || instance.collect(&self.key).is_ok())
                    && instance.send().is_ok()
            })
        });
    }
}

impl Instance {
    fn collect(&mut self, key: &RandomState) -> io::Result<()> {
        let mut buffer = [0; 4096];
        let length = self.real.read(&mut buffer)?;
        let mut events = &buffer[..length];
        while let Some(header) = events.first_chunk::<HEADER_BYTES>() {
            let [cookie, name_bytes] =
                [2, 3].map(|at| u32::from_ne_bytes(header.as_chunks().0[at]));
            let (event, rest) = events.split_at(HEADER_BYTES + name_bytes as usize);
            let mut event = event.to_vec();
            if cookie != 0 {
                event[8..12].copy_from_slice(&(key.hash_one(cookie) as u32).max(1).to_ne_bytes());
            }
            self.unsent.push_back(event);
            events = rest;
        }
        Ok(())
    }

    /// Each event is a packet of its own, so that no read ends in the middle of one.
    fn send(&mut self) -> io::Result<()> {
        let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT;
        while let Some(event) = self.unsent.front() {
            match send(self.socket.as_raw_fd(), event, flags) {
                Err(Errno::EAGAIN) => break,
                sent => sent?,
            };
            self.unsent.pop_front();
        }
        Ok(())
    }
}
