//! All that `apply` needs of a run, so that it can work in a job that never held a snapshot.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::proposal::Proposal;
use crate::input;
use crate::store::{Proposals, State};
use crate::values::RunId;

/// Version 2 adds `merge` to a patch, so each export of version 1 is read as it is.
const LATEST_VERSION: u64 = 2;
const MAX_BYTES: usize = 4 << 30;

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
    /// With `is_final`, the proposals may get posted, so no agent can change them any more.
    pub fn of_run(state: &State, run: RunId, is_final: bool) -> Result<Self> {
        let mut stored = Proposals::open(state, &run)?;
        let workflow = stored.workflow()?.with_context(|| {
            format!("`pinhole run` has recorded no run {run} in {}", state.path().display())
        })?;
        let proposals: Vec<Proposal> = stored.all(is_final)?;
        // The earliest version that can hold them, which an earlier Pinhole can then apply too.
        let has_merge = proposals.iter().any(|it| it.content.has("patch", "merge"));
        Ok(Self { version: if has_merge { 2 } else { 1 }, run, workflow, proposals })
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
            (1..=LATEST_VERSION).contains(&version),
            "{} has format {version}, which needs another pinhole",
            path.display()
        );
        serde_json::from_str(&text).with_context(unknown)
    }
}
