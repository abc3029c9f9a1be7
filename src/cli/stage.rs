use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::metered::RootArgs;
use super::options::Common;
use super::output::Table;
use crate::disclosure::Sensitivity;
use crate::parallel;
use crate::rootfs::Pool;
use crate::values::RepoName;

#[derive(clap::Args)]
pub struct Args {
    /// Stage into the volume of --kubernetes, which is mounted here, and build no root file system
    #[arg(long, value_name = "DIR", env = "PINHOLE_SNAPSHOTS")]
    snapshots: Option<PathBuf>,
    #[command(flatten)]
    root: RootArgs,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let (workflow, state) = (common.workflow()?, common.state()?);
        for entry in workflow.entries.iter().filter(|_| self.snapshots.is_none()) {
            let served = entry.repos.values().filter(|repo| !repo.is_sealed());
            let classes: HashSet<_> = served.map(|repo| repo.sensitivity.into()).collect();
            if !classes.is_empty() {
                let engine = entry.agent.as_ref().map(|agent| agent.engine);
                let pool = Pool::open(&state, &self.root.recipe(), engine, &entry.tools)?;
                classes.into_iter().try_for_each(|class| pool.stock(class, 1))?;
            }
        }

        let (staging, listed) =
            (common.staging(&state, self.snapshots.as_deref())?, workflow.repos());
        let repos: Vec<RepoName> = listed.keys().copied().cloned().collect();
        let commits = parallel::each_repo(&repos, |repo| match listed[repo].sensitivity {
            Sensitivity::Sealed => Ok("sealed: never fetched".into()),
            _ => staging
                .current(repo, &listed[repo].contents)
                .map(|snapshot| snapshot.commit)
                .with_context(|| format!("cannot stage {repo}")),
        });
        let rows = repos.iter().zip(&commits);
        let rows = rows
            .map(|(repo, commit)| [repo.to_string(), commit.as_deref().unwrap_or("failed").into()]);
        Table::new(["Repository", "Commit"], rows).print()?;
        let faults: Vec<_> =
            commits.into_iter().filter_map(Result::err).map(|fault| format!("{fault:#}")).collect();
        ensure!(faults.is_empty(), faults.join("\npinhole: "));
        Ok(true)
    }
}
