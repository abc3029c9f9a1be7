//! What `try` and `bundle` work on: a request, and the snapshot that it is asked of.

use std::path::PathBuf;

use super::choices::{self, AccountingArg};
use anyhow::{Context, Result, anyhow};

use super::options::Common;
use super::request::RequestArgs;
use crate::broker::check_request;
use crate::disclosure::{Kind, Request, Sensitivity};
use crate::launch::Job;
use crate::store::{Snapshot, State, tree};
use crate::values::{Engine, RepoName};
use crate::workflow::{Agent, Entry, Repo, Workflow};

#[derive(clap::Args)]
pub struct Subject {
    #[command(flatten)]
    request: RequestArgs,
    /// Ask this folder or repository, with no need for a workflow
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// The sensitivity of --dir
    #[arg(long, value_parser = choices::sensitivity(), default_value_t, requires = "dir")]
    sensitivity: Sensitivity,
    /// The model for --prompt, without a workflow
    #[arg(long, requires = "dir")]
    model: Option<String>,
    /// The engine for --model
    #[arg(long, value_parser = choices::engine(), default_value_t, requires = "model")]
    engine: Engine,
    #[command(flatten)]
    pub prices: AccountingArg,
}

pub struct Staged {
    pub entry: Entry,
    pub request: Request,
    pub snapshot: Snapshot,
    pub job: Job,
}

impl Subject {
    /// Stages the repository as it is now: no run holds it at a commit.
    pub fn stage(&self, common: &Common, state: &State) -> Result<Staged> {
        let dir = self.dir.as_ref().map(|dir| {
            dir.canonicalize().with_context(|| format!("cannot read {}", dir.display()))
        });
        let dir = dir.transpose()?;
        let name = dir
            .as_ref()
            .map(|dir| format!("local/{}", tree::name_for(dir.as_os_str().as_encoded_bytes())));
        let own = match (&name, &common.workflow, &self.model) {
            (None, ..) => Some(common.workflow()?),
            (_, Some(file), None) => Some(Workflow::load(file)?),
            _ => None,
        };
        let request = self.request.parse(own.as_ref(), name.as_deref(), self.prices.accounting)?;
        let workflow = match &name {
            Some(name) => self.workflow_for(
                own.as_ref(),
                name.parse().map_err(|e: String| anyhow!(e))?,
                request.kind,
            )?,
            None => own.unwrap_or_default(),
        };
        let (entry, repo) =
            check_request(&workflow, &request).map_err(|refusal| anyhow!(refusal))?;
        let mut common = common.clone();
        common.source.extend(dir.map(|dir| (repo.clone(), dir.to_string_lossy().into_owned())));
        let (staging, Repo { sensitivity, contents, .. }) =
            (common.staging(state, None)?, &entry.repos[&repo]);
        let snapshot =
            staging.current(&repo, contents).with_context(|| format!("cannot stage {repo}"))?;
        let job = Job::new(entry, repo.clone(), *sensitivity, &request, &snapshot);
        Ok(Staged { entry: entry.clone(), request, snapshot, job })
    }

    /// Serves only `repo`, with the limits of the operator's workflow if there is one.
    fn workflow_for(&self, own: Option<&Workflow>, repo: RepoName, kind: Kind) -> Result<Workflow> {
        let repos = [(repo, self.sensitivity.into())].into();
        let entry = match (&self.model, kind, own) {
            (Some(model), Kind::Agent, _) => {
                Entry::new(repos, Some(Agent::new(model.clone(), self.engine)))
            }
            (.., Some(own)) => Entry { repos, patterns: Vec::new(), ..own.require(kind)?.clone() },
            (None, Kind::Agent, None) => {
                anyhow::bail!("a prompt needs --model, or a workflow with an `agent` entry")
            }
            (_, Kind::Script, None) => Entry::new(repos, None),
        };
        Ok(Workflow { name: "--dir".into(), entries: vec![entry], ..Workflow::default() })
    }
}
