//! The primary agent's environment variables and MCP configuration.
//!
//! Guarantees that the agent inherits only `PATH`, the settings of terminal and locale, and those
//! that its caller has picked, and that `--env` passes none of Pinhole's own secrets. Relies on the
//! operator not to pass any other.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::search_path;
use crate::bundle::{ADDRESS, GATEWAY, HOME, MCP_CONFIG};
use crate::gateway::identity;
use crate::gateway::model::Wire;
use crate::workflow::Network;

/// The variables in which Pinhole itself looks for a secret.
pub const SECRETS: [&str; 8] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "COPILOT_GITHUB_TOKEN",
    "PINHOLE_PRIMARY_API_KEY",
    identity::URL_VARIABLE,
    identity::TOKEN_VARIABLE,
];
const INHERITED: [&str; 6] = ["TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"];
/// What a server may print as its address.
const OWN_HOSTS: [&str; 5] = ["localhost", "127.0.0.1", "0.0.0.0", "::1", "::"];
/// Model clients refuse to start without a key, so they get this one. The proxy sends the real one.
const PLACEHOLDER: &str = "held-by-pinhole";

pub type Variables = BTreeMap<String, String>;

/// One of this process's variables. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The agent's variables, each as `NAME=value`. They add to `variables`. `wires` has the likely wire
/// format of each model provider, and `passed` has each `--env`.
pub fn variables(
    mut variables: Variables,
    token: &str,
    wires: &[Wire],
    network: &Network,
    passed: &[String],
) -> Result<Vec<String>> {
    let text = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables
        .extend(text.filter(|(name, _)| INHERITED.contains(&&**name) || name.starts_with("LC_")));
    let mut set = |names: &[&str], value: &str| {
        variables.extend(names.iter().map(|&name| (name.to_owned(), value.to_owned())))
    };

    let base = format!("http://{GATEWAY}");
    set(&["PATH"], &search_path::for_agent().to_string_lossy());
    set(&["HOME"], HOME);
    set(&["PINHOLE_MCP_URL"], &format!("{base}/mcp"));
    set(&["PINHOLE_MCP_CONFIG"], MCP_CONFIG);
    set(&["PINHOLE_TOKEN"], token);
    set(&["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"], &base);
    set(&["NO_PROXY", "no_proxy"], &unproxied(network));
    set(&["NODE_USE_ENV_PROXY"], "1");
    set(&["OPENAI_BASE_URL"], &format!("{base}/v1"));
    set(&["ANTHROPIC_BASE_URL"], &base);
    for &wire in wires {
        set(
            &[if wire == Wire::Messages { "ANTHROPIC_API_KEY" } else { "OPENAI_API_KEY" }],
            PLACEHOLDER,
        );
    }
    match wires {
        [Wire::Messages] => {
            set(&["COPILOT_PROVIDER_TYPE"], "anthropic");
            set(&["COPILOT_PROVIDER_BASE_URL"], &base);
        }
        _ => set(&["COPILOT_PROVIDER_BASE_URL"], &format!("{base}/v1")),
    }
    if wires.contains(&Wire::Responses) {
        set(&["COPILOT_PROVIDER_WIRE_API"], "responses");
    }

    for written in passed {
        let (name, value) = match written.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (&**written, std::env::var(written).ok()),
        };
        let has_this_value = |secret: &&str| value.is_some() && variable(secret) == value;
        ensure!(
            !SECRETS.contains(&&**written) && !SECRETS.iter().any(has_this_value),
            "--env {name} would give the agent a real secret; the gateway uses it for the agent"
        );
        let value = value.with_context(|| format!("--env {name}: that variable is not set"))?;
        set(&[name], &value);
    }
    Ok(variables.into_iter().map(|(name, value)| format!("{name}={value}")).collect())
}

/// The value of `NO_PROXY`. A request to loopback stays in the container, unless `network.allowed`
/// names that host. Then it goes through the proxy, to the host's loopback.
fn unproxied(network: &Network) -> String {
    let own = Vec::from_iter(OWN_HOSTS.into_iter().filter(|host| !network.allows(host)));
    // Node knows an IPv6 address only in brackets, and such an entry makes Python's httpx fail at
    // start. Node also splits at spaces, so they follow a slash, where httpx reads them as a path.
    let bracketed = own.iter().filter(|host| host.contains(':')).map(|host| format!(" [{host}]"));
    let for_node = format!("node.invalid/{}", String::from_iter(bracketed));
    format!("{},{ADDRESS},{},{for_node}", GATEWAY.ip(), own.join(","))
}

/// The file that tells an MCP client where the gateway is. It has no `tools` member, whose form
/// differs between clients: Claude Code skips a server that has it in Copilot's form.
pub fn mcp_config(token: &str, timeout: Duration) -> String {
    let server = json!({
        "type": "http",
        "url": format!("http://{GATEWAY}/mcp"),
        "headers": {"Authorization": format!("Bearer {token}")},
        "timeout": timeout.as_millis(),
    });
    format!("{:#}\n", json!({"mcpServers": {"pinhole": server}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copilot_is_told_to_use_responses_where_that_is_likely_unless_the_operator_disagrees() {
        let told = |wire, passed: &[String]| {
            let all = variables([].into(), "token", &[wire], &Network::default(), passed).unwrap();
            all.iter().find_map(|v| Some(v.strip_prefix("COPILOT_PROVIDER_WIRE_API=")?.to_owned()))
        };
        assert_eq!(told(Wire::Chat, &[]), None);
        assert_eq!(told(Wire::Responses, &[]).unwrap(), "responses");
        let passed = ["COPILOT_PROVIDER_WIRE_API=completions".into()];
        assert_eq!(told(Wire::Responses, &passed).unwrap(), "completions");
    }
}
