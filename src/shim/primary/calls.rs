//! Answers the system calls that the primary agent's filter hands to the shim.
//!
//! Everyday programs need these calls, but the kernel's own answers would show counters of the whole
//! host, which an enclave can move. It guarantees that none of them ever reaches the kernel as the
//! agent made it, and that the answering thread has no more right to files than the agent has.
//! It relies on that thread being in the container's network namespace.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::interfaces;
use super::watches::Watches;
use crate::bundle::Machine;
use crate::shim::sys::answering as sys;

/// The thread that waits for an answer.
pub struct Asker {
    /// Its folder in `/proc`. Unlike its number, this can never come to mean another process.
    folder: File,
}

enum Reply {
    Number(i64),
    /// A descriptor for the asker, and whether it is closed on exec.
    Descriptor(OwnedFd, bool),
}

/// Runs until the container or `pinhole run` has ended. A byte on `switch` pauses all of this until
/// the next byte, and is sent back to say so.
pub fn serve(listener: &OwnedFd, mut switch: &UnixStream, machine: Machine) -> io::Result<()> {
    sys::drop_thread_capabilities()?;
    let mut watches = Watches::default();
    loop {
        let own = [listener.as_fd(), switch.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let mut waiting = Vec::from_iter(own.into_iter().chain(watches.waiting().flatten()));
        match poll(&mut waiting, PollTimeout::NONE) {
            Err(Errno::EINTR) => continue,
            ready => ready?,
        };
        let ready =
            Vec::from_iter(waiting.iter().map(|fd| fd.revents().unwrap_or(PollFlags::POLLERR)));
        if !ready[1].is_empty() {
            let mut order = [0];
            let paused = switch.read_exact(&mut order).and_then(|()| switch.write_all(&order));
            if paused.and_then(|()| switch.read_exact(&mut order)).is_err() {
                return Ok(());
            }
            continue;
        }
        watches.relay(ready[2..].as_chunks().0);
        if ready[0].contains(PollFlags::POLLIN) {
            answer_next(listener, machine, &mut watches)?;
        } else if !ready[0].is_empty() {
            return Ok(());
        }
    }
}

fn answer_next(listener: &OwnedFd, machine: Machine, watches: &mut Watches) -> io::Result<()> {
    let listener = listener.as_fd();
    let call = match sys::receive_call(listener) {
        // A signal has interrupted this thread, or the asker.
        Err(Errno::EINTR | Errno::ENOENT) => return Ok(()),
        call => call?,
    };
    let result = File::open(format!("/proc/{}", call.pid)).and_then(|folder| {
        sys::check_call_waits(listener, call.id)?;
        match answer(&call.data, &Asker { folder }, machine, watches)? {
            Reply::Number(number) => Ok(number),
            Reply::Descriptor(fd, close_on_exec) => {
                Ok(sys::give_descriptor(listener, call.id, fd.as_fd(), close_on_exec)?)
            }
        }
    });
    let result = result.map_err(|error| error.raw_os_error().unwrap_or(libc::EFAULT));
    // This fails if the asker no longer waits.
    let _ = sys::answer_call(listener, call.id, result);
    Ok(())
}

fn answer(
    call: &libc::seccomp_data,
    asker: &Asker,
    machine: Machine,
    watches: &mut Watches,
) -> io::Result<Reply> {
    let [first, second, third, ..] = call.args.map(|argument| argument as i32);
    // Sockets and inotify give these two flags the same values as files do.
    let has = |flags: i32| (flags & libc::O_NONBLOCK != 0, flags & libc::O_CLOEXEC != 0);
    Ok(match call.nr.into() {
        libc::SYS_sysinfo => {
            asker.write(call.args[0], &sysinfo(machine))?;
            Reply::Number(0)
        }
        libc::SYS_socket => {
            let (nonblocking, close_on_exec) = has(second);
            Reply::Descriptor(interfaces::socket(third, nonblocking)?, close_on_exec)
        }
        libc::SYS_ioctl => {
            interfaces::describe(asker, second as u32, call.args[2])?;
            Reply::Number(0)
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_inotify_init => Reply::Descriptor(watches.open(false)?, false),
        libc::SYS_inotify_init1 => {
            let (nonblocking, close_on_exec) = has(first);
            Reply::Descriptor(watches.open(nonblocking)?, close_on_exec)
        }
        libc::SYS_inotify_add_watch => {
            Reply::Number(watches.add(asker, first, call.args[1], third as u32)?.into())
        }
        libc::SYS_inotify_rm_watch => {
            watches.remove(asker, first, second)?;
            Reply::Number(0)
        }
        _ => return Err(Errno::ENOSYS.into()),
    })
}

/// The kernel's `struct sysinfo` on a 64-bit, little-endian machine: no load, and no memory in use.
fn sysinfo(Machine { memory_bytes, uptime_seconds }: Machine) -> Vec<u8> {
    let (total, free, processes, unit) = (memory_bytes, memory_bytes, 1, 1);
    let words = [uptime_seconds, 0, 0, 0, total, free, 0, 0, 0, 0, processes, 0, 0, unit];
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

impl Asker {
    /// An entry of the asker's folder in `/proc`.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.folder.as_raw_fd()).into()
    }

    /// The path that the asker holds at `address`, from the container's root.
    pub fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        let length = File::open(self.entry("mem"))?.read_at(&mut bytes, address);
        bytes.truncate(length.or(Err(Errno::EFAULT))?);
        match bytes.iter().position(|&byte| byte == 0).ok_or(Errno::ENAMETOOLONG)? {
            0 => Err(Errno::ENOENT.into()),
            end => Ok(self.entry("cwd").read_link()?.join(OsStr::from_bytes(&bytes[..end]))),
        }
    }

    pub fn read<const N: usize>(&self, address: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        File::open(self.entry("mem"))?.read_exact_at(&mut bytes, address).or(Err(Errno::EFAULT))?;
        Ok(bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let memory = File::options().write(true).open(self.entry("mem"))?;
        Ok(memory.write_all_at(bytes, address).or(Err(Errno::EFAULT))?)
    }
}
