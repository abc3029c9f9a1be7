//! The files by which the primary agent's programs look names up.
//!
//! They send every name to the gateway's name server, but for those that the host gives to loopback.

use std::net::IpAddr;

use crate::bundle::{HostView, NAME_SERVER};
use crate::workflow::Network;

pub fn configure(view: &mut HostView, network: &Network) {
    let mut hosts = String::from("127.0.0.1 localhost\n");
    for line in std::fs::read_to_string("/etc/hosts").unwrap_or_default().lines() {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let address = words.next().and_then(|word| word.parse::<IpAddr>().ok());
        let Some(address) = address.filter(IpAddr::is_loopback) else { continue };
        let is_own = |name: &&str| match *name {
            "localhost" => address.is_ipv6(),
            name => !network.allows(name),
        };
        hosts.extend(words.filter(is_own).map(|name| format!("{address} {name}\n")));
    }
    view.stand_in("/etc/hosts".into(), hosts);
    view.stand_in("/etc/resolv.conf".into(), format!("nameserver {}\n", NAME_SERVER.ip()));
}
