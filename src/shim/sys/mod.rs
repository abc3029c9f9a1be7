//! The system calls that have no safe wrapper. All of Pinhole's `unsafe` is in this module.
//!
//! It guarantees that its functions can be called from safe code, for the reason given beside each
//! `unsafe` block. The two that start a process rely on their caller having a single thread, which
//! [`spawn_init`] checks.

#![allow(unsafe_code)]

pub mod allocator;
pub mod answering;
mod mounts;
pub mod names;

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::pty::Winsize;
use nix::sched::{CloneFlags, clone};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::sys::stat::stat;
use nix::unistd::Pid;

pub use mounts::{attach, make_read_only, read_only_copy};

const CLONE_INTO_CGROUP: u64 = 1 << 33;

/// Runs `child` as PID 1 of a new PID namespace, and exits there with its result.
/// On cgroup v2, the child is born in `cgroup`.
pub fn spawn_init(cgroup: Option<BorrowedFd>, child: impl FnOnce() -> i32) -> io::Result<Pid> {
    // The link count of this folder is two more than the number of threads.
    if stat("/proc/self/task")?.st_nlink != 3 {
        return Err(io::Error::other("a container must be started from a process with one thread"));
    }
    // SAFETY: the structure holds only integers, and zero is the default of each.
    let mut args: libc::clone_args = unsafe { std::mem::zeroed() };
    args.flags = libc::CLONE_NEWPID as u64;
    args.exit_signal = libc::SIGCHLD as u64;
    if let Some(cgroup) = cgroup {
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = cgroup.as_raw_fd() as u64;
    }
    // SAFETY: without CLONE_VM this is a fork. There is no other thread, so the child's copy of
    // memory holds no lock that would never be released.
    match Errno::result(unsafe { libc::syscall(libc::SYS_clone3, &args, size_of_val(&args)) })? {
        0 => exit_with(child),
        pid => Ok(Pid::from_raw(pid as i32)),
    }
}

/// Runs `child`, which is to execute a program, from the process that [`spawn_init`] made. As with
/// `posix_spawn`, it borrows this process's memory, which is faster than a copy.
pub fn spawn_workload(mut child: impl FnMut() -> i32) -> io::Result<Pid> {
    // Zeroed pages that are never touched cost nothing.
    let mut stack = vec![0; 1 << 20];
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
    let body = Box::new(|| -> isize { exit_with(&mut child) });
    // SAFETY: the caller has one thread and no signal handler but Rust's for a stack overflow, and
    // is suspended until the child has executed or exited, so the memory has one user at a time.
    // The child recurses nowhere, and needs a small part of the stack.
    Ok(unsafe { clone(body, &mut stack, flags, Some(libc::SIGCHLD)) }?)
}

/// Ends a forked process without running its parent's destructors, even after a panic.
fn exit_with(body: impl FnOnce() -> i32) -> ! {
    let status = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_or(101);
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Fails if `close_range` is forbidden. [`close_all_and_finish`] could no longer report that.
pub fn check_close_range() -> io::Result<()> {
    // SAFETY: no descriptor has so high a number, so none is closed.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0) })?;
    Ok(())
}

/// Closes every descriptor, runs `body`, which must use none, and exits with its result.
pub fn close_all_and_finish(body: fn(Pid) -> i32, pid: Pid) -> ! {
    // SAFETY: this function never returns, and `body` captures nothing, so no owner of a
    // descriptor is reachable afterwards.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) };
    exit_with(|| body(pid))
}

/// Closes the descriptors that the caller leaked, beyond standard I/O. A shim may go on cleaning up
/// after its caller has exited, and whoever waits for those descriptors to close would see how
/// long.
pub fn close_inherited() -> io::Result<()> {
    let unreadable = |error| io::Error::other(format!("/proc is not mounted; mount it ({error})"));
    let entries = std::fs::read_dir("/proc/self/fd").map_err(unreadable)?;
    let names = entries.map(|entry| entry.map(|entry| entry.file_name()));
    for name in names.collect::<io::Result<Vec<_>>>()? {
        let Some(fd @ 3..) = name.to_str().and_then(|name| name.parse::<RawFd>().ok()) else {
            continue;
        };
        // SAFETY: Rust opens every descriptor close-on-exec, so one without that flag came from
        // the caller and has no owner in this process.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
    Ok(())
}

/// Takes over a descriptor that the caller passed on purpose, and keeps it from other programs.
pub fn take_inherited(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: as in `close_inherited`, a descriptor that is not close-on-exec has no owner in this
    // process. It gets that flag here, so it cannot be taken twice.
    unsafe {
        if libc::fcntl(fd, libc::F_GETFD) != 0 {
            return Err(io::Error::other(format!("descriptor {fd} was not passed on")));
        }
        Errno::result(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// The shared libraries of this program and its loader, by the paths that they were loaded from.
pub fn loaded_libraries() -> Vec<PathBuf> {
    extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the C library passes a valid description, whose name is a C string, and the
        // pointer to the vector below, which nothing else uses meanwhile.
        let (name, paths) =
            unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *paths.cast::<Vec<PathBuf>>()) };
        paths.push(OsStr::from_bytes(name.to_bytes()).into());
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `add` is called only during this call, while `paths` lives.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    // The first is the program itself, and the kernel's vDSO has no file.
    paths.into_iter().skip(1).filter(|path| path.is_absolute()).collect()
}

/// Empties the set of capabilities that this process could ever gain.
pub fn drop_bounding_capabilities() -> io::Result<()> {
    for capability in 0..64 as libc::c_ulong {
        // SAFETY: the call takes only integers.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            // The kernel has no capability with so high a number.
            Err(Errno::EINVAL) => break,
            result => result?,
        };
    }
    Ok(())
}

/// A descriptor that becomes readable when `pid` exits.
pub fn pidfd(pid: Pid) -> io::Result<OwnedFd> {
    // SAFETY: the call takes only integers.
    let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) })?;
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// The version of Landlock's interface that the kernel offers.
pub fn landlock_version() -> io::Result<i64> {
    const VERSION: u32 = 1;
    // SAFETY: with this flag, the call reads no memory.
    Ok(Errno::result(unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION)
    })?)
}

pub fn window_size(terminal: BorrowedFd) -> io::Result<Winsize> {
    let mut size = Winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `Winsize`.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCGWINSZ, &mut size) })?;
    Ok(size)
}

pub fn set_window_size(terminal: BorrowedFd, size: &Winsize) -> io::Result<()> {
    // SAFETY: this request reads one `Winsize`.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, size) })?;
    Ok(())
}

/// Starts a session that `terminal` controls.
pub fn take_terminal(terminal: BorrowedFd) -> io::Result<()> {
    nix::unistd::setsid()?;
    // SAFETY: this request takes only an integer.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 0) })?;
    Ok(())
}

/// Sends one byte, and `fd` with it.
pub fn send_fd(socket: &UnixStream, fd: BorrowedFd) -> io::Result<()> {
    let fds = [fd.as_raw_fd()];
    let rights = [ControlMessage::ScmRights(&fds)];
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(b" ")],
        &rights,
        MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    Ok(())
}

/// Receives one byte, and the descriptor that came with it, if any.
pub fn receive_fd(socket: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut data = [IoSliceMut::new(&mut byte)];
    let message =
        recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let Some(ControlMessageOwned::ScmRights(fds)) = message.cmsgs()?.next() else {
        return Ok(None);
    };
    // SAFETY: the kernel has just installed this descriptor, so nothing else owns it.
    Ok(fds.first().map(|&fd| unsafe { OwnedFd::from_raw_fd(fd) }))
}
