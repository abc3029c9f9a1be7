//! Decides what runs in the container: the operator's command, or else the workflow's engine.
//!
//! Guarantees that nothing starts in a weaker sandbox than the workflow asks for, that a closed model
//! is not offered, and that the prompt reaches the engine as a file, never as a part of a command.

use anyhow::{Context, Result, bail, ensure};

use super::environment::{SECRETS, Variables, variable};
use super::preamble;
use super::recipe::Recipe;
use crate::bundle::HostView;
use crate::gateway::model::{Provider, Rules, Wire, searches};
use crate::launch::Upstreams;
use crate::values::{Engine, Profile};
use crate::workflow::Settings;
use crate::workflow::engine::{Cli, EngineSetup};

const PROMPT_FILE: &str = "/run/pinhole-prompt.md";

#[derive(Default)]
pub struct Agent {
    /// The program, and its arguments.
    pub words: Vec<String>,
    /// Pinhole's own variables, and each `--env`, win over these.
    pub variables: Variables,
    pub providers: Vec<Provider>,
    /// The likely wire format of each provider.
    pub wires: Vec<Wire>,
    pub rules: Rules,
    prompt: Option<String>,
    is_workspace_read_only: bool,
}

impl Agent {
    /// `command` is empty if the engine is to be started.
    pub fn choose(
        command: &[String],
        settings: &Settings,
        setup: &EngineSetup,
        upstreams: &Upstreams,
    ) -> Result<Self> {
        let limits = &setup.limits;
        ensure!(setup.may_start, "`sandbox` is closed, and no agent starts with less than it asks");
        ensure!(limits.is_time_known, "`timeout-minutes` is closed, so no agent starts");
        let mut agent = if command.is_empty() {
            ensure!(settings.is_open, "a top-level key closes the workflow, so no engine starts");
            ensure!(limits.has_model, "the workflow's model is closed, so no engine starts");
            let cli = setup.cli.as_ref().context("`engine` is closed; mend it, or give a CMD")?;
            Self::engine(cli, settings, providers(upstreams)?)?
        } else {
            let providers = if limits.has_model { providers(upstreams)? } else { Vec::new() };
            let wires = providers.iter().map(|provider| provider.likely_wire(None)).collect();
            Self { words: command.to_vec(), providers, wires, ..Self::default() }
        };
        agent.rules.max_requests = limits.turns;
        Ok(agent)
    }

    /// Adds what the engine needs to `view`, and returns the container's command.
    pub fn furnish(&self, view: &mut HostView) -> Vec<String> {
        let Some(prompt) = &self.prompt else { return self.words.clone() };
        view.made_up.insert(PROMPT_FILE.into(), prompt.clone());
        if self.is_workspace_read_only {
            view.mounts.values_mut().for_each(|is_writable| *is_writable = false);
        }
        // Each CLI reads its prompt from standard input, which has no limit on size as arguments do.
        let shell = ["/bin/sh", "-c", &format!("exec \"$@\" < {PROMPT_FILE}"), "pinhole"];
        shell.into_iter().map(str::to_owned).chain(self.words.iter().cloned()).collect()
    }

    fn engine(cli: &Cli, settings: &Settings, providers: Vec<Provider>) -> Result<Self> {
        let recipe = Recipe::of(cli.engine);
        // This process's `PATH` has no folder of the workspace, whose files could pose as the CLI.
        let program = which::which(&cli.program).ok().with_context(|| {
            format!(
                "cannot find the engine `{}` on PATH, outside the current directory; install it \
                 with `npm install --global {}`",
                cli.program.escape_debug(),
                recipe.package
            )
        })?;
        let program = program.to_str().context("the engine's path is not UTF-8")?.to_owned();
        let body = settings.prompt()?;
        ensure!(!body.trim().is_empty(), "the workflow has no body to be the prompt; give a CMD");

        let provider = choose_provider(cli, providers)?;
        let model = cli.model.as_deref().map(|model| provider.spell(model));
        if let Some(model) = model.as_deref().filter(|model| searches(model)) {
            bail!("the model {} searches the web by itself; name another", model.escape_debug());
        }
        let default = recipe.default_models.get(&provider.profile()).map(|it| provider.spell(it));
        let options = recipe.options(cli, model.as_deref(), default.as_deref());
        let mut variables = options.env;
        let written = cli.variables.clone().into_iter();
        variables.extend(written.filter(|(name, value)| !holds_secret(name, value)));
        Ok(Self {
            words: [vec![program], options.args, cli.args.clone()].concat(),
            variables,
            wires: vec![provider.likely_wire(model.as_deref().or(default.as_deref()))],
            providers: vec![provider],
            rules: Rules { model: model.filter(|it| !recipe.is_alias(it)), ..Rules::default() },
            prompt: Some(preamble::write(settings) + &body),
            is_workspace_read_only: options.read_only_workspace,
        })
    }
}

/// The model providers that the agent may reach: those for which there is a key.
fn providers(upstreams: &Upstreams) -> Result<Vec<Provider>> {
    let provider = |profile| Provider::for_primary(profile, upstreams.model.as_ref()).transpose();
    let providers = [Profile::OpenAi, Profile::Anthropic]
        .into_iter()
        .filter_map(provider)
        .collect::<Result<Vec<_>>>()?;
    let own = variable("PINHOLE_PRIMARY_API_KEY");
    if providers.is_empty() {
        tracing::warn!(
            "PINHOLE_PRIMARY_API_KEY is not set, nor another key, so the agent has no model"
        );
    } else if [None, variable("OPENAI_API_KEY"), variable("ANTHROPIC_API_KEY")].contains(&own) {
        tracing::warn!(
            "the agent shares a provider account with agent enclaves, whose rate limits and caches \
             are a channel; give it another in PINHOLE_PRIMARY_API_KEY"
        );
    }
    Ok(providers)
}

/// The one whose wire format suits the engine and its model best.
fn choose_provider(cli: &Cli, mut providers: Vec<Provider>) -> Result<Provider> {
    let engine = cli.engine;
    providers.retain(|provider| engine.check(provider.profile()).is_ok());
    let vendors = match engine {
        Engine::Claude => "Anthropic or Copilot",
        Engine::Codex => "OpenAI or Copilot",
        Engine::Copilot | Engine::Builtin => "Copilot, OpenAI or Anthropic",
    };
    if let Some(host) = cli.provider_host.as_deref() {
        providers.retain(|provider| provider.is_on(host));
        let host = host.escape_debug();
        ensure!(
            !providers.is_empty(),
            "the workflow's provider is at {host}; set --model-url to it"
        );
    }
    let best = Profile::default_for(engine, cli.model.as_deref().unwrap_or_default());
    providers.into_iter().min_by_key(|provider| provider.profile() != best).with_context(|| {
        format!("{engine} needs a model: set PINHOLE_PRIMARY_API_KEY to a key of {vendors}")
    })
}

/// An expression can bring a real key into a variable, without naming a secret.
fn holds_secret(name: &str, value: &str) -> bool {
    let holds = SECRETS.into_iter().filter_map(variable).any(|secret| value.contains(&secret));
    if holds {
        tracing::warn!("the agent does not get {}, which holds a secret", name.escape_debug());
    }
    holds
}
