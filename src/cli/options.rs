//! Options that every command takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use url::Url;

use crate::launch::Upstreams;
use crate::store::{Ledger, Snapshots, Sources, Staging, State};
use crate::values::{RepoName, RunId};
use crate::workflow::Workflow;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// A gh-aw Markdown workflow, or a YAML file
    #[arg(long, global = true, value_name = "FILE", env = "PINHOLE_WORKFLOW")]
    pub workflow: Option<PathBuf>,
    /// Holds the ledger, the private log and private source [default: ~/.local/state/pinhole]
    #[arg(long, global = true, value_name = "DIR", env = "PINHOLE_STATE")]
    pub state: Option<PathBuf>,
    /// Where a repository is, if not on GitHub; repeatable
    #[arg(
        long,
        global = true,
        value_name = "OWNER/NAME=PATH_OR_URL[#REF]",
        env = "PINHOLE_SOURCE"
    )]
    #[arg(value_parser = source, value_delimiter = '\n', hide_env_values = true)]
    pub source: Vec<(RepoName, String)>,
    /// The model provider's base URL, as its own SDK takes it
    #[arg(long, global = true, value_name = "URL", env = "PINHOLE_MODEL_URL", value_parser = http_url)]
    pub model_url: Option<Url>,
    /// The base URL of GitHub's REST API
    #[arg(long, global = true, value_name = "URL", env = "PINHOLE_GITHUB_URL", value_parser = http_url)]
    pub github_url: Option<Url>,
    /// The run whose budgets apply [default: the Actions run and attempt; else `default`, a new
    /// one for `run` and `sweep`, or the latest for `report`, `audit` and `replay`]
    #[arg(long, global = true, value_name = "ID", env = "PINHOLE_RUN")]
    pub run: Option<RunId>,
}

impl Common {
    pub fn state(&self) -> Result<Arc<State>> {
        State::open(self.state.as_deref()).map(Arc::new)
    }

    pub fn workflow_file(&self) -> Result<&Path> {
        self.workflow
            .as_deref()
            .context("name a workflow with --workflow FILE; `pinhole init` prints one")
    }

    /// The workflow, whether or not it has enclaves.
    pub fn any_workflow(&self) -> Result<Workflow> {
        let workflow = Workflow::load(self.workflow_file()?)?;
        for (repo, _) in self.source.iter().filter(|(repo, _)| workflow.repo(repo).is_none()) {
            tracing::warn!("--source names {repo}, which is not in {}", workflow.name);
        }
        Ok(workflow)
    }

    pub fn workflow(&self) -> Result<Workflow> {
        let workflow = self.any_workflow()?;
        workflow.require_enclaves().map(|()| workflow)
    }

    pub fn sources(&self) -> Sources {
        Sources::new(self.source.clone(), self.github_url.clone())
    }

    pub fn upstreams(&self) -> Upstreams {
        Upstreams { model: self.model_url.clone(), github: self.github_url.clone() }
    }

    pub fn staging(&self, state: &State, volume: Option<&Path>) -> Result<Staging> {
        Ok(Staging::new(self.sources(), Snapshots::new(state, volume)?))
    }

    fn named_run(&self) -> Option<RunId> {
        self.run.clone().or_else(RunId::of_actions)
    }

    pub fn run_or_default(&self) -> RunId {
        self.named_run().unwrap_or_default()
    }

    pub fn run_or_fresh(&self) -> Result<RunId> {
        self.named_run()
            .map_or_else(|| RunId::fresh().inspect(|run| tracing::info!("run {run}")), Ok)
    }

    pub fn run_or_latest(&self, state: &State) -> Result<RunId> {
        let run = self
            .named_run()
            .map_or_else(|| Ledger::open(state)?.latest_run(), |run| Ok(Some(run)))?;
        run.with_context(|| format!("there is no run yet in {}", state.path().display()))
    }
}

fn source(written: &str) -> Result<(RepoName, String), String> {
    let pair = written.split_once('=').filter(|(_, place)| !place.is_empty());
    let (repo, place) = pair.ok_or("expected owner/name=PATH_OR_URL")?;
    Ok((repo.parse()?, place.to_owned()))
}

fn http_url(written: &str) -> Result<Url, &'static str> {
    let url = Url::parse(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with https:// or http://")
}
