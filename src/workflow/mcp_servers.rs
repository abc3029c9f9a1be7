//! `mcp-servers`, and gh-aw's keys for how long they may take.

use std::time::Duration;

use indexmap::IndexMap;
use jiff::SignedDuration;

use super::primary::{word, words};
use super::yaml::{Map, Node, Result};

const DEFAULT_START: Duration = Duration::from_secs(30);
const DEFAULT_SILENCE: Duration = Duration::from_secs(60);
const DEFAULT_CALL: Duration = Duration::from_secs(3600);
/// Longer than any job, and short enough for the 32-bit timers of the agents' MCP clients.
const LONGEST: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone)]
pub struct McpServer {
    pub name: String,
    /// Names of tools; `*` is all of them.
    pub allowed: Vec<String>,
    pub transport: Transport,
    pub timeouts: Timeouts,
}

/// Values may hold `${{ secrets.X }}`.
#[derive(Clone)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: IndexMap<String, String>,
    },
    Http {
        url: String,
        headers: IndexMap<String, String>,
        /// With `auth: {type: github-oidc}`, that of the identity token which the server is sent.
        audience: Option<String>,
    },
}

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// Until the server has listed its tools.
    pub start: Duration,
    /// For a whole call.
    pub call: Duration,
    /// For a part of a call in which the server reports no progress.
    pub silence: Duration,
}

/// Adds to `unsupported` whatever is asked for and not offered.
pub(super) fn read(root: Map, unsupported: &mut Vec<String>) -> Result<Vec<McpServer>> {
    let Some(listed) = root.read("mcp-servers", Node::map)? else { return Ok(Vec::new()) };
    let timeouts = read_timeouts(root, unsupported);
    let mut servers = Vec::new();
    for (name, server) in listed.members() {
        servers.extend(read_server(name, server.map()?, timeouts, unsupported)?);
    }
    Ok(servers)
}

fn read_timeouts(root: Map, unsupported: &mut Vec<String>) -> Timeouts {
    let mut read = |path: &str| {
        let node = path.split('.').try_fold(root.node, |node, key| node.map().ok()?.get(key))?;
        let written = word(node).unwrap_or_default();
        // A bare number is seconds. Anything else is a duration as Go writes it, such as `1m30s`.
        let time = written.parse().or_else(|_| format!("{written}s").parse::<SignedDuration>());
        let time = time.ok().filter(SignedDuration::is_positive);
        if time.is_none() {
            unsupported.push(format!("{path}: {}", written.escape_debug()));
        }
        time.map(|time| time.unsigned_abs().min(LONGEST))
    };
    // In gh-aw the first limits its gateway and the second the agent's client, so both hold.
    let call = [read("engine.mcp.tool-timeout"), read("tools.timeout")].into_iter().flatten().min();
    Timeouts {
        start: read("tools.startup-timeout").unwrap_or(DEFAULT_START),
        call: call.unwrap_or(DEFAULT_CALL),
        silence: call.unwrap_or(DEFAULT_SILENCE),
    }
}

fn read_server(
    name: &str,
    map: Map,
    timeouts: Timeouts,
    unsupported: &mut Vec<String>,
) -> Result<Option<McpServer>> {
    let pairs = |key| -> Result<IndexMap<String, String>> {
        let members = map.read(key, Node::map)?.into_iter().flat_map(Map::members);
        members.map(|(name, value)| Ok((name.to_owned(), word(value)?))).collect()
    };
    let mut others = map.others(&["allowed", "command", "args", "env", "url", "headers", "type"]);
    let allowed = map.read("allowed", words)?.unwrap_or_default();
    let transport = match (map.read("command", word)?, map.read("url", word)?) {
        (Some(_), Some(_)) => {
            return Err(map.node.error("a server has `command` or `url`, not both"));
        }
        // Its command is meant for the container, and must not run on the host instead.
        _ if map.get("container").is_some() => Err("`container`"),
        _ if allowed.is_empty() => Err("no `allowed` list"),
        (Some(command), None) => {
            let args = map.read("args", words)?.unwrap_or_default();
            Ok(Transport::Stdio { command, args, env: pairs("env")? })
        }
        (None, Some(url)) => {
            let (mut headers, mut audience) = (pairs("headers")?, None);
            if let Some(auth) = map.get("auth").and_then(github_oidc) {
                others.retain(|key| key != "auth");
                let unknown = auth.others(&["type", "audience"]);
                others.extend(unknown.iter().map(|key| format!("auth.{key}")));
                headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
                audience = auth.read("audience", word)?.or_else(|| Some(url.clone()));
            }
            Ok(Transport::Http { url, headers, audience })
        }
        (None, None) => Err("neither `command` nor `url`"),
    };
    let shown = name.escape_debug();
    match transport {
        Ok(_) => unsupported.extend(others.iter().map(|key| format!("mcp-servers.{shown}.{key}"))),
        Err(reason) => unsupported.push(format!("mcp-servers: {shown}, with {reason}")),
    }
    Ok(transport.ok().map(|transport| McpServer {
        name: name.into(),
        allowed,
        transport,
        timeouts,
    }))
}

fn github_oidc(auth: &Node) -> Option<Map<'_>> {
    let auth = auth.map().ok()?;
    (auth.get("type")?.text().ok()? == "github-oidc").then_some(auth)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workflow::yaml;

    fn server(settings: &str, more: &str) -> (McpServer, Vec<String>) {
        let url = "https://pinhole.example/mcp";
        let text =
            format!("mcp-servers: {{s: {{url: '{url}', allowed: [a], {settings}}}}}\n{more}");
        let (root, mut unsupported) = (yaml::parse(&text).unwrap(), Vec::new());
        (read(root.map().unwrap(), &mut unsupported).unwrap().remove(0), unsupported)
    }

    #[test]
    fn timeouts_are_read_as_gh_aw_writes_them() {
        for (more, seconds, listed) in [
            ("engine: copilot", [30, 3600, 60], 0),
            ("engine: {mcp: {tool-timeout: 1m30s}}", [30, 90, 90], 0),
            ("tools: {timeout: 300, startup-timeout: '120'}", [120, 300, 300], 0),
            ("engine: {mcp: {tool-timeout: 10m}}\ntools: {timeout: 200}", [30, 200, 200], 0),
            ("tools: {timeout: '${{ inputs.limit }}', startup-timeout: -1}", [30, 3600, 60], 2),
        ] {
            let (McpServer { timeouts, .. }, unsupported) = server("", more);
            let read = [timeouts.start, timeouts.call, timeouts.silence].map(|time| time.as_secs());
            assert_eq!((read, unsupported.len()), (seconds, listed), "{more}");
        }
    }

    #[test]
    fn an_identity_token_is_for_the_url_by_default_and_replaces_the_header() {
        let read = |auth: &str| {
            let (server, unsupported) =
                server(&format!("headers: {{authorization: x}}, {auth}"), "");
            let Transport::Http { headers, audience, .. } = server.transport else { panic!() };
            (audience.unwrap_or_default(), headers.len(), unsupported.concat())
        };
        let (url, none) = ("https://pinhole.example/mcp".to_owned(), String::new);
        assert_eq!(read("auth: {type: github-oidc}"), (url, 0, none()));
        assert_eq!(read("auth: {type: github-oidc, audience: a}"), ("a".into(), 0, none()));
        assert_eq!(read("auth: {type: other}"), (none(), 1, "mcp-servers.s.auth".into()));
    }
}
