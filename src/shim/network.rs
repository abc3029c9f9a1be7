//! The network of an agent's container: one veth pair, which is a virtual cable with two ends. One
//! end is in the container's new network namespace, and the other in a new one that the shim moves
//! into.
//!
//! It guarantees that the container has no peer but the shim, and no route beyond it. The host's
//! interfaces, routes and firewall are never touched. It relies on the kernel's network namespaces.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use netlink_packet_core::{NLM_F_ACK, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::address::{AddressAttribute, AddressMessage};
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo, LinkMessage,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_ROUTE;
use nix::sched::{CloneFlags, unshare};

use super::{host, privilege};
use crate::bundle::GATEWAY;

const LOOPBACK: u32 = 1;
// If the two ends had one index, the kernel would take up to a second to notice their carrier.
const INSIDE: u32 = 2;
const OUTSIDE: u32 = 3;

/// Deleting a link is slow, so this is left to the kernel, which does it when the namespaces end.
pub struct Veth {
    /// The container's namespace.
    pub inside: File,
    /// Listens at [`GATEWAY`].
    pub listener: TcpListener,
}

impl Veth {
    pub fn create(with_loopback: bool) -> Result<Self> {
        Self::build(with_loopback).context("cannot make a veth pair").map_err(|failure| {
            let is_root = privilege::is_real_root().unwrap_or_default();
            let lacking = privilege::check_network_capability().err().filter(|_| is_root);
            lacking.unwrap_or_else(|| host::explain(failure))
        })
    }

    fn build(with_loopback: bool) -> Result<Self> {
        let inner = Namespace::enter_new()?;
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
        inner.configure(INSIDE, Ipv4Addr::from_bits(GATEWAY.ip().to_bits() + 1))?;
        if with_loopback {
            inner.bring_up(LOOPBACK)?;
        }
        Ok(Self { inside, listener: TcpListener::bind(GATEWAY)? })
    }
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
        unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;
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
