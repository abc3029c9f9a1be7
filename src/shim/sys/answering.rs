//! The system calls with which the shim answers some of the primary agent's. No enclave uses them.
//!
//! A *listener* is the descriptor on which the kernel hands over the calls that a filter has stopped.

use std::ffi::{CString, c_int};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;

/// The size of `struct ifreq`: an interface's name, and one fact about it.
pub const INTERFACE_BYTES: usize = size_of::<libc::ifreq>();

/// Installs a seccomp filter in this thread, and returns its listener.
pub fn install_with_listener(
    program: &[seccompiler::sock_filter],
    flags: libc::c_ulong,
) -> nix::Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    let (mode, flags) =
        (libc::SECCOMP_SET_MODE_FILTER, flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: seccompiler's instructions have the kernel's layout, and the kernel only reads them.
    let fd = Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })?;
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

pub fn receive_call(listener: BorrowedFd) -> nix::Result<libc::seccomp_notif> {
    // SAFETY: the structure holds only integers, and this request writes one such structure.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        Errno::result(libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &mut call,
        ))?;
        Ok(call)
    }
}

/// Fails if the thread that made the call has gone, and its number could mean another.
pub fn check_call_waits(listener: BorrowedFd, id: u64) -> nix::Result<()> {
    let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
    // SAFETY: this request reads one `u64`.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &id) }).map(drop)
}

/// Copies `fd` to the process that made the call, and returns its number there.
pub fn give_descriptor(
    listener: BorrowedFd,
    id: u64,
    fd: BorrowedFd,
    close_on_exec: bool,
) -> nix::Result<i64> {
    let (srcfd, newfd_flags) =
        (fd.as_raw_fd() as u32, if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 });
    let gift = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
    let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
    // SAFETY: this request reads one such structure.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &gift) }).map(i64::from)
}

/// Makes the call return a number, or fail with an `errno`.
pub fn answer_call(listener: BorrowedFd, id: u64, result: Result<i64, c_int>) -> nix::Result<()> {
    let (val, error) = (result.unwrap_or(0), -result.err().unwrap_or(0));
    let answer = libc::seccomp_notif_resp { id, val, error, flags: 0 };
    let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
    // SAFETY: this request reads one such structure.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &answer) }).map(drop)
}

/// The process's other threads keep theirs.
pub fn drop_thread_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut this_thread, none) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the header is two 32-bit words, and in this version the sets are six.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &mut this_thread, &none) }).map(drop)
}

/// Attaches a filter to a socket, which no holder of the socket can then change or remove.
pub fn lock_socket_filter(socket: BorrowedFd, program: &[libc::sock_filter]) -> nix::Result<()> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let (fd, level, yes) = (socket.as_raw_fd(), libc::SOL_SOCKET, 1 as c_int);
    // SAFETY: each option's value comes with its size, and the kernel only reads the instructions.
    unsafe {
        let (value, size) = ((&raw const program).cast(), size_of_val(&program) as u32);
        Errno::result(libc::setsockopt(fd, level, libc::SO_ATTACH_FILTER, value, size))?;
        let (value, size) = ((&raw const yes).cast(), size_of_val(&yes) as u32);
        Errno::result(libc::setsockopt(fd, level, libc::SO_LOCK_FILTER, value, size)).map(drop)
    }
}

/// As `ioctl`, for the requests that only read a fact about an interface.
pub fn ask_about_interface(
    socket: BorrowedFd,
    request: u32,
    interface: &mut [u8; INTERFACE_BYTES],
) -> nix::Result<()> {
    use libc::{
        SIOCGIFADDR, SIOCGIFBRDADDR, SIOCGIFDSTADDR, SIOCGIFFLAGS, SIOCGIFHWADDR, SIOCGIFINDEX,
        SIOCGIFMETRIC, SIOCGIFMTU, SIOCGIFNAME, SIOCGIFNETMASK, SIOCGIFTXQLEN,
    };
    let (SIOCGIFADDR | SIOCGIFBRDADDR | SIOCGIFDSTADDR | SIOCGIFFLAGS | SIOCGIFHWADDR
    | SIOCGIFINDEX | SIOCGIFMETRIC | SIOCGIFMTU | SIOCGIFNAME | SIOCGIFNETMASK
    | SIOCGIFTXQLEN) = request.into()
    else {
        return Err(Errno::ENOTTY);
    };
    // SAFETY: each of those requests reads and writes one `ifreq`, and follows no pointer in it.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), request as _, interface.as_mut_ptr()) };
    Errno::result(result).map(drop)
}

pub fn inotify() -> nix::Result<OwnedFd> {
    // SAFETY: the call takes only an integer.
    let fd = Errno::result(unsafe { libc::inotify_init1(libc::IN_CLOEXEC | libc::IN_NONBLOCK) })?;
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Watches the very file that `file` was opened on, and returns the watch's number.
pub fn add_watch(inotify: BorrowedFd, file: BorrowedFd, mask: u32) -> io::Result<c_int> {
    let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    // SAFETY: `path` is a C string, which outlives the call.
    Ok(Errno::result(unsafe { libc::inotify_add_watch(inotify.as_raw_fd(), path.as_ptr(), mask) })?)
}

pub fn remove_watch(inotify: BorrowedFd, watch: c_int) -> nix::Result<()> {
    // SAFETY: the call takes only integers.
    Errno::result(unsafe { libc::inotify_rm_watch(inotify.as_raw_fd(), watch) }).map(drop)
}
