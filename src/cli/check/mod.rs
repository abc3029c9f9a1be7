//! `pinhole check`.

mod callers;
mod github;
mod keys;
mod questions;

use std::path::PathBuf;

use anyhow::Result;
use indicatif::BinaryBytes;
use serde_json::{Value, json};

use super::choices::AccountingArg;
use super::metered::RootArgs;
use super::options::Common;
use super::output::{self, BOLD, Table, say};
use crate::disclosure::{Allowance, MAX_JITTER, Terms, latest_mark};
use crate::primary::Policy;
use crate::shim::gvisor::Runsc;
use crate::workflow::{Entry, Repo, Workflow};

#[derive(clap::Args)]
pub struct Args {
    /// The workflow, in place of --workflow
    file: Option<PathBuf>,
    /// Print what it allows as JSON
    #[arg(long)]
    json: bool,
    /// Check it for a `run` that starts the workflow's own engine: with gh-aw's defaults and the prompt
    #[arg(long)]
    engine: bool,
    /// Only print what Pinhole does with each of gh-aw's keys, as a Markdown table
    #[arg(long, conflicts_with_all = ["json", "engine"])]
    keys: bool,
    #[command(flatten)]
    prices: AccountingArg,
    #[command(flatten)]
    root: RootArgs,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        if self.keys {
            return Ok(output::data(keys::table()).map(|()| true)?);
        }
        let file = self.file.clone().or_else(|| common.workflow.clone());
        let common = &Common { workflow: file, ..common.clone() };
        let workflow = common.preview_workflow()?;
        let settings = common.settings(&workflow, self.engine)?;
        let policy = Policy::read(&settings)?;
        policy.unserved.lines().for_each(|line| tracing::warn!("{line}"));
        let primary = policy.grants();
        if primary.is_empty() && settings.lacks_enclaves_by_mistake() {
            workflow.require_enclaves()?;
        }
        // The job that runs the workflow may well have the value.
        if let Some(fault) = settings.prompt().err().filter(|_| self.engine) {
            tracing::warn!("the engine could not start here: {fault}");
        }
        questions::compile(&workflow, common, &self.root)?;
        // The workflow may be meant for another host, so this does not make it invalid.
        if workflow.entries.iter().any(|entry| !entry.runtime.is_native())
            && let Err(unfit) = Runsc::find().and_then(|runsc| runsc.check())
        {
            tracing::warn!("{unfit:#}");
        }
        let mark = workflow
            .entries
            .iter()
            .map(|entry| latest_mark(entry.limits.timeout))
            .max()
            .unwrap_or_default();
        if self.json {
            let repo = |(name, repo): (_, &Repo)| {
                let mut row =
                    json!({"repo": name, "sensitivity": repo.sensitivity, "bits": repo.budget()});
                repo.cap.iter().for_each(|cap| row["cap"] = json!(cap));
                repo.pattern.iter().for_each(|pattern| row["pattern"] = json!(pattern));
                row
            };
            output::data(json!({
                "enclaves": Value::from_iter(workflow.entries.iter().map(|entry| (entry.kind().name(), json!(entry)))),
                "repos": Value::from_iter(workflow.repos().into_iter().map(repo)),
                "questions": questions::to_json(&workflow, self.prices.accounting),
                "service": workflow.service.as_ref().map(|it| callers::to_json(&workflow, it)),
                "primary": primary,
                "unserved": policy.unserved,
                "bound": workflow.bound(false),
                "boundWithFreeze": workflow.bound(true),
                "latestMarkSeconds": mark.as_secs(),
            }))?;
            return Ok(true);
        }
        say!("{} is valid.", workflow.name)?;
        workflow.entries.iter().try_for_each(|entry| self.describe(entry))?;
        questions::print(&workflow, self.prices.accounting)?;
        workflow.service.iter().try_for_each(|service| callers::print(&workflow, service))?;
        if !primary.is_empty() {
            say!("\n{BOLD}The primary agent{BOLD:#}, under `pinhole run`:")?;
            for grant in &primary {
                let access = policy.reach.github.as_ref().filter(|it| it.grant() == *grant);
                let lines = access.map_or_else(|| vec![grant.clone()], github::lines);
                lines.iter().try_for_each(|line| say!("  {line}"))?;
            }
        }
        if workflow.entries.is_empty() {
            if primary.is_empty() {
                say!("It has no `enclaves`, and gives an agent no network, tools or writes.")?;
            }
            return Ok(true);
        }
        print_bound(&workflow)?;
        let (mark, latest) = (mark.as_secs(), (mark + MAX_JITTER).as_secs());
        say!(
            "\nA reply can wait for the {mark} s mark: set an MCP client's timeout above {latest} s."
        )?;
        Ok(true)
    }

    fn describe(&self, entry: &Entry) -> std::io::Result<()> {
        let limits = &entry.limits;
        say!(
            "\n{BOLD}{}{BOLD:#}: {} calls a run, of up to {} s",
            entry.kind(),
            entry.max_invocations,
            limits.timeout.as_secs()
        )?;
        let size = |bytes| BinaryBytes(bytes).to_string().replace(".00", "");
        let (memory, scratch) = (size(limits.memory_bytes), size(limits.tmpfs_bytes));
        say!(
            "{memory} of memory, {scratch} per scratch folder, {} CPU, {} processes",
            limits.cpus,
            limits.pids
        )?;
        if !entry.runtime.is_native() {
            say!("Under gVisor")?;
        }
        if let Some(agent) = &entry.agent {
            say!(
                "{} on the {} engine, {} model requests a call",
                agent.model,
                agent.engine,
                agent.max_model_requests
            )?;
            if let Some(reads) = agent.github.clone() {
                github::lines(&reads.into()).iter().try_for_each(|line| say!("{line}"))?;
            }
        }
        let rows = entry.repos.iter().map(|(name, repo)| {
            let from = repo.pattern.as_ref().map(|pattern| format!(" ({pattern})"));
            [
                format!("{name}{}", from.unwrap_or_default()),
                repo.sensitivity.to_string(),
                self.budget(repo),
            ]
        });
        Table::new(["Repository", "Sensitivity", "Budget per run"], rows).print()
    }

    fn budget(&self, repo: &Repo) -> String {
        match repo.budget() {
            None if repo.sensitivity.allows_strings() => "unmetered, with free-form strings".into(),
            None => "unmetered".into(),
            Some(0) => "0 bits: never fetched".into(),
            Some(bits) => {
                let most =
                    self.prices.accounting.most_answers(&Allowance::fresh(bits), &Terms::default());
                let boolean = self.prices.accounting.price(&2u8.into(), &Terms::default()).bits();
                let cap = repo.cap.as_ref().map(|cap| format!("; cap {cap}")).unwrap_or_default();
                let most = if bits > 64 {
                    format!("about 2^{}", most.bits() - 1)
                } else {
                    most.to_string()
                };
                format!(
                    "{bits} bits: a Boolean costs {boolean}, and one call can have {most} answers{cap}"
                )
            }
        }
    }
}

fn print_bound(workflow: &Workflow) -> std::io::Result<()> {
    let setups: &[_] = match workflow.service {
        Some(_) => &[("In this service", false)],
        None => &[("Under `run --freeze`", true), ("Under `run` without it, or `serve`", false)],
    };
    for &(setup, is_frozen) in setups {
        workflow
            .bound(is_frozen)
            .map(|bound| say!("\n{BOLD}{setup}{BOLD:#}, {bound}."))
            .transpose()?;
    }
    Ok(())
}
