//! The keys of `tools.github`.

use crate::workflow::{Key, Section};

const APP: &str = "Pinhole mints no token for these tools, and the job's own might read more";
const DISAPPROVAL: &str = "Pinhole does not lower an item's integrity for a reaction";
const ENDORSEMENT: &str = "Pinhole does not raise an item's integrity for a reaction";
const SERVER: &str = "the tools are built in, and GitHub's MCP server is not started";

pub static GITHUB: Section = Section {
    path: "tools.github",
    keys: &[&[
        Key::served("toolsets", "the groups of tools that are offered"),
        Key::served("toolset", "the earlier name of `toolsets`"),
        Key::served("allowed", "narrows the toolsets to these tools"),
        Key::served("allowed-repos", "names, patterns, `current`, `public` or `all`"),
        Key::served("repos", "the earlier name of `allowed-repos`"),
        Key::served("min-integrity", "withholds whatever is trusted less"),
        Key::served("lockdown", "in a public repository, shows only what those who can push wrote"),
        Key::served("blocked-users", "withholds whatever they wrote"),
        Key::served("trusted-users", "what they wrote counts as `approved`"),
        Key::served("approval-labels", "an item with one of them counts as `approved`"),
        Key::served("refusal-labels", "an item with one of them counts as `none`"),
        Key::served("private-to-public-flows", "`allow` lets a public workflow read private ones"),
        Key::served("github-token", "the token with which the tools read"),
        Key::served("read-only", "no tool writes, so `false` is listed"),
        Key::served("mode", "`local` and `remote` give the same tools, and `gh-proxy` is listed"),
        Key::served("type", "as `mode`"),
        Key::unrelated("integrity-proxy", "it filters the job's own steps"),
        Key::ignored("version", SERVER),
        Key::ignored("mounts", SERVER),
        Key::ignored("features", SERVER),
        Key::ignored("endorsement-reactions", ENDORSEMENT),
        Key::closes("endorser-min-integrity", DISAPPROVAL),
        Key::closes("disapproval-reactions", DISAPPROVAL),
        Key::closes("disapproval-integrity", DISAPPROVAL),
        Key::closes("args", "they may restrict GitHub's MCP server, which is not started"),
        Key::closes("github-app", APP),
        Key::closes("app", APP),
    ]],
};

/// An item of `allowed` that is a map.
pub static LIMIT: Section = Section {
    path: "tools.github.allowed",
    keys: &[&[
        Key::served("name", "a tool that is offered"),
        Key::served("max-calls", "how often the agent may call it in a run"),
    ]],
};
