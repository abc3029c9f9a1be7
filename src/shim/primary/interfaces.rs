//! Lets the primary agent list its interfaces, as servers do at start: by netlink, or by `ioctl`.
//!
//! Netlink can also tell of the whole host, as in the statistics of its neighbour tables, and seccomp
//! cannot see what a message asks. So the socket comes with a filter that cannot be removed. It
//! guarantees that only links, addresses and routes arrive, and relies on the shim being in the
//! container's network namespace.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, OwnedFd};

use libc::{BPF_ABS, BPF_H, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, sock_filter};
use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType};

use super::calls::Asker;
use crate::bundle::ADDRESS;
use crate::shim::sys::answering::{self as sys, INTERFACE_BYTES};

const DELIVERED: [u16; 5] = [
    libc::NLMSG_ERROR as u16,
    libc::NLMSG_DONE as u16,
    libc::RTM_NEWLINK,
    libc::RTM_NEWADDR,
    libc::RTM_NEWROUTE,
];
/// Where a message's header has its type.
const TYPE_OFFSET: u32 = 4;

pub fn socket(protocol: i32, nonblocking: bool) -> io::Result<OwnedFd> {
    if protocol != libc::NETLINK_ROUTE {
        return Err(Errno::EPROTONOSUPPORT.into());
    }
    let mut flags = SockFlag::SOCK_CLOEXEC;
    flags.set(SockFlag::SOCK_NONBLOCK, nonblocking);
    let (family, protocol) = (AddressFamily::Netlink, SockProtocol::NetlinkRoute);
    let socket = nix::sys::socket::socket(family, SockType::Raw, flags, protocol)?;
    sys::lock_socket_filter(socket.as_fd(), &filter())?;
    Ok(socket)
}

/// As `ioctl`, for a request about interfaces. `argument` is an address in the asker's memory.
pub fn describe(asker: &Asker, request: u32, argument: u64) -> io::Result<()> {
    if request == libc::SIOCGIFCONF as u32 {
        return list(asker, argument);
    }
    // The kernel answers for the namespace of the socket, so the asker's own is not used.
    let (family, kind) = (AddressFamily::Inet, SockType::Datagram);
    let socket = nix::sys::socket::socket(family, kind, SockFlag::SOCK_CLOEXEC, None)?;
    let mut interface = asker.read(argument)?;
    sys::ask_about_interface(socket.as_fd(), request, &mut interface)?;
    asker.write(argument, &interface)
}

/// Fills in a `struct ifconf`, which holds a buffer's length and address. Without a buffer, it gives
/// the length that one would need.
fn list(asker: &Asker, argument: u64) -> io::Result<()> {
    let (room, buffer) = (asker.read(argument)?, asker.read(argument.wrapping_add(8))?);
    let (room, buffer) = (u32::from_ne_bytes(room) as usize, u64::from_ne_bytes(buffer));
    let entries = [("lo", Ipv4Addr::LOCALHOST), ("eth0", ADDRESS)].map(|(name, address)| {
        let mut entry = [0; INTERFACE_BYTES];
        entry[..name.len()].copy_from_slice(name.as_bytes());
        entry[16..18].copy_from_slice(&(libc::AF_INET as u16).to_ne_bytes());
        entry[20..24].copy_from_slice(&address.octets());
        entry
    });
    let mut entries = &entries[..];
    if buffer != 0 {
        entries = &entries[..entries.len().min(room / INTERFACE_BYTES)];
        asker.write(buffer, entries.as_flattened())?;
    }
    asker.write(argument, &(entries.as_flattened().len() as u32).to_ne_bytes())
}

/// Looks at a packet's first message only, since the kernel puts just one reply in each packet.
fn filter() -> Vec<sock_filter> {
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![step(BPF_LD | BPF_H | BPF_ABS, 0, TYPE_OFFSET)];
    for kind in DELIVERED {
        // The filter reads a number as big-endian.
        program.push(step(BPF_JMP | BPF_JEQ, 1, kind.to_be().into()));
        program.push(step(BPF_RET, 0, u32::MAX));
    }
    program.push(step(BPF_RET, 0, 0));
    program
}
