//! All that `apply` needs of a run, so that it can work in a job that never held a snapshot.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::proposal::Proposal;
use crate::input;
use crate::store::{Proposals, State};
use crate::values::RunId;
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Record, Settings, Workflow};

/// Version 2 adds `merge` to a patch, and version 3 `settings`, `status` and more kinds of output.
/// So each export of an earlier version is read as it is.
const LATEST_VERSION: u64 = 3;
/// The keys under `safe-outputs` that a Pinhole which reads only version 1 or 2 honours.
const FIRST_KEYS: &str = "add-comment create-issue create-pull-request max target title-prefix \
                          labels base-branch max-patch-size max-patch-files";
const MAX_BYTES: usize = 4 << 30;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    version: u64,
    pub run: RunId,
    /// The front matter, as it was when the run began.
    pub(super) workflow: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings: Option<Record>,
    /// The agent's exit status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) status: Option<u8>,
    pub(super) proposals: Vec<Proposal>,
}

impl Export {
    /// With `is_final`, the proposals may get posted, so no agent can change them any more.
    pub fn of_run(state: &State, run: RunId, is_final: bool) -> Result<Self> {
        let mut stored = Proposals::open(state, &run)?;
        let recorded = stored.recorded()?.with_context(|| {
            format!("`pinhole run` has recorded no run {run} in {}", state.path().display())
        })?;
        let proposals: Vec<Proposal> = stored.all(is_final)?;
        let (workflow, settings, status) = (recorded.workflow, recorded.settings, recorded.status);
        // The earliest version that loses nothing, which an earlier Pinhole can then apply too.
        let root = yaml::parse(&workflow)?;
        let is_plain = root.at_path("imports").is_none()
            && root.at_path("safe-outputs").is_none_or(has_only_first_keys);
        if settings.is_empty() && is_plain {
            let version =
                1 + u64::from(proposals.iter().any(|it| it.content.has("patch", "merge")));
            return Ok(Self { version, run, workflow, settings: None, status: None, proposals });
        }
        Ok(Self { version: 3, run, workflow, settings: Some(settings), status, proposals })
    }

    /// The settings that the run began with.
    pub(super) fn settings(&self) -> Result<Settings> {
        let workflow = Workflow::parse("the recorded workflow", &self.workflow)?;
        let record = self.settings.clone().unwrap_or_default();
        let has_imports = yaml::parse(&self.workflow)?
            .at_path("imports")
            .is_some_and(|it| !it.items().is_empty());
        ensure!(
            !(has_imports && record.file.is_empty()),
            "run {} was recorded without its imports, which may restrict its writes; run the workflow again",
            self.run
        );
        Settings::recorded(&workflow, record)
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

fn has_only_first_keys(node: &Node) -> bool {
    let is_first = |key: &str| FIRST_KEYS.split_whitespace().any(|first| first == key);
    let mut members = node.map().into_iter().flat_map(|map| map.entries());
    members.all(|(key, value)| is_first(&key) && has_only_first_keys(value))
}
