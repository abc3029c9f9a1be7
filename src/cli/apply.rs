use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::options::Common;
use super::output::{self, BAD, BOLD, GOOD, say};
use crate::outputs::{Applied, Export, Plan, Step, Writers};
use crate::store::open_lock;
use crate::values::RunId;
use crate::{primary, terminal};

#[derive(clap::Args)]
#[command(
    after_help = "It writes to GITHUB_REPOSITORY with GITHUB_TOKEN, and posts nothing twice."
)]
pub struct Args {
    /// Only print each text as it would be posted, and each diff
    #[arg(long)]
    dry_run: bool,
    /// Post nothing, and write the run's ID, workflow and proposals to FILE, which may not be a
    /// symbolic link; - prints them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dry_run", "from"])]
    export: Option<PathBuf>,
    /// Take the proposals from an exported FILE, and use no state directory
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Also say what became of writes to a metered repository, which can disclose what it holds
    #[arg(long)]
    show_metered: bool,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        primary::leave_workspace()?;
        let export = match &self.from {
            Some(path) => {
                let export = Export::read(path)?;
                let is_other = common.run.as_ref().is_some_and(|run| *run != export.run);
                ensure!(!is_other, "{} is of run {}; leave out --run", path.display(), export.run);
                export
            }
            None => {
                let run = common.run.clone().or_else(RunId::of_actions);
                let run =
                    run.context("name the run with --run ID, as `pinhole runs` lists it, or an export with --from FILE")?;
                Export::of_run(&*common.state()?, run, !self.dry_run)?
            }
        };
        if let Some(path) = &self.export {
            let json = serde_json::to_string_pretty(&export)?;
            let written = if path == "-" { output::data(json) } else { write(path, &json) };
            return written
                .map(|()| true)
                .with_context(|| format!("cannot write {}", path.display()));
        }

        let run = export.run.clone();
        let writers = || Writers::new(common.github_url.as_ref());
        let plan =
            if self.dry_run { Plan::new(export) } else { Plan::for_posting(export, writers()) };
        let Plan { steps, detection } = plan?;
        let Some(steps) = passed(steps)? else { return Ok(false) };
        if !steps.iter().any(Step::is_proposed) {
            say!("Run {run} proposed nothing.")?;
        }
        if self.dry_run {
            for step in &steps {
                match step.foregone() {
                    Some(applied) => tell(step, Ok(applied))?,
                    None => show("Would post", step)?,
                }
            }
            return Ok(true);
        }
        if let Some(Err(why)) = detection.map(|it| it.clear(&steps, common.model_url.as_ref())) {
            say!("{BAD}Refused{BAD:#}: {}\nNothing was posted.", one_line(&why))?;
            return Ok(false);
        }
        let _lock =
            steps.iter().any(Step::writes).then(|| self.wait_for_others(common)).transpose()?;
        self.post(&steps, writers())
    }

    fn post(&self, steps: &[Step], mut writers: Writers) -> Result<bool> {
        steps.iter().try_for_each(|step| step.prepare(&mut writers))?;
        let mut complete = true;
        for step in steps {
            let applied = step.apply(&mut writers);
            // Posting goes on when nobody reads this.
            let _ = if step.is_metered && step.writes() && !self.show_metered {
                let summary = step.summary();
                say!("Tried {summary}, which is metered; --show-metered tells the outcome").ok()
            } else {
                complete &= applied.is_ok();
                tell(step, applied).ok()
            };
        }
        if !complete {
            say!("Once that is mended, run this again: nothing is posted twice.")?;
        }
        Ok(complete)
    }

    /// Two at once would both find nothing on GitHub, and both post. So each locks the place that
    /// the proposals came from. A pipe has no such place.
    fn wait_for_others(&self, common: &Common) -> Result<Option<File>> {
        let file = match &self.from {
            None => open_lock(&common.state()?.path().join("apply.lock"))?,
            Some(path) if path == "-" || !path.is_file() => return Ok(None),
            // NFS locks only a file that is open for writing, but an export may be read-only.
            Some(path) => {
                File::options().read(true).write(true).open(path).or_else(|_| File::open(path))?
            }
        };
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            tracing::info!("waiting for another `pinhole apply`");
        }
        file.lock().context("cannot lock out another `pinhole apply`")?;
        Ok(Some(file))
    }
}

/// The file may be in the workspace, where the agent could have left a link or a FIFO in its place.
fn write(path: &Path, json: &str) -> std::io::Result<()> {
    let mut options = File::options();
    options
        .write(true)
        .create(true)
        .truncate(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    writeln!(options.open(path)?, "{json}")
}

/// All of the steps or none: a run whose record fails a check is not to be trusted in part.
fn passed(steps: Vec<Result<Step>>) -> Result<Option<Vec<Step>>> {
    let proposals = steps.iter().filter(|step| step.as_ref().map_or(true, Step::is_proposed));
    for (number, step) in (1..).zip(proposals) {
        if let Err(error) = step {
            say!("{BAD}Refused{BAD:#} proposal {number}: {}", one_line(error))?;
        }
    }
    let steps = steps.into_iter().collect::<Result<_>>().ok().map(Step::join);
    if steps.is_none() {
        say!("Nothing was posted.")?;
    }
    Ok(steps)
}

fn show(heading: &str, step: &Step) -> Result<()> {
    say!("{BOLD}{heading} {}{BOLD:#}", step.summary())?;
    let heading = step.staged.iter().flatten().map(|line| format!("» {line}"));
    Ok(heading.chain(step.details()).try_for_each(|line| say!("  {line}"))?)
}

fn tell(step: &Step, applied: Result<Applied>) -> Result<()> {
    let (verb, text) = match applied {
        Ok(Applied::Posted(url)) => (format!("{GOOD}Posted{GOOD:#}"), url),
        Ok(Applied::Changed(url)) => (format!("{GOOD}Applied{GOOD:#}"), url),
        Ok(Applied::AlreadyPosted(url)) => ("Already posted".into(), url),
        Ok(Applied::AlreadySo(url)) => ("Already applied".into(), url),
        Ok(Applied::Skipped(why)) => ("Skipped".into(), why),
        Ok(Applied::Staged) => return show("Staged", step),
        Ok(Applied::Reported) => return show("The agent's", step),
        Err(error) => (format!("{BAD}Failed{BAD:#} to post"), format!("{error:#}")),
    };
    Ok(say!("{verb} {}: {}", step.summary(), terminal::clean_line(&text))?)
}

/// An error may quote a proposal or GitHub, neither of which may add a line to the results.
fn one_line(error: &anyhow::Error) -> String {
    terminal::clean_line(&format!("{error:#}"))
}
