//! The command line of each engine, as data in `bundles/primary-clis`.
//!
//! Guarantees that text from the workflow becomes part of one argument or variable, and is not
//! searched for placeholders. Relies on each CLI to keep to the permissions that it is given.

use std::collections::HashMap;

use serde::Deserialize;

use super::environment::Variables;
use crate::bundle::{GATEWAY, MCP_CONFIG};
use crate::values::{Engine, Profile};
use crate::workflow::engine::{Cli, Shell, ShellCommand};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// The npm package, for the message that says how to install it.
    pub package: String,
    /// Names that the CLI turns into a model's, and that a provider would not know.
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default)]
    pub default_models: HashMap<Profile, String>,
    when: HashMap<Case, Options>,
}

/// What a set of options is for. In its text, `{value}` is the model or the command.
#[derive(PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Case {
    Always,
    /// The workflow names a model.
    Model,
    /// That name is no alias, so the proxy fixes it.
    FixedModel,
    DefaultModel,
    Bare,
    AnyCommand,
    SomeCommands,
    NoShell,
    CommandStarting,
    CommandExactly,
    Edit,
    NoEdit,
    Fetch,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Options {
    pub args: Vec<String>,
    pub env: Variables,
    pub read_only_workspace: bool,
}

impl Recipe {
    pub fn of(engine: Engine) -> Self {
        let text = match engine {
            Engine::Claude => include_str!("../../bundles/primary-clis/claude.toml"),
            Engine::Codex => include_str!("../../bundles/primary-clis/codex.toml"),
            Engine::Copilot | Engine::Builtin => {
                include_str!("../../bundles/primary-clis/copilot.toml")
            }
        };
        toml::from_str(text).expect("the tests read every recipe")
    }

    pub fn is_alias(&self, model: &str) -> bool {
        self.aliases.iter().any(|alias| alias == model)
    }

    /// All that applies to `cli`. `model` is the workflow's, and `default` is for want of it.
    pub fn options(&self, cli: &Cli, model: Option<&str>, default: Option<&str>) -> Options {
        let mut all = Options::default();
        let mut add = |case, value: &str| {
            let Some(options) = self.when.get(&case) else { return };
            let fill = |text: &String| {
                let text = text.replace("{gateway}", &format!("http://{GATEWAY}"));
                text.replace("{mcp-config}", MCP_CONFIG).replace("{value}", value)
            };
            all.args.extend(options.args.iter().map(fill));
            all.env.extend(options.env.iter().map(|(name, text)| (name.clone(), fill(text))));
            all.read_only_workspace |= options.read_only_workspace;
        };
        add(Case::Always, "");
        if let Some(model) = model {
            add(Case::Model, model);
            if !self.is_alias(model) {
                add(Case::FixedModel, model);
            }
        } else if let Some(model) = default {
            add(Case::DefaultModel, model);
        }
        match &cli.tools.shell {
            Shell::None => add(Case::NoShell, ""),
            Shell::Any => add(Case::AnyCommand, ""),
            Shell::Only(commands) => {
                add(Case::SomeCommands, "");
                commands.iter().for_each(|command| match command {
                    ShellCommand::Starting(words) => add(Case::CommandStarting, words),
                    ShellCommand::Exactly(words) => add(Case::CommandExactly, words),
                });
            }
        }
        add(if cli.tools.can_edit { Case::Edit } else { Case::NoEdit }, "");
        for (case, holds) in [(Case::Fetch, cli.tools.can_fetch), (Case::Bare, cli.is_bare)] {
            if holds {
                add(case, "");
            }
        }
        all
    }
}
