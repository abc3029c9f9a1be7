use anyhow::Result;

use super::leaks::Leaks;
use super::metered::RootArgs;
use super::options::Common;
use super::output::{self, BAD, BOLD, GOOD, say};
use crate::doctor::{self, Findings};

#[derive(clap::Args)]
pub struct Args {
    /// Print every finding as JSON
    #[arg(long)]
    json: bool,
    /// Also measure what an enclave can pass on through this machine; takes up to two minutes
    #[arg(long)]
    leaks: bool,
    #[command(flatten)]
    root: RootArgs,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    findings: &'a Findings,
    #[serde(flatten)]
    leaks: Option<Leaks>,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        let findings = doctor::examine(&state, &self.root.recipe());
        if !self.json {
            print(&findings)?;
        }
        let leaks = self.leaks.then(|| Leaks::measure(&state, &self.root)).transpose()?;
        match self.json {
            true => output::data(serde_json::json!(Report { findings: &findings, leaks })),
            false => leaks.iter().try_for_each(Leaks::print),
        }?;
        Ok(findings.ok)
    }
}

fn print(Findings { ok, host, probes }: &Findings) -> std::io::Result<()> {
    say!("{BOLD}This host{BOLD:#}")?;
    for support in host {
        let (style, word) = if support.ok { (GOOD, "ok") } else { (BAD, "missing") };
        say!("  {style}{word:7}{style:#}  {:16}  {}", support.name, support.detail)?;
    }
    say!("\n{BOLD}Forbidden things{BOLD:#}")?;
    for probe in probes {
        let (style, word) = if probe.blocked { (GOOD, "blocked") } else { (BAD, "ALLOWED") };
        let doubt = if probe.control { "" } else { " (it fails outside an enclave too)" };
        say!("  {style}{word}{style:#}  {}{doubt}", probe.name)?;
    }
    let blocked = probes.iter().filter(|probe| probe.blocked).count();
    let verdict =
        if *ok { "Enclaves are confined on this host" } else { "Do not rely on this host" };
    say!("\n{BOLD}{verdict}{BOLD:#}: {blocked} of {} attempts were blocked.", probes.len())?;
    host.iter()
        .filter(|support| !support.ok)
        .try_for_each(|support| say!("See `{}` above.", support.name))
}
