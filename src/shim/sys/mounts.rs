//! Linux's newer calls for mounts, which act on a whole tree of them at once.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_RECURSIVE};
use nix::errno::Errno;

/// Makes the mount at `path` and all below it read-only, in this mount namespace.
pub fn make_read_only(path: &CStr) -> io::Result<()> {
    set_attributes(AT_FDCWD, path, libc::MOUNT_ATTR_RDONLY, 0)
}

/// A bind mount of `folder` that is in no namespace yet, with the options of a bundle's snapshot:
/// read-only, without devices or setuid, and cut off from the host's later mounts.
pub fn read_only_copy(folder: &Path) -> io::Result<OwnedFd> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | AT_RECURSIVE as u32;
    // SAFETY: the path is a C string that outlives the call.
    let fd = unsafe { libc::syscall(libc::SYS_open_tree, AT_FDCWD, path.as_ptr(), flags) };
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    let copy = unsafe { OwnedFd::from_raw_fd(Errno::result(fd)? as RawFd) };
    let options = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
    set_attributes(copy.as_raw_fd(), c"", options, libc::MS_PRIVATE).map(|()| copy)
}

/// Puts a mount from [`read_only_copy`] at `place`, in this thread's mount namespace.
pub fn attach(copy: OwnedFd, place: &Path) -> io::Result<()> {
    let (from, to) = (copy.as_raw_fd(), CString::new(place.as_os_str().as_bytes())?);
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH;
    // SAFETY: both paths are C strings that outlive the call.
    let result = unsafe {
        libc::syscall(libc::SYS_move_mount, from, c"".as_ptr(), AT_FDCWD, to.as_ptr(), flags)
    };
    Errno::result(result).map(drop).map_err(io::Error::from)
}

fn set_attributes(at: RawFd, path: &CStr, attr_set: u64, propagation: u64) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation, userns_fd: 0 };
    let (flags, size) = (AT_RECURSIVE | AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: both pointers are valid for the call, and `size` is that of the structure.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, at, path.as_ptr(), flags, &attributes, size)
    };
    Errno::result(result).map(drop).map_err(io::Error::from)
}
