//! Options that every command takes.

use std::collections::HashSet;
use std::env::{self, VarError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use crate::catalog::Catalog;
use crate::launch::Upstreams;
use crate::primary;
use crate::store::{Ledger, Snapshots, Sources, Staging, State};
use crate::values::{RepoName, RunId};
use crate::workflow::{Settings, Workflow};

const SOURCE_VARIABLE: &str = "PINHOLE_SOURCE";
const SOURCE_FORM: &str = "expected owner/name=PATH_OR_URL, as in acme/billing=../billing";

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// A gh-aw Markdown workflow, or a YAML file
    #[arg(long, global = true, value_name = "FILE", env = "PINHOLE_WORKFLOW")]
    pub workflow: Option<PathBuf>,
    /// Holds the ledger, the private log and private source; under XDG_STATE_HOME if that is set
    /// [default: ~/.local/state/pinhole]
    #[arg(long, global = true, value_name = "DIR", env = "PINHOLE_STATE")]
    pub state: Option<PathBuf>,
    /// Take a repository from this folder or git URL instead of GitHub; repeatable
    #[arg(
        long = "source",
        global = true,
        value_name = "OWNER/NAME=PATH_OR_URL[#REF]",
        env = SOURCE_VARIABLE,
        hide_env_values = true
    )]
    pub source_options: Vec<String>,
    /// Filled in by [`Self::merge_sources`].
    #[arg(skip)]
    pub source: Vec<(RepoName, String)>,
    /// The model provider's base URL, as its own SDK takes it
    #[arg(long, global = true, value_name = "URL", env = "PINHOLE_MODEL_URL", value_parser = http_url)]
    pub model_url: Option<Url>,
    /// The base URL of GitHub's REST API
    #[arg(long, global = true, value_name = "URL", env = "PINHOLE_GITHUB_URL", value_parser = http_url)]
    pub github_url: Option<Url>,
    /// gh-aw's list of the domains behind names such as `python` [default: fetched once from GitHub]
    #[arg(long, global = true, value_name = "FILE", env = "PINHOLE_ECOSYSTEMS")]
    pub ecosystems: Option<PathBuf>,
    /// The run whose budgets apply [default: the Actions run and attempt; else `default`, a new
    /// one for `run` and `sweep`, or the latest for `report`, `audit` and `replay`]
    #[arg(long, global = true, value_name = "ID", env = "PINHOLE_RUN")]
    pub run: Option<RunId>,
}

impl Common {
    /// Reads `PINHOLE_SOURCE` and then each `--source`. For one repository, the last one counts.
    ///
    /// clap alone would drop the whole variable once the option is given, and the repositories that
    /// only the variable names would then be fetched from GitHub.
    pub fn merge_sources(mut self) -> Result<Self> {
        let variable = match env::var(SOURCE_VARIABLE) {
            Err(VarError::NotUnicode(_)) => bail!("{SOURCE_VARIABLE} is not UTF-8"),
            value => value.unwrap_or_default(),
        };
        for (number, line) in (1..).zip(variable.lines()).filter(|(_, line)| is_filled(line)) {
            let source = source(line).with_context(|| format!("{SOURCE_VARIABLE}, line {number}"));
            self.source.push(source?);
        }
        // Without the option, clap has put the variable here.
        for option in self.source_options.iter().filter(|option| **option != variable) {
            ensure!(is_filled(option), "--source: {SOURCE_FORM}");
            for line in option.lines().filter(|line| is_filled(line)) {
                self.source.push(source(line).context("--source")?);
            }
        }
        Ok(self)
    }

    pub fn state(&self) -> Result<Arc<State>> {
        State::open(self.state.as_deref()).map(Arc::new)
    }

    pub fn workflow_file(&self) -> Result<&Path> {
        self.workflow
            .as_deref()
            .context("name a workflow with --workflow FILE; `pinhole init` prints one")
    }

    pub fn catalog(&self) -> Catalog {
        Catalog::new(self.sources(), self.state.clone())
    }

    /// The workflow, whether or not it has enclaves.
    pub fn any_workflow(&self) -> Result<Workflow> {
        self.load_with(Catalog::load)
    }

    /// For a command that charges nothing.
    pub fn preview_workflow(&self) -> Result<Workflow> {
        self.load_with(Catalog::preview)
    }

    fn load_with(&self, load: impl Fn(&Catalog, &Path) -> Result<Workflow>) -> Result<Workflow> {
        let workflow = load(&self.catalog(), self.workflow_file()?)?;
        let listed = workflow.entries.iter().flat_map(|entry| &entry.repos);
        let known: HashSet<_> =
            listed.flat_map(|(name, repo)| repo.contents.submodules.iter().chain([name])).collect();
        for (repo, _) in self.source.iter().filter(|(repo, _)| !known.contains(repo)) {
            tracing::warn!("--source names {repo}, which is not in {}", workflow.name);
        }
        Ok(workflow)
    }

    pub fn workflow(&self) -> Result<Workflow> {
        let workflow = self.any_workflow()?;
        workflow.require_enclaves().map(|()| workflow)
    }

    /// What the workflow and its imports say about the primary agent.
    pub fn settings(&self, workflow: &Workflow, has_defaults: bool) -> Result<Settings> {
        let sources = primary::Sources {
            workflow,
            ecosystems: self.ecosystems.as_deref(),
            github_url: self.github_url.as_ref(),
            state: self.state.as_deref(),
        };
        Settings::load(workflow, self.workflow_file()?, &sources, has_defaults)
    }

    /// Loads the workflow as often as it is called, and remembers in between what GitHub has said.
    pub fn workflow_loader(&self) -> impl Fn() -> Result<Workflow> + Send + Sync + use<> {
        let (common, catalog) = (self.clone(), self.catalog());
        move || {
            let workflow = common.load_with(|_, file| catalog.load(file))?;
            workflow.require_enclaves().map(|()| workflow)
        }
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

fn is_filled(line: &str) -> bool {
    !line.trim().is_empty()
}

/// An error never quotes the location, which may hold a password.
fn source(written: &str) -> Result<(RepoName, String)> {
    let pair = written.split_once('=').filter(|(_, place)| !place.is_empty());
    let (repo, place) = pair.context(SOURCE_FORM)?;
    Ok((repo.trim().parse().map_err(|problem: String| anyhow!(problem))?, with_home(place)))
}

/// A shell leaves the `~` of `acme/billing=~/billing` as it is, since it does not start a word.
fn with_home(place: &str) -> String {
    let rest = place.strip_prefix("~/").filter(|_| !Path::new("~").exists());
    let expanded = rest.and_then(|rest| Some(format!("{}/{rest}", env::home_dir()?.to_str()?)));
    expanded.unwrap_or_else(|| place.to_owned())
}

pub fn http_url(written: &str) -> Result<Url, &'static str> {
    let url = Url::parse(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with https:// or http://")
}
