//! The `network:` map: the domains that the primary agent may reach, and link to.

use url::Host;

use super::settings::ecosystems;
use super::yaml::{Node, Result};
use super::{Key, Section, Settings, Unserved};

const FIREWALL_OPTION: &str = "Pinhole does not look inside TLS";

pub static NETWORK: Section = Section {
    path: "network",
    keys: &[&[
        Key::served(
            "allowed",
            "domains and ecosystems, with their subdomains; `https://` or `http://` limits one to that scheme",
        ),
        Key::served("blocked", "the same, and wins over `allowed`, whatever the scheme"),
        Key::served("firewall", "the proxy is always on"),
        Key::not_offered("allowed-input", "a calling workflow cannot add domains"),
        Key::not_offered("hosted-web", "the provider's own web tools are always refused"),
    ]],
};

pub static FIREWALL: Section = Section {
    path: "network.firewall",
    keys: &[&[
        Key::ignored("version", "Pinhole has a proxy of its own"),
        Key::ignored("log-level", "the private log has every connection"),
        Key::closes("args", "they may narrow what gh-aw's firewall allows"),
        Key::closes("ssl-bump", FIREWALL_OPTION),
        Key::closes("allow-urls", FIREWALL_OPTION),
    ]],
};

#[derive(Clone, Debug, Default)]
pub struct Network {
    allowed: Vec<Entry>,
    blocked: Vec<Entry>,
}

/// One item of a list.
#[derive(Clone, Debug)]
struct Entry {
    written: String,
    /// Several for an ecosystem. Each has the one scheme that it is limited to, if any.
    hosts: Vec<(Host, Option<Scheme>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    Http,
    Https,
}

impl Network {
    pub(super) fn read(node: &Node, settings: &Settings, unserved: &mut Unserved) -> Result<Self> {
        if node.text().is_ok() {
            return Self::of_entries("network", node.items(), settings, unserved);
        }
        let map = node.map()?;
        let mut is_open = unserved.sort("network", map, &NETWORK);
        match map.get("firewall") {
            Some(firewall) if firewall.map().is_ok() => {
                is_open &= unserved.sort("network.firewall", firewall.map()?, &FIREWALL);
            }
            Some(firewall) if firewall.boolean().is_ok_and(|is_on| is_on) => {}
            Some(_) => unserved.ignore("network.firewall", "the proxy cannot be turned off"),
            None => {}
        }
        if !is_open {
            return Ok(Self::default());
        }
        let entries = |key| map.get(key).map(Node::items).unwrap_or_default();
        let mut network =
            Self::of_entries("network.allowed", entries("allowed"), settings, unserved)?;
        for node in entries("blocked") {
            let written = node.text()?;
            match Entry::read(written, settings, true) {
                Ok(entry) => network.blocked.push(entry),
                Err(why) if ecosystems::is_name(written) => {
                    let key = format!("network.blocked.{written}");
                    unserved.close(&key, &format!("{why}, which closes network"));
                    is_open = false;
                }
                Err(why) => return Err(node.error(why)),
            }
        }
        Ok(if is_open { network } else { Self::default() })
    }

    /// Allows the domains and ecosystems of the list at `path`.
    pub fn of_entries(
        path: &str,
        entries: &[Node],
        settings: &Settings,
        unserved: &mut Unserved,
    ) -> Result<Self> {
        let mut network = Self::default();
        for node in entries {
            let written = node.text()?;
            match Entry::read(written, settings, false) {
                Ok(entry) => network.allowed.push(entry),
                Err(why) => unserved.close(&format!("{path}.{written}"), &why),
            }
        }
        Ok(network)
    }

    /// `None` if nothing is allowed.
    pub fn describe(&self) -> Option<String> {
        let list =
            |entries: &[Entry]| Vec::from_iter(entries.iter().map(|it| &*it.written)).join(", ");
        let but = if self.blocked.is_empty() { "" } else { "; but not " };
        (!self.allowed.is_empty())
            .then(|| format!("Network: {}{but}{}", list(&self.allowed), list(&self.blocked)))
    }

    /// Whether the host is allowed with any scheme.
    pub fn allows(&self, name: &str) -> bool {
        self.allows_with(name, Scheme::Https) || self.allows_with(name, Scheme::Http)
    }

    /// A domain covers its subdomains, and an address only itself.
    pub fn allows_with(&self, name: &str, scheme: Scheme) -> bool {
        let Some(asked) = host(name) else { return false };
        let covers = |entry: &Host| match (entry, &asked) {
            (Host::Domain(domain), Host::Domain(asked)) => {
                asked.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
            }
            _ => *entry == asked,
        };
        let mut allowed = self.allowed.iter().flat_map(|entry| &entry.hosts);
        let mut blocked = self.blocked.iter().flat_map(|entry| &entry.hosts);
        allowed.any(|(host, only)| covers(host) && only.is_none_or(|only| only == scheme))
            && !blocked.any(|(host, _)| covers(host))
    }
}

impl Entry {
    /// A whole top-level domain, such as `*.test`, may be blocked but not allowed.
    fn read(
        written: &str,
        settings: &Settings,
        is_blocked: bool,
    ) -> std::result::Result<Self, String> {
        let read = |text: &str| {
            let (scheme, name) = match text.split_once("://") {
                Some(("https", name)) => (Some(Scheme::Https), name),
                Some(("http", name)) => (Some(Scheme::Http), name),
                Some((_, name)) if is_blocked => (None, name),
                _ => (None, text),
            };
            let is_narrow =
                |host: &Host| !matches!(host, Host::Domain(name) if ecosystems::is_name(name));
            let host = host(name.strip_prefix("*.").unwrap_or(name));
            Some((host.filter(|host| is_blocked || is_narrow(host))?, scheme))
        };
        if !ecosystems::is_name(written) {
            let (host, scheme) = read(written).ok_or("expected a domain, such as example.com")?;
            let written = if scheme.is_some() {
                written.escape_debug().to_string()
            } else if ecosystems::is_name(&host.to_string()) {
                // Without the star, a top-level domain would read as an ecosystem.
                format!("*.{host}")
            } else {
                host.to_string()
            };
            return Ok(Self { written, hosts: vec![(host, scheme)] });
        }
        let Some(domains) = settings.record.ecosystems.get(written) else {
            let unknown = "gh-aw's list has no such ecosystem";
            return Err(settings.ecosystem_fault.as_deref().unwrap_or(unknown).into());
        };
        let hosts = domains.iter().map(|domain| read(domain)).collect::<Option<_>>();
        Ok(Self {
            written: written.into(),
            hosts: hosts.ok_or("its list has something that is no domain")?,
        })
    }
}

/// The one spelling of a host that comparisons use.
fn host(name: &str) -> Option<Host> {
    if let Ok(address) = name.parse() {
        return Some(Host::Ipv6(address));
    }
    if name.len() > 254 || name.contains('%') {
        return None;
    }
    let host = Host::parse(name.strip_suffix('.').unwrap_or(name)).ok()?;
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    match &host {
        Host::Domain(domain) if !domain.split('.').all(is_label) => None,
        _ => Some(host),
    }
}
