//! The name server of the primary agent's container, for clients that ignore the proxy variables.
//!
//! Every allowed name leads to the gateway, where `direct` takes the connection. Guarantees that no
//! question is passed on, so a name cannot carry data out.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::UdpSocket;

use super::Egress;
use crate::bundle::{GATEWAY, NAME_SERVER};

const HEADER_BYTES: usize = 12;
/// The type and class of a question for an IPv4 address.
const IPV4: [u8; 4] = [0, 1, 0, 1];
const NO_SUCH_NAME: u8 = 3;

pub async fn serve(socket: UdpSocket, egress: Arc<Egress>) {
    let mut packet = [0; 512];
    loop {
        let Ok((length, client)) = socket.recv_from(&mut packet).await else { continue };
        let find = |name: &str, is_for_ipv4| egress.find_name(name, is_for_ipv4);
        if let Some(reply) = reply(&packet[..length], find) {
            let _ = socket.send_to(&reply, client).await;
        }
    }
}

impl Egress {
    /// A client asks for several kinds of address at once, so only one of them counts as an attempt.
    fn find_name(&self, name: &str, is_for_ipv4: bool) -> Option<Ipv4Addr> {
        if super::is_localhost(name) && !self.network.allows(name) {
            return Some(Ipv4Addr::LOCALHOST);
        }
        if is_for_ipv4 && !self.network.allows(name) {
            let name = String::from_iter(name.chars().take(super::MAX_NAME_CHARS));
            self.deny(&name, NAME_SERVER.port(), &super::how_to_allow(&name));
        }
        self.network.allows(name).then_some(*GATEWAY.ip())
    }
}

/// The reply to a query, in the format of RFC 1035. Anything but a plain query gets none.
fn reply(query: &[u8], find: impl Fn(&str, bool) -> Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let (header, mut rest) = query.split_first_chunk::<HEADER_BYTES>()?;
    let &[id_high, id_low, flags @ 0..8, _, 0, 1, ..] = header else { return None };
    let mut labels = Vec::new();
    while let (&length @ 1..64, after) = rest.split_first()? {
        let (label, after) = after.split_at_checked(length.into())?;
        labels.push(label.escape_ascii().to_string());
        rest = after;
    }
    let (kind, rest) = rest.strip_prefix(&[0])?.split_first_chunk()?;
    let found = find(&labels.join("."), *kind == IPV4);
    let answer = found.filter(|_| *kind == IPV4);

    let status = if found.is_some() { 0 } else { NO_SUCH_NAME };
    // The flags say: a reply, from the authority, which also offers recursion.
    let mut reply = vec![id_high, id_low, 0x84 | (flags & 1), 0x80 | status];
    reply.extend([0, 1, 0, answer.is_some().into(), 0, 0, 0, 0]);
    reply.extend(&query[HEADER_BYTES..query.len() - rest.len()]);
    if let Some(address) = answer {
        let (same_name, for_an_hour, length) = ([0xc0, 12], 3600u32.to_be_bytes(), [0, 4]);
        reply.extend([&same_name[..], &IPV4, &for_an_hour, &length, &address.octets()].concat());
    }
    Some(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_plain_query_gets_a_reply() {
        let query = b"id\x01\0\0\x01\0\0\0\0\0\0\x01a\x04test\0\0\x01\0\x01";
        let find = |name: &str, _| (name == "a.test").then_some(Ipv4Addr::new(1, 2, 3, 4));
        assert!(reply(query, find).unwrap().ends_with(&[1, 2, 3, 4]));
        assert!((0..query.len()).all(|length| reply(&query[..length], find).is_none()));
        for (at, byte) in [(2, 0x81), (5, 2), (12, 0xc0), (14, 60)] {
            let mut damaged = *query;
            damaged[at] = byte;
            assert_eq!(reply(&damaged, find), None, "byte {at}");
        }
    }
}
