//! The `network:` map: the domains that the primary agent may reach, and link to.

use url::Host;

use super::yaml::{Node, Result};

#[derive(Clone, Debug, Default)]
pub struct Network {
    allowed: Vec<Host>,
    blocked: Vec<Host>,
    /// Entries that have no effect, such as the ecosystem name `defaults`.
    pub unsupported: Vec<String>,
}

impl Network {
    pub(super) fn read(node: &Node) -> Result<Self> {
        let mut network = Self::default();
        if let Ok(name) = node.text() {
            network.unsupported.push(name.escape_debug().to_string());
            return Ok(network);
        }
        let map = node.map()?;
        network.unsupported.extend(map.others(&["allowed", "blocked"]));
        for key in ["allowed", "blocked"] {
            for entry in map.read(key, Node::list)?.unwrap_or_default() {
                let written = entry.text()?;
                // Pinhole cannot limit an entry to one scheme. Ignoring the scheme is safe under
                // `blocked`, but under `allowed` it would allow more than was written.
                let (scheme, name) = written.split_once("://").unwrap_or(("", written));
                match (key, host(name.strip_prefix("*.").unwrap_or(name))) {
                    ("allowed", Some(Host::Domain(name))) if is_one_word(&name) => {
                        network.unsupported.push(written.escape_debug().to_string());
                    }
                    (_, Some(Host::Domain(domain))) if is_one_word(&domain) && domain == name => {
                        network
                            .unsupported
                            .push(format!("{domain} under `blocked`, which takes domains,"));
                        network.blocked.push(Host::Domain(domain));
                    }
                    ("allowed", Some(host)) if scheme.is_empty() => network.allowed.push(host),
                    ("allowed", _) => network.unsupported.push(written.escape_debug().to_string()),
                    (_, Some(host)) => network.blocked.push(host),
                    (_, None) => return Err(entry.error("expected a domain, such as example.com")),
                }
            }
        }
        Ok(network)
    }

    /// `None` if nothing is allowed.
    pub fn describe(&self) -> Option<String> {
        let list =
            |hosts: &[Host]| hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(", ");
        let but = if self.blocked.is_empty() { "" } else { "; but not " };
        (!self.allowed.is_empty())
            .then(|| format!("Network: {}{but}{}", list(&self.allowed), list(&self.blocked)))
    }

    /// A domain covers its subdomains, and an address only itself.
    pub fn allows(&self, name: &str) -> bool {
        let Some(asked) = host(name) else { return false };
        let covers = |entry: &Host| match (entry, &asked) {
            (Host::Domain(domain), Host::Domain(asked)) => {
                asked.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
            }
            _ => *entry == asked,
        };
        self.allowed.iter().any(covers) && !self.blocked.iter().any(covers)
    }
}

/// Whether the name is no ordinary domain, such as an ecosystem's name or a top-level domain.
fn is_one_word(name: &str) -> bool {
    !name.contains('.') && name != "localhost"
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

#[cfg(test)]
mod tests {
    use super::super::yaml;
    use super::*;

    fn read(text: &str) -> Result<Network> {
        Network::read(&yaml::parse(text)?)
    }

    #[test]
    fn a_domain_covers_its_subdomains_unless_they_are_blocked() {
        let network = read(
            "allowed: [Example.com, '*.cdn.test', bücher.test, 192.0.2.1, '2001:db8::1']\n\
             blocked: ['https://ads.example.com.']",
        )
        .unwrap();
        for host in [
            "example.com",
            "EXAMPLE.com.",
            "a.b.example.com",
            "cdn.test",
            "xn--bcher-kva.test",
            "192.0.2.1",
            "[2001:db8:0::1]",
        ] {
            assert!(network.allows(host), "{host}");
        }
        for host in [
            "",
            "com",
            "notexample.com",
            "example.com.evil.test",
            "evil.test/.example.com",
            "evil.test\0.example.com",
            "ads.example.com",
            "x.ADS.example.com.",
            "ads.example.com..",
            "ads..example.com",
            "192.0.2.2",
            "x.192.0.2.1",
        ] {
            assert!(!network.allows(host), "{host}");
        }
    }

    #[test]
    fn what_is_no_domain_opens_nothing() {
        let network = read("allowed: [defaults, '*', '*.com', 'https://a.test']").unwrap();
        assert_eq!(network.unsupported, ["defaults", "*", "*.com", "https://a.test"]);
        assert!(!["defaults", "a.com", "a.test"].iter().any(|host| network.allows(host)));
        assert_eq!(read("defaults").unwrap().unsupported, ["defaults"]);
        let network = read("{allowed: [a.test], blocked: ['*.test'], block: []}").unwrap();
        assert!(!network.allows("a.test") && network.unsupported == ["block"]);
        let error = read("blocked: [a.test/path]").unwrap_err().to_string();
        assert_eq!(error, "1:11: expected a domain, such as example.com");
    }
}
