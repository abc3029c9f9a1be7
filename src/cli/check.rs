use super::choices::AccountingArg;
use anyhow::Result;
use indicatif::BinaryBytes;
use serde_json::{Value, json};

use super::options::Common;
use super::output::{self, BOLD, Table, say};
use crate::disclosure::{Allowance, MAX_JITTER, Terms, latest_mark};
use crate::workflow::{Entry, Repo};

#[derive(clap::Args)]
pub struct Args {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prices: AccountingArg,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let workflow = common.preview_workflow()?;
        let policy = workflow.primary()?;
        let outputs = crate::outputs::Allowed::read(&workflow)?;
        let primary: Vec<_> = policy.grants().into_iter().chain(outputs.grants()).collect();
        if primary.is_empty() {
            workflow.require_enclaves()?;
        }
        policy.warn();
        outputs.warn();
        let mark = workflow
            .entries
            .iter()
            .map(|entry| latest_mark(entry.limits.timeout))
            .max()
            .unwrap_or_default();
        if self.json {
            let repo = |(repo, class): (_, &Repo)| json!({"repo": repo, "sensitivity": class.sensitivity, "bits": class.budget(), "pattern": class.pattern});
            output::data(json!({
                "enclaves": Value::from_iter(workflow.entries.iter().map(|entry| (entry.kind().name(), json!(entry)))),
                "repos": Value::from_iter(workflow.repos().into_iter().map(repo)),
                "primary": primary,
                "latestMarkSeconds": mark.as_secs(),
            }))?;
            return Ok(true);
        }
        say!("{} is valid.", workflow.name)?;
        workflow.entries.iter().try_for_each(|entry| self.describe(entry))?;
        if !primary.is_empty() {
            say!("\n{BOLD}The primary agent{BOLD:#}, under `pinhole run`:")?;
            primary.iter().try_for_each(|grant| say!("  {grant}"))?;
        }
        if workflow.entries.is_empty() {
            return Ok(true);
        }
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
        if let Some(agent) = &entry.agent {
            say!(
                "{} on the {} engine, {} model requests a call",
                agent.model,
                agent.engine,
                agent.max_model_requests
            )?;
            if let Some(github) = &agent.github {
                say!("GitHub: {}", json!(github))?;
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
                format!(
                    "{bits} bits: a Boolean costs {boolean}, and one call can have {most} answers"
                )
            }
        }
    }
}
