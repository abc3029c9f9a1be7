//! The network namespace of a container, which the shim makes and enters, and the container inherits.
//!
//! A script's is empty. An agent's has one end of a veth pair, which is a virtual cable; the other
//! end is in a second namespace, with one listening socket. The primary agent has a few more there.
//!
//! It guarantees that the container has no other peer or route, and cannot read the host's counters
//! under `/proc/self/net`. The host's interfaces, routes and firewall are never touched. It relies on
//! the kernel's network namespaces, and on `/proc` being mounted read-only in the container.

use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use netlink_packet_core::{NLM_F_ACK, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::address::{AddressAttribute, AddressMessage};
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo, LinkMessage,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_ROUTE;
use nix::sched::{CloneFlags, setns, unshare};
use walkdir::WalkDir;

use super::{host, privilege};
use crate::bundle::{ADDRESS, GATEWAY};

const LOOPBACK: u32 = 1;
// If the two ends had one index, the kernel would take up to a second to notice their carrier.
const INSIDE: u32 = 2;
const OUTSIDE: u32 = 3;

/// The files under `/proc/self/net` that tell only of the container's own interfaces and sockets.
/// Among the rest, `sockstat`, `protocols` and `softnet_stat` count for the whole host.
const READABLE: [&str; 8] =
    ["dev", "if_inet6", "ipv6_route", "route", "tcp", "tcp6", "udp", "udp6"];

/// Shows that the shim is in a network namespace of the container's own. Deleting a link is slow, so
/// that is left to the kernel, which does it when the namespaces end.
pub struct Network {
    /// With a veth, the socket at its other end, which listens at [`GATEWAY`].
    pub listener: Option<TcpListener>,
}

impl Network {
    /// With no interface up.
    pub fn empty() -> Result<Self> {
        enter_namespace().and_then(|()| hide_counters()).map_err(host::explain)?;
        Ok(Self { listener: None })
    }

    pub fn veth(with_loopback: bool) -> Result<Self> {
        Ok(Self::veth_and(with_loopback, || ())?.0)
    }

    /// Also runs `at_far_end` in the gateway's namespace, where it can open more sockets.
    pub fn veth_and<T>(with_loopback: bool, at_far_end: impl FnOnce() -> T) -> Result<(Self, T)> {
        let built = Self::build_veth(with_loopback, at_far_end);
        built.context("cannot make a veth pair").map_err(|failure| {
            let is_root = privilege::is_real_root().unwrap_or_default();
            let lacking = privilege::check_network_capability().err().filter(|_| is_root);
            lacking.unwrap_or_else(|| host::explain(failure))
        })
    }

    fn build_veth<T>(with_loopback: bool, at_far_end: impl FnOnce() -> T) -> Result<(Self, T)> {
        let inner = Namespace::enter_new()?;
        hide_counters()?;
        let inside = File::open("/proc/thread-self/ns/net")?;
        let outer = Namespace::enter_new()?;

        let mut peer = link(INSIDE);
        peer.attributes =
            vec![LinkAttribute::IfName("eth0".into()), LinkAttribute::NetNsFd(inside.as_raw_fd())];
        let mut pair = link(OUTSIDE);
        let info = vec![
            LinkInfo::Kind(InfoKind::Veth),
            LinkInfo::Data(InfoData::Veth(InfoVeth::Peer(peer))),
        ];
        pair.attributes =
            vec![LinkAttribute::IfName("gateway".into()), LinkAttribute::LinkInfo(info)];
        outer.request(RouteNetlinkMessage::NewLink(pair)).map_err(|error| {
            match error.downcast_ref().and_then(io::Error::raw_os_error) {
                Some(libc::EOPNOTSUPP) => {
                    error.context("the kernel has no veth; run `modprobe veth`")
                }
                _ => error,
            }
        })?;

        outer.configure(OUTSIDE, *GATEWAY.ip())?;
        inner.configure(INSIDE, ADDRESS)?;
        if with_loopback {
            inner.bring_up(LOOPBACK)?;
        }
        let (listener, opened) = (TcpListener::bind(GATEWAY)?, at_far_end());
        setns(inside, CloneFlags::CLONE_NEWNET)?;
        Ok((Self { listener: Some(listener) }, opened))
    }
}

fn enter_namespace() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")
}

/// Each network namespace has its own copy of these files, so this changes nothing for the host.
fn hide_counters() -> Result<()> {
    const FAILED: &str = "cannot hide the counters under /proc/self/net";
    for entry in WalkDir::new("/proc/thread-self/net").min_depth(1).max_depth(1) {
        let entry = entry.context(FAILED)?;
        if !READABLE.iter().any(|name| entry.file_name() == *name) {
            fs::set_permissions(entry.path(), Permissions::from_mode(0o000)).context(FAILED)?;
        }
    }
    Ok(())
}

fn link(index: u32) -> LinkMessage {
    let mut link = LinkMessage::default();
    link.header.index = index;
    link
}

/// A netlink socket, which stays in the namespace where it was made.
struct Namespace(Socket);

impl Namespace {
    fn enter_new() -> Result<Self> {
        enter_namespace()?;
        Ok(Self(Socket::new(NETLINK_ROUTE)?))
    }

    /// Gives a link its address and brings it up. A /30 has room for the two ends alone, and no
    /// other route is added.
    fn configure(&self, index: u32, ip: Ipv4Addr) -> Result<()> {
        let mut address = AddressMessage::default();
        address.header.family = AddressFamily::Inet;
        address.header.prefix_len = 30;
        address.header.index = index;
        address.attributes =
            vec![AddressAttribute::Local(ip.into()), AddressAttribute::Address(ip.into())];
        self.request(RouteNetlinkMessage::NewAddress(address))?;
        self.bring_up(index)
    }

    fn bring_up(&self, index: u32) -> Result<()> {
        let mut link = link(index);
        (link.header.flags, link.header.change_mask) = (LinkFlags::Up, LinkFlags::Up);
        self.request(RouteNetlinkMessage::SetLink(link))
    }

    fn request(&self, body: RouteNetlinkMessage) -> Result<()> {
        let mut message = NetlinkMessage::from(body);
        message.header.flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        self.0.send(&bytes, 0)?;
        let (reply, _) = self.0.recv_from_full()?;
        match NetlinkMessage::<RouteNetlinkMessage>::deserialize(&reply)?.payload {
            NetlinkPayload::Error(error) if error.code.is_some() => Err(error.to_io().into()),
            _ => Ok(()),
        }
    }
}
