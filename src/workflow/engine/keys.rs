//! What Pinhole does with each key of `engine`, `sandbox` and the limits.

use crate::workflow::{Key, Section};

const NO_PRICES: &str = "closes the model unless it is -1, since Pinhole knows no model's prices";
const OWN_KEY: &str = "the operator's key and `--model-url` choose the provider";
const DEFINITION: &str = "Pinhole starts only its own three engines";
const OWN_GATEWAY: &str = "Pinhole has a gateway of its own";
const OWN_SANDBOX: &str = "Pinhole's container is the sandbox";

/// Those of the top level that this module reads.
pub const TOP_LEVEL: &[Key] = &[
    Key::served("engine", "the agent CLI that `run` starts without a CMD; by default `copilot`"),
    Key::served("model", "the engine's model, which the proxy then fixes"),
    Key::served("models", "a policy on models"),
    Key::served("sandbox", "the agent's confinement"),
    Key::served("timeout-minutes", "the agent is killed after this time; by default 20"),
    Key::served("timeout_minutes", "an older spelling of `timeout-minutes`"),
    Key::served("max-turns", "the most requests to the model; by default 500"),
    Key::served("max-runs", "an older spelling of `max-turns`"),
    Key::served("max-turn-cache-misses", "closes the model if it is below `max-turns`"),
    Key::served("max-ai-credits", NO_PRICES),
    Key::served("max-daily-ai-credits", NO_PRICES),
    Key::served("max-effective-tokens", NO_PRICES),
    Key::served("max-daily-effective-tokens", NO_PRICES),
    Key::ignored("max-tool-denials", "it is only for `engine.copilot-sdk`"),
    Key::closes("max-tool-calls", "Pinhole does not see the calls to an engine's own tools"),
];

/// Those of `tools` that this module reads.
pub const TOOLS: &[Key] = &[
    Key::served("bash", "the commands that the engine may run; by default all"),
    Key::served("edit", "`false` takes the engine's tools for changing files away"),
    Key::served("web-fetch", "gives Claude Code its tool for fetching allowed pages"),
    Key::not_offered("web-search", "a provider's search would be a way around `network`"),
];

pub static ENGINE: Section = Section {
    path: "engine",
    keys: &[&[
        Key::served("id", "`copilot`, `claude` or `codex`"),
        Key::served("model", "as the top-level `model`, over which it wins"),
        Key::served("max-turns", "as the top-level `max-turns`; the lower holds"),
        Key::served("command", "the program to start in place of the one on `PATH`"),
        Key::served("args", "further arguments for the program"),
        Key::served("env", "variables for the agent, but for those that hold a secret"),
        Key::served("bare", "the engine loads no instructions from the workspace"),
        Key::served("api-target", "the host that the model's provider must be on"),
        Key::served(
            "permission-mode",
            "`dontAsk` holds, looser modes are ignored, and `plan` closes the engine",
        ),
        Key::served("mcp", "timeouts for MCP servers"),
        Key::served("harness", "a script here closes the engine, and retries are ignored"),
        Key::served("copilot-sdk", "`true` closes the engine, since Pinhole starts only the CLI"),
        Key::unrelated("concurrency", "Actions queues the jobs"),
        Key::unrelated("display-name", "it is for people"),
        Key::unrelated("description", "it is for people"),
        Key::unrelated("error_patterns", "it is for gh-aw's reading of logs"),
        Key::ignored("version", "the program on `PATH` is started, whatever its version"),
        Key::ignored("checksums-sha256", "Pinhole downloads no CLI"),
        Key::ignored("fallback-models", "the proxy never picks another model"),
        Key::ignored("context-window", "it is only for the engine `pi`"),
        Key::ignored("auth", OWN_KEY),
        Key::ignored("model-provider", OWN_KEY),
        Key::ignored("user-agent", "the proxy passes no such header on"),
        Key::ignored("token-weights", "Pinhole counts no tokens"),
        Key::ignored("max-continuations", "the engine is never told to go on"),
        Key::not_offered("extensions", "Pinhole installs nothing"),
        Key::not_offered("dynamic-workflows", "scripts in the workspace are not loaded"),
        Key::closes("agent", "a custom agent's file could start programs that `tools` forbids"),
        Key::closes("config", "Pinhole does not write Codex's configuration file"),
        Key::closes("cwd", "the agent always starts in the workspace"),
        Key::closes("model-routing", "Pinhole does not choose among models"),
        Key::closes("firewall", "it has moved to `network`"),
        Key::closes("tool-profile", "it is only for `engine.copilot-sdk`"),
        Key::closes("driver", DEFINITION),
        Key::closes("steps", DEFINITION),
        Key::closes("runtime", DEFINITION),
        Key::closes("runtime-id", DEFINITION),
        Key::closes("provider", DEFINITION),
        Key::closes("behaviors", DEFINITION),
        Key::closes("models", DEFINITION),
        Key::closes("options", DEFINITION),
        Key::closes("experimental", DEFINITION),
        Key::closes("detection-engine", DEFINITION),
    ]],
};

pub static ENGINE_MCP: Section = Section {
    path: "engine.mcp",
    keys: &[&[
        Key::served("tool-timeout", "the longest call to an MCP server, such as `5m`"),
        Key::ignored("session-timeout", "a session ends with the run"),
    ]],
};

pub static HARNESS: Section = Section {
    path: "engine.harness",
    keys: &[&[
        Key::closes("use", "Pinhole starts the CLI itself"),
        Key::ignored("max-retries", "the engine is started once"),
        Key::ignored("initial-delay-ms", "the engine is started once"),
        Key::ignored("backoff-multiplier", "the engine is started once"),
        Key::ignored("max-delay-ms", "the engine is started once"),
        Key::ignored("watchdog-timeout", "only `timeout-minutes` ends an idle engine"),
    ]],
};

pub static MODELS: Section = Section {
    path: "models",
    keys: &[&[
        Key::closes("allowed", "the proxy keeps no list of models"),
        Key::closes("blocked", "the proxy keeps no list of models"),
        Key::ignored("providers", "Pinhole keeps no prices"),
        Key::ignored("default-ai-credits-pricing", "Pinhole keeps no prices"),
    ]],
};

pub static SANDBOX: Section = Section {
    path: "sandbox",
    keys: &[&[
        Key::served("agent", "the agent's container, which `false` does not take away"),
        Key::served("type", "an older spelling of `agent.id`"),
        Key::served("mcp", "settings of gh-aw's gateway"),
        Key::closes("config", "Pinhole has no rules for single paths"),
    ]],
};

pub static SANDBOX_AGENT: Section = Section {
    path: "sandbox.agent",
    keys: &[&[
        Key::served("id", "`awf`, for which Pinhole's container stands"),
        Key::served("type", "an older spelling of `id`"),
        Key::served("runtime", "with gVisor or a virtual machine here, no agent starts"),
        Key::served("memory", "the most memory for the agent, as `--memory-limit`"),
        Key::served("mounts", "never made; with one that guards the workspace, no agent starts"),
        Key::ignored("version", OWN_SANDBOX),
        Key::ignored("platform", OWN_SANDBOX),
        Key::ignored("images", OWN_SANDBOX),
        Key::ignored("runtime-install", OWN_SANDBOX),
        Key::ignored("sudo", OWN_SANDBOX),
        Key::ignored("legacy-security", OWN_SANDBOX),
        Key::ignored("network-isolation", "the network is always isolated"),
        Key::ignored("model-fallback", "the proxy never picks another model"),
        Key::ignored("token-steering", "the proxy adds nothing to a conversation"),
        Key::ignored("targets", OWN_KEY),
        Key::ignored("ca-cert", "the proxy trusts the host's certificates"),
        Key::not_offered("allow-host-ports", "only `--allow-address` opens a port of the host"),
        Key::closes("config", "Pinhole has no rules for single paths"),
        Key::closes("command", "Pinhole starts no other sandbox"),
        Key::closes("nvx", "Pinhole starts no other sandbox"),
        Key::closes("args", "Pinhole cannot tell what they would restrict"),
        Key::closes("env", "Pinhole cannot tell what they would restrict"),
    ]],
};

pub static SANDBOX_MCP: Section = Section {
    path: "sandbox.mcp",
    keys: &[&[
        Key::ignored("container", OWN_GATEWAY),
        Key::ignored("version", OWN_GATEWAY),
        Key::ignored("command", OWN_GATEWAY),
        Key::ignored("entrypoint", OWN_GATEWAY),
        Key::ignored("entrypointArgs", OWN_GATEWAY),
        Key::ignored("args", OWN_GATEWAY),
        Key::ignored("env", OWN_GATEWAY),
        Key::ignored("mounts", OWN_GATEWAY),
        Key::ignored("port", OWN_GATEWAY),
        Key::ignored("domain", OWN_GATEWAY),
        Key::ignored("api-key", OWN_GATEWAY),
        Key::ignored("agent-id", OWN_GATEWAY),
        Key::ignored("keepalive-interval", OWN_GATEWAY),
        Key::ignored("payload-dir", OWN_GATEWAY),
        Key::ignored("payload-path-prefix", OWN_GATEWAY),
        Key::ignored("payload-size-threshold", OWN_GATEWAY),
        Key::not_offered("trusted-bots", "no bot is trusted for its name"),
    ]],
};

pub fn sections() -> Vec<&'static Section> {
    vec![&ENGINE, &ENGINE_MCP, &HARNESS, &MODELS, &SANDBOX, &SANDBOX_AGENT, &SANDBOX_MCP]
}
