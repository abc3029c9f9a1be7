//! Which addresses an allowed name may lead to.
//!
//! Guarantees that whoever controls an allowed name cannot point it at the host or its private
//! networks. Relies on those having no public address.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;

pub const WEB_PORTS: [u16; 2] = [80, 443];

/// From IANA's registries of special-purpose addresses. Of IPv6, only 2000::/3 is public at all.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
        192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 \
        203.0.113.0/24 224.0.0.0/3 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    // Azure's host agent, which GitHub's runners can reach, has an address that looks public.
    ranges
        .split(' ')
        .chain(["168.63.129.16/32"])
        .map(|range| range.parse().expect("a range"))
        .collect()
});

/// An address or range that `--allow-address` opens although it is not public.
#[derive(Clone, Debug)]
pub struct Exception {
    range: IpNet,
    port: Option<u16>,
}

impl FromStr for Exception {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (range, port) = match (text.parse::<SocketAddr>(), text.parse::<IpAddr>()) {
            (Ok(socket), _) => (socket.ip().into(), Some(socket.port())),
            (_, Ok(address)) => (address.into(), None),
            _ => (
                text.parse().map_err(
                    |_| "expected an address, ADDRESS:PORT, or a range such as 10.0.0.0/24",
                )?,
                None,
            ),
        };
        Ok(Self { range, port })
    }
}

/// The web's ports, and each that an exception names.
pub fn open_ports(exceptions: &[Exception]) -> BTreeSet<u16> {
    exceptions.iter().filter_map(|exception| exception.port).chain(WEB_PORTS).collect()
}

pub fn is_permitted(target: SocketAddr, exceptions: &[Exception]) -> bool {
    let address = target.ip().to_canonical();
    let named = |e: &Exception| {
        e.range.contains(&address) && e.port.is_none_or(|port| port == target.port())
    };
    let public = !NOT_PUBLIC.iter().any(|range| range.contains(&address));
    exceptions.iter().any(named) || (public && WEB_PORTS.contains(&target.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(target: &str, exceptions: &[&str]) -> bool {
        let exceptions: Vec<_> = exceptions.iter().map(|text| text.parse().unwrap()).collect();
        is_permitted(target.parse().unwrap(), &exceptions)
    }

    #[test]
    fn only_the_web_ports_of_public_addresses_are_open() {
        assert!(
            permits("1.2.3.4:443", &[])
                && permits("[2600::1]:80", &[])
                && !permits("1.2.3.4:22", &[])
        );
        let closed = "0.0.0.0 127.9.9.9 10.1.1.1 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.1 255.255.255.255 \
            [::] [::1] [fe80::1] [fd00::1] [ff02::1] [::ffff:127.0.0.1] [::127.0.0.1] [64:ff9b::a00:1] [2002:7f00:1::]";
        for address in closed.split(' ') {
            assert!(!permits(&format!("{address}:443"), &[]), "{address}");
        }
    }

    #[test]
    fn an_exception_opens_what_it_names_and_no_more() {
        assert!(
            permits("10.0.0.7:8443", &["10.0.0.0/24"])
                && !permits("10.0.1.7:443", &["10.0.0.0/24"])
        );
        assert!(
            permits("127.0.0.1:81", &["127.0.0.1:81"])
                && !permits("127.0.0.1:82", &["127.0.0.1:81"])
        );
        assert!(
            permits("[::ffff:127.0.0.1]:1", &["127.0.0.1"])
                && !permits("127.0.0.2:1", &["127.0.0.1"])
        );
    }
}
