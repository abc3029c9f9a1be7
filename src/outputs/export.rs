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
/// Top-level keys that change nothing in how the outputs of [`FIRST_KEYS`] are applied.
const IDLE_KEYS: &str = "enclaves questions tools mcp-servers permissions engine timeout-minutes \
                         name description if runs-on concurrency steps post-steps jobs";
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
        if settings.is_empty() && means_the_same_to_the_first_release(&yaml::parse(&workflow)?) {
            let version =
                1 + u64::from(proposals.iter().any(|it| it.content.has("patch", "merge")));
            return Ok(Self { version, run, workflow, settings: None, status: None, proposals });
        }
        Ok(Self { version: 3, run, workflow, settings: Some(settings), status, proposals })
    }

    /// The workflow and the settings that the run began with.
    pub(super) fn recorded(&self) -> Result<(Workflow, Settings)> {
        let workflow = Workflow::parse("the recorded workflow", &self.workflow)?;
        let record = self.settings.clone().unwrap_or_default();
        if record.is_absent() {
            ensure!(
                yaml::parse(&self.workflow)?
                    .at_path("imports")
                    .is_none_or(|it| it.items().is_empty()),
                "run {} was recorded without its imports, which may restrict its writes; run the workflow again",
                self.run
            );
        }
        let settings = Settings::recorded(&workflow, record)?;
        Ok((workflow, settings))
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

/// Whether a Pinhole which reads only version 1 or 2 would apply this front matter as this one does.
/// It passes over the keys that it does not know, so any key that is not named here counts against.
fn means_the_same_to_the_first_release(root: &Node) -> bool {
    entries(root).all(|(key, value)| match &*key {
        "safe-outputs" => has_only(value, FIRST_KEYS),
        // Its `blocked` takes no ecosystem.
        "network" => has_only(value, "allowed"),
        "on" => value.at_path("status-comment").is_none(),
        key => is_among(key, IDLE_KEYS),
    })
}

fn has_only(node: &Node, keys: &str) -> bool {
    entries(node).all(|(key, value)| is_among(&key, keys) && has_only(value, keys))
}

fn entries(node: &Node) -> impl Iterator<Item = (String, &Node)> {
    node.map().into_iter().flat_map(|map| map.entries())
}

fn is_among(key: &str, keys: &str) -> bool {
    keys.split_whitespace().any(|known| known == key)
}
