//! All that `apply` needs of a run, so that it can work in a job that never held a snapshot.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::proposal::Proposal;
use crate::input;
use crate::store::{Proposals, State};
use crate::values::RunId;

const VERSION: u64 = 1;
const MAX_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    version: u64,
    pub run: RunId,
    /// The front matter, as it was when the run began.
    pub(super) workflow: String,
    pub(super) proposals: Vec<Proposal>,
}

impl Export {
    pub fn of_run(state: &State, run: RunId) -> Result<Self> {
        let stored = Proposals::open(state, &run)?;
        let workflow = stored.workflow()?.with_context(|| {
            format!("`pinhole run` has recorded no run {run} in {}", state.path().display())
        })?;
        Ok(Self { version: VERSION, run, workflow, proposals: stored.all()? })
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let text = input::text(path, MAX_BYTES)?;
        let unknown = || format!("{} is not as `apply --export` writes it", path.display());
        let Versioned { version } = serde_json::from_str(&text).with_context(unknown)?;
        ensure!(
            version == VERSION,
            "{} has format {version}, which needs another pinhole",
            path.display()
        );
        serde_json::from_str(&text).with_context(unknown)
    }
}
