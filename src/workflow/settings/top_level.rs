//! The keys at the top of the front matter and under `tools`, and what an unknown one there closes.

use serde_json::json;

use crate::workflow::keys::Treatment;
use crate::workflow::yaml::{Node, Result};
use crate::workflow::{Key, Section, Unserved, engine};

const ACTIONS: &str = "belongs to Actions";
const ABOUT: &str = "describes the workflow";
const COMPILER: &str = "steers gh-aw's compiler";
const GATE: &str = "it decides whether a job starts, which is up to the job that runs Pinhole";
const NO_MEMORY: &str = "nothing is kept from one run to the next";
const NO_SERVER: &str = "Pinhole has no such server; add one under `mcp-servers`";

/// The keys that open something, and so are closed by a key that stands above them all.
const GRANTS: [&str; 4] = ["network", "tools", "mcp-servers", "safe-outputs"];

const SERVED: &[Key] = &[
    Key::served("enclaves", "the repositories that may be asked about"),
    Key::served("questions", "the owner's named questions"),
    Key::served("service", "the callers of the owner's service"),
    Key::served("name", "names the workflow in footers and expressions"),
    Key::served("imports", "files whose settings and Markdown are merged in"),
    Key::served("import-schema", "the inputs of an imported file"),
    Key::served("inputs", "the older spelling of `import-schema`"),
    Key::served("env", "values for expressions, and variables for the engine"),
    Key::served("excluded-env", "those of `env` and `engine.env` that the engine does not get"),
    Key::served("network", "the domains that the agent may reach and link to"),
    Key::served("permissions", "bounds what the GitHub tools read"),
    Key::served("tools", "the agent's tools"),
    Key::served("mcp-servers", "more tools, from servers that run outside"),
    Key::served("safe-outputs", "the writes that the agent may propose"),
    Key::served("github-token", "stands in for that of `tools.github` and `safe-outputs`"),
    Key::served("github-app", "stands in for that of `tools.github` and `safe-outputs`"),
];

const NOT_SERVED: &[Key] = &[
    Key::not_offered("mcp-scripts", "Pinhole runs no inline tools; use `mcp-servers`"),
    Key::not_offered("safe-inputs", "Pinhole runs no inline tools; use `mcp-servers`"),
    Key::not_offered("skills", "Pinhole installs nothing into the engine"),
    Key::not_offered("plugins", "Pinhole installs nothing into the engine"),
    Key::not_offered("dependencies", "Pinhole installs nothing into the engine"),
    Key::not_offered("lsp", "Pinhole starts no language server"),
    Key::not_offered("token-broker", "Pinhole takes its keys from variables"),
    Key::ignored("checkout", "the agent gets the current directory, as the job has filled it"),
    Key::ignored(
        "ambient-folders",
        "the agent gets the current directory, as the job has filled it",
    ),
    Key::ignored("runtimes", "the agent gets the host's programs, and no network for them"),
    Key::ignored("features", "they switch parts of gh-aw's own implementation"),
    Key::ignored("experiments", "Pinhole chooses no variants"),
    Key::ignored("tracker-id", "Pinhole marks its posts in its own way"),
    Key::ignored("secret-masking", "Pinhole uploads no logs"),
    Key::ignored("observability", "Pinhole sends no traces"),
    Key::ignored("evals", "Pinhole grades no runs"),
    Key::ignored("graders", "Pinhole grades no runs"),
    Key::ignored("threat-detection-suppress", "no finding is suppressed"),
    Key::ignored("roles", GATE),
    Key::ignored("bots", GATE),
    Key::ignored("command", GATE),
    Key::ignored("rate-limit", GATE),
    Key::ignored("user-rate-limit", GATE),
];

const UNRELATED: &[Key] = &[
    Key::unrelated("on", ACTIONS),
    Key::unrelated("if", ACTIONS),
    Key::unrelated("jobs", ACTIONS),
    Key::unrelated("steps", ACTIONS),
    Key::unrelated("pre-steps", ACTIONS),
    Key::unrelated("pre-agent-steps", ACTIONS),
    Key::unrelated("post-steps", ACTIONS),
    Key::unrelated("runs-on", ACTIONS),
    Key::unrelated("runs-on-slim", ACTIONS),
    Key::unrelated("runner", ACTIONS),
    Key::unrelated("run-name", ACTIONS),
    Key::unrelated("concurrency", ACTIONS),
    Key::unrelated("environment", ACTIONS),
    Key::unrelated("container", ACTIONS),
    Key::unrelated("services", ACTIONS),
    Key::unrelated("secrets", ACTIONS),
    Key::unrelated("cache", ACTIONS),
    Key::unrelated("defaults", ACTIONS),
    Key::unrelated("description", ABOUT),
    Key::unrelated("intent", ABOUT),
    Key::unrelated("emoji", ABOUT),
    Key::unrelated("labels", ABOUT),
    Key::unrelated("metadata", ABOUT),
    Key::unrelated("applyTo", ABOUT),
    Key::unrelated("infer", ABOUT),
    Key::unrelated("disable-model-invocation", ABOUT),
    Key::unrelated("source", COMPILER),
    Key::unrelated("source-sha", COMPILER),
    Key::unrelated("redirect", COMPILER),
    Key::unrelated("resources", COMPILER),
    Key::unrelated("private", COMPILER),
    Key::unrelated("strict", COMPILER),
    Key::unrelated("inlined-imports", COMPILER),
    Key::unrelated("check-for-updates", COMPILER),
    Key::unrelated("run-install-scripts", COMPILER),
    Key::unrelated("docker-image-pull-policy", COMPILER),
];

pub static TOP: Section =
    Section { path: "", keys: &[SERVED, engine::TOP_LEVEL, NOT_SERVED, UNRELATED] };

pub static TOOLS: Section = Section {
    path: "tools",
    keys: &[
        engine::TOOLS,
        &[
            Key::served("github", "tools that read GitHub"),
            Key::served("timeout", "the seconds that a call to one of `mcp-servers` may take"),
            Key::served(
                "startup-timeout",
                "the seconds that one of `mcp-servers` may take to start",
            ),
            Key::not_offered("playwright", NO_SERVER),
            Key::not_offered("serena", NO_SERVER),
            Key::not_offered("qmd", NO_SERVER),
            Key::not_offered("linear", NO_SERVER),
            Key::not_offered("jira", NO_SERVER),
            Key::not_offered("agentic-workflows", NO_SERVER),
            Key::not_offered("tasks", NO_SERVER),
            Key::not_offered("cache-memory", NO_MEMORY),
            Key::not_offered("repo-memory", NO_MEMORY),
            Key::not_offered("comment-memory", NO_MEMORY),
            Key::not_offered("drive-memory", NO_MEMORY),
            Key::not_offered("ledger", NO_MEMORY),
            Key::not_offered("work-queue", NO_MEMORY),
            Key::not_offered("cli-proxy", "tools are offered over MCP, and not as commands"),
            Key::not_offered("mount-as-clis", "tools are offered over MCP, and not as commands"),
            Key::ignored("grep", "the engine has its own"),
            Key::ignored("safety-prompt", "the agent is always warned of text from strangers"),
        ],
    ],
};

/// Whether Pinhole has no use for the value of this top-level key.
pub fn is_unread(name: &str) -> bool {
    TOP.keys().find(|key| key.name == name).is_none_or(|key| key.treatment != Treatment::Served)
}

/// Lists the keys that are not served, and takes out of `root` what they close, so that no reader
/// can offer it. Returns false if that is everything, as it is from the start unless `is_open`.
pub fn sort(root: &mut Node, mut is_open: bool, unserved: &mut Unserved) -> Result<bool> {
    is_open &= unserved.sort_keys("", root.map()?, &TOP);
    for key in GRANTS {
        let Some(node) = root.at_path(key) else { continue };
        if let Some(why) = node.unevaluated().or((!is_open).then_some("a key above it closes it")) {
            unserved.close(key, why);
        } else if key != "tools" || unserved.sort_keys(key, node.map()?, &TOOLS) {
            continue;
        }
        root.set(key, closed(key, node));
    }
    if !is_open && root.at_path("tools").is_none() {
        root.set("tools", root.with_value(&json!({"github": false})));
    }
    if let Some(flag) = root.at_path("features.integrity-reactions").filter(|it| !it.is_false()) {
        let why =
            "Pinhole does not lower an item's integrity for a reaction, which closes tools.github";
        unserved.close("features.integrity-reactions", why);
        let mut tools = root.at_path("tools").cloned().unwrap_or(flag.with_value(&json!({})));
        tools.set("github", flag.with_value(&false.into()));
        root.set("tools", tools);
    }
    Ok(is_open)
}

/// What stands for a closed key. Removing it would not do, since an absent key has gh-aw's default.
fn closed(key: &str, written: &Node) -> Node {
    let mut closed = written.with_value(&match key {
        "tools" => json!({"github": false, "bash": false, "edit": false}),
        "safe-outputs" => false.into(),
        _ => json!({}),
    });
    // These limit `mcp-servers`, which stay open.
    for limit in ["timeout", "startup-timeout"].into_iter().filter(|_| key == "tools") {
        written.at_path(limit).into_iter().for_each(|node| closed.set(limit, node.clone()));
    }
    closed
}

/// A top-level token or app holds wherever no other is named.
pub fn pass_down_credentials(root: &mut Node, has_defaults: bool) {
    for key in ["github-app", "github-token"] {
        let Some(credential) = root.remove(key) else { continue };
        let empty = credential.with_value(&json!({}));
        if has_defaults && root.at_path("tools.github").is_none() {
            let mut tools = root.remove("tools").unwrap_or(empty.clone());
            tools.set("github", empty);
            root.set("tools", tools);
        }
        for path in ["tools.github", "safe-outputs"] {
            let section = path.split('.').try_fold(&mut *root, Node::get_mut);
            let Some(section) = section.filter(|it| !it.is_false() && it.unevaluated().is_none())
            else {
                continue;
            };
            if section.at_path("github-app").or(section.at_path("github-token")).is_none() {
                section.set(key, credential.clone());
            }
        }
    }
}
