//! Threat detection: a model reads a run's proposals before `apply` posts any.
//!
//! The model has no tools, so all that it can do is to give a verdict. Only a whole verdict that
//! finds nothing lets the proposals pass. It may be wrong, so no other check relies on it.

mod keys;
mod read;
#[cfg(test)]
mod tests;
mod verdict;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use url::Url;

pub use keys::sections;
pub use read::Choice;
use verdict::Verdict;

use super::Step;
use crate::gateway::model::{Provider, Question};
use crate::values::{Engine, Profile};
use crate::workflow::Settings;

const INSTRUCTIONS: &str = include_str!("instructions.txt");

/// Which model reads the proposals, and how.
pub struct Detector {
    /// It decides only the provider's wire format. No CLI is started.
    engine: Engine,
    model: Option<String>,
    /// The host that the workflow wants its provider to be on.
    provider_host: Option<String>,
    /// The author's further instructions.
    advice: Option<String>,
    /// For each attempt.
    timeout: Option<Duration>,
    /// Further attempts, after one that gave no verdict.
    retries: u64,
}

/// A detector, with the prompt of the run that it is to judge.
pub struct Detection {
    detector: Detector,
    /// None if a command ran, which carries its own.
    prompt: Option<String>,
}

impl Detection {
    pub(super) fn new(detector: Detector, settings: &Settings) -> Result<Self> {
        let prompt = settings.has_defaults.then(|| settings.prompt()).transpose()?;
        Ok(Self { detector, prompt })
    }

    /// An error says why nothing may be posted.
    pub fn clear(&self, steps: &[Step], model_url: Option<&Url>) -> Result<()> {
        let proposed = steps.iter().filter(|step| step.is_proposed());
        let proposals =
            proposed.map(|step| json!({"what": step.summary(), "lines": step.details()}));
        let proposals = Vec::from_iter(proposals);
        if proposals.is_empty() || !steps.iter().any(Step::writes) {
            return Ok(());
        }
        let provider = self.detector.provider(|profile| Provider::for_primary(profile, model_url));
        self.judge(proposals, &provider.context("threat detection cannot run")?)
    }

    fn judge(&self, proposals: Vec<Value>, provider: &Provider) -> Result<()> {
        let Detector { model, advice, retries, .. } = &self.detector;
        // In JSON, no text can end its own quoting, or pass for another proposal.
        let text = format!("{:#}", json!({"workflow_prompt": self.prompt, "proposals": proposals}));
        let advice = advice.iter().map(|it| format!("\nThe workflow's author adds:\n\n{it}"));
        let instructions = String::from_iter([INSTRUCTIONS.into()].into_iter().chain(advice));
        let model = &provider.spell(model.as_deref().unwrap_or(match provider.profile() {
            Profile::OpenAi => "gpt-5",
            Profile::Anthropic => "claude-sonnet-4-5",
        }));
        let question = Question { model, instructions: &instructions, text: &text };
        let mut verdict = self.detector.attempt(provider, &question);
        for _ in 0..*retries {
            verdict = verdict.or_else(|_| self.detector.attempt(provider, &question));
        }
        verdict.with_context(|| format!("threat detection got no verdict from {model}"))?.clear()
    }
}

impl Detector {
    /// A line for `check`.
    pub fn describe(&self) -> String {
        let model = self.model.clone().unwrap_or_else(|| format!("a model of {}'s", self.engine));
        crate::terminal::clean_line(&format!("Threat detection: {model} reads the proposals"))
    }

    fn provider(&self, find: impl Fn(Profile) -> Result<Option<Provider>>) -> Result<Provider> {
        let (profiles, variable): (&[_], _) = match self.engine {
            Engine::Claude => (&[Profile::Anthropic], "ANTHROPIC_API_KEY"),
            Engine::Codex => (&[Profile::OpenAi], "OPENAI_API_KEY"),
            _ if self.model.as_ref().is_some_and(|model| model.starts_with("claude-")) => {
                (&[Profile::Anthropic, Profile::OpenAi], "COPILOT_GITHUB_TOKEN")
            }
            _ => (&[Profile::OpenAi, Profile::Anthropic], "COPILOT_GITHUB_TOKEN"),
        };
        let found = profiles.iter().find_map(|&profile| find(profile).transpose());
        let provider = found.with_context(|| {
            format!("give `apply` {variable} or PINHOLE_PRIMARY_API_KEY, or a fitting --model-url")
        })??;
        if let Some(host) = &self.provider_host {
            ensure!(provider.is_on(host), "the workflow's provider is on {host}; set --model-url");
        }
        Ok(provider)
    }

    fn attempt(&self, provider: &Provider, question: &Question) -> Result<Verdict> {
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let runtime = crate::gateway::runtime()?;
        let answer = async { tokio::time::timeout(limit, provider.ask(question)).await };
        let answer = runtime.block_on(answer);
        runtime.shutdown_background();
        Verdict::parse(&answer.ok().with_context(|| format!("it took over {limit:?}"))??)
    }
}
