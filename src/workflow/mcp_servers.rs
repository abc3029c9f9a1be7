//! `mcp-servers`, and gh-aw's keys for how long they may take.

use std::time::Duration;

use indexmap::IndexMap;
use jiff::SignedDuration;

use super::scalars::words;
use super::yaml::{Map, Node, Result};
use super::{Key, Section, Settings, Unserved};

const DEFAULT_START: Duration = Duration::from_secs(30);
/// The default of gh-aw, in which a server that is late fails the run.
const ENGINE_START: Duration = Duration::from_secs(120);
const DEFAULT_SILENCE: Duration = Duration::from_secs(60);
const DEFAULT_CALL: Duration = Duration::from_secs(3600);
/// Longer than any job, and short enough for the 32-bit timers of the agents' MCP clients.
const LONGEST: Duration = Duration::from_secs(7 * 86_400);

const IN_CONTAINER: &str =
    "Pinhole starts no server in a container, and will not run it on the host instead";

pub static SERVER: Section = Section {
    path: "mcp-servers.NAME",
    keys: &[&[
        Key::served("allowed", "the tools that the agent may call, or `*`"),
        Key::served("required", "whether the run fails if the server does not start"),
        Key::served("command", "a program that speaks MCP on standard I/O"),
        Key::served("args", "its arguments"),
        Key::served("env", "its variables"),
        Key::served("url", "the address of a server that speaks MCP over HTTP"),
        Key::served("headers", "the headers that it is sent"),
        Key::served("auth", "the job's identity token, in place of a header"),
        Key::unrelated("type", "it follows from `command` or `url`"),
        Key::unrelated("registry", "it says where the server came from"),
        Key::ignored("version", "it is that of a container's image"),
        Key::closes("container", IN_CONTAINER),
        Key::closes("entrypoint", IN_CONTAINER),
        Key::closes("entrypointArgs", IN_CONTAINER),
        Key::closes("mounts", IN_CONTAINER),
        Key::closes("network", "Pinhole does not limit what a server reaches"),
        Key::closes("proxy-args", "Pinhole does not limit what a server reaches"),
        Key::closes("ca-cert-file", "Pinhole trusts only the host's certificates"),
    ]],
};

pub static AUTH: Section = Section {
    path: "mcp-servers.NAME.auth",
    keys: &[&[
        Key::served("type", "`github-oidc`"),
        Key::served("audience", "that of the token, by default the server's URL"),
    ]],
};

#[derive(Clone)]
pub struct McpServer {
    pub name: String,
    /// Names of tools; `*` is all of them.
    pub allowed: Vec<String>,
    pub transport: Transport,
    pub timeouts: Timeouts,
    pub is_required: bool,
}

/// All but `command` are as they were written, and may hold expressions that name secrets.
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

impl Transport {
    /// The values that may hold expressions.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Stdio { args, env, .. } => args.iter_mut().chain(env.values_mut()).collect(),
            Self::Http { url, headers, audience } => {
                headers.values_mut().chain([url]).chain(audience).collect()
            }
        }
    }
}

pub(super) fn read(
    root: Map,
    settings: &Settings,
    unserved: &mut Unserved,
) -> Result<Vec<McpServer>> {
    let Some(listed) = root.read("mcp-servers", Node::map)? else { return Ok(Vec::new()) };
    let (timeouts, mut servers) = (read_timeouts(root.node, settings, unserved), Vec::new());
    for (name, server) in listed.entries() {
        let path = format!("mcp-servers.{name}");
        let Some(map) = unserved.open(&path, server, &SERVER)? else { continue };
        let Some(mut transport) = read_transport(&path, map, unserved)? else { continue };
        let by_default = || Vec::from_iter(settings.has_defaults.then(|| "*".to_owned()));
        let allowed = map.read("allowed", words)?.unwrap_or_else(by_default);
        let is_required = map.read("required", Node::boolean)?.unwrap_or(settings.has_defaults);
        if let Some(why) = transport.texts().into_iter().find_map(|text| settings.obstacle(text)) {
            unserved.close(&path, &format!("an expression in it cannot be evaluated ({why})"));
        } else if allowed.is_empty() {
            unserved.close(&path, "it has no `allowed` tools");
        } else if let Some(timeouts) = timeouts {
            servers.push(McpServer { name, allowed, transport, timeouts, is_required });
        }
    }
    Ok(servers)
}

/// `None` if one of them cannot be read, which closes every server.
fn read_timeouts(root: &Node, settings: &Settings, unserved: &mut Unserved) -> Option<Timeouts> {
    let mut are_read = true;
    let mut read = |path: &str| {
        let node = root.at_path(path)?;
        let written = node.word().unwrap_or_default();
        // A bare number is seconds. Anything else is a duration as Go writes it, such as `1m30s`.
        let time = written.parse().or_else(|_| format!("{written}s").parse::<SignedDuration>());
        let time = time.ok().filter(SignedDuration::is_positive);
        if time.is_none() {
            let why = node.unevaluated().unwrap_or("it is no length of time");
            unserved.close(path, &format!("{why}, which closes mcp-servers"));
            are_read = false;
        }
        time.map(|time| time.unsigned_abs().min(LONGEST))
    };
    // In gh-aw the first limits its gateway and the second the agent's client, so both hold.
    let call = [read("engine.mcp.tool-timeout"), read("tools.timeout")].into_iter().flatten().min();
    let usual_start = if settings.has_defaults { ENGINE_START } else { DEFAULT_START };
    let start = read("tools.startup-timeout").unwrap_or(usual_start);
    let (call, silence) = (call.unwrap_or(DEFAULT_CALL), call.unwrap_or(DEFAULT_SILENCE));
    are_read.then_some(Timeouts { start, call, silence })
}

fn read_transport(path: &str, map: Map, unserved: &mut Unserved) -> Result<Option<Transport>> {
    let pairs = |key| -> Result<IndexMap<String, String>> {
        let members = map.read(key, Node::map)?.into_iter().flat_map(Map::entries);
        members.map(|(name, value)| Ok((name, value.word()?))).collect()
    };
    let url = match (map.read("command", Node::word)?, map.read("url", Node::word)?) {
        (Some(_), Some(_)) => {
            return Err(map.node.error("a server has `command` or `url`, not both"));
        }
        (Some(command), None) => {
            let args = map.read("args", words)?.unwrap_or_default();
            return Ok(Some(Transport::Stdio { command, args, env: pairs("env")? }));
        }
        (None, Some(url)) => url,
        (None, None) => {
            unserved.close(path, "it has neither `command` nor `url`");
            return Ok(None);
        }
    };
    let (mut headers, mut audience) = (pairs("headers")?, None);
    if let Some(auth) = map.get("auth") {
        let path = format!("{path}.auth");
        let Some(auth) = unserved.open(&path, auth, &AUTH)? else { return Ok(None) };
        if auth.read("type", Node::text)? != Some("github-oidc") {
            unserved.close(&path, "only `github-oidc` is served, which closes the server");
            return Ok(None);
        }
        headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
        audience = auth.read("audience", Node::word)?.or_else(|| Some(url.clone()));
    }
    Ok(Some(Transport::Http { url, headers, audience }))
}
