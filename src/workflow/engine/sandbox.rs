//! `sandbox`. Pinhole's container stands for gh-aw's default one, which shares the host's kernel
//! too. It stands for nothing stronger.

use std::path::Path;

use super::keys::{SANDBOX, SANDBOX_AGENT, SANDBOX_MCP};
use crate::values::Limits;
use crate::workflow::Unserved;
use crate::workflow::scalars::words;
use crate::workflow::yaml::{Map, Node, Result};

/// gh-aw reads each of these as its own sandbox.
const NAMES: [&str; 4] = ["awf", "default", "srt", "sandbox-runtime"];
const CONTAINERS: [&str; 2] = ["docker", "docker-sudo-iptables"];

pub struct Sandbox {
    /// False if Pinhole's container would be less than what the workflow asks for.
    pub is_open: bool,
    /// False if the workflow switches gh-aw's sandbox off, which changes the default tools.
    pub is_asked_for: bool,
    pub memory_bytes: Option<u64>,
}

pub fn read(root: Map, unserved: &mut Unserved) -> Result<Sandbox> {
    let mut sandbox = Sandbox { is_open: true, is_asked_for: true, memory_bytes: None };
    let Some(map) = sandbox.enter("sandbox", root.get("sandbox"), unserved)? else {
        return Ok(sandbox);
    };
    sandbox.is_open &= unserved.sort("sandbox", map, &SANDBOX);
    sandbox.require("sandbox.type", map.get("type"), &NAMES, unserved)?;
    if let Some(gateway) = map.get("mcp").and_then(|node| node.map().ok()) {
        sandbox.is_open &= unserved.sort("sandbox.mcp", gateway, &SANDBOX_MCP);
    }
    if let Some(agent) = sandbox.enter("sandbox.agent", map.get("agent"), unserved)? {
        sandbox.read_agent(agent, unserved)?;
    }
    Ok(sandbox)
}

impl Sandbox {
    /// Gives the node if it is a map. Otherwise it is a sandbox's name, or `false`.
    fn enter<'a>(
        &mut self,
        key: &str,
        node: Option<&'a Node>,
        unserved: &mut Unserved,
    ) -> Result<Option<Map<'a>>> {
        let map = node.and_then(|node| node.map().ok());
        if node.is_some_and(Node::is_false) {
            unserved.ignore(key, "the agent is always confined");
            self.is_asked_for = false;
        } else if map.is_none() {
            self.require(key, node, &NAMES, unserved)?;
        }
        Ok(map)
    }

    fn read_agent(&mut self, agent: Map, unserved: &mut Unserved) -> Result<()> {
        self.is_open &= unserved.sort("sandbox.agent", agent, &SANDBOX_AGENT);
        for (name, known) in [("id", &NAMES[..]), ("type", &NAMES), ("runtime", &CONTAINERS)] {
            self.require(&format!("sandbox.agent.{name}"), agent.get(name), known, unserved)?;
        }
        let evaluated = |name| agent.get(name).filter(|node| node.unevaluated().is_none());
        if let Some(node) = evaluated("memory") {
            let mut limits = Limits::SCRIPT;
            limits.set("memory-limit", &node.word()?.into()).map_err(|why| node.error(why))?;
            self.memory_bytes = Some(limits.memory_bytes);
        }
        if let Some(mounts) = evaluated("mounts").map(words).transpose()? {
            let key = "sandbox.agent.mounts";
            if mounts.iter().any(|mount| guards_workspace(mount)) {
                unserved.close(key, "the workspace would stay writable, so no agent starts");
                self.is_open = false;
            } else if !mounts.is_empty() {
                unserved.close(key, "only `--expose` shows more of the host");
            }
        }
        Ok(())
    }

    fn require(
        &mut self,
        key: &str,
        node: Option<&Node>,
        known: &[&str],
        unserved: &mut Unserved,
    ) -> Result<()> {
        let Some(node) = node else { return Ok(()) };
        let why = match node.unevaluated() {
            Some(why) => why.to_owned(),
            None if known.contains(&&*node.word()?) => return Ok(()),
            None => format!("Pinhole cannot put the agent in `{}`", node.word()?),
        };
        unserved.close(key, &format!("{why}, so no agent starts"));
        self.is_open = false;
        Ok(())
    }
}

/// Whether `source:destination:mode` could make a part of the current directory read-only.
fn guards_workspace(mount: &str) -> bool {
    let Some((_, destination)) = mount.strip_suffix(":ro").and_then(|it| it.rsplit_once(':'))
    else {
        return false;
    };
    let destination = Path::new(destination);
    destination.is_relative()
        || destination.starts_with(std::env::current_dir().unwrap_or_default())
}
