//! The workflow's `safe-outputs`: the writes that the primary agent may propose.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::conclusion::Conclusion;
use super::detection::{Choice, Detector};
use super::kinds::{self, Kind, Output};
use super::messages::Footer;
use super::reading::{Reading, sort_inner, texts};
use super::repos::Repos;
use super::style::Style;
use super::{defaults, keys, mentions, messages};
use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Settings, Unserved};

pub const MAX_PROPOSALS: usize = 1000;

#[derive(Default)]
pub struct Allowed {
    /// In the order of [`kinds::ALL`].
    pub(super) open: Vec<Open>,
    pub(super) style: Arc<Style>,
    pub(super) conclusion: Conclusion,
    pub(super) detector: Option<Detector>,
}

/// A kind of output that the workflow allows.
pub(super) struct Open {
    pub kind: &'static Kind,
    /// The most proposals in one run.
    pub max: usize,
    /// Whether `apply` only shows its proposals.
    pub is_staged: bool,
    pub repos: Repos,
    pub footer: Footer,
    pub output: Box<dyn Output>,
}

impl Allowed {
    pub fn read(settings: &Settings, unserved: &mut Unserved) -> Result<Self> {
        settings.read(|root| {
            let empty = root.node.with_value(&json!({}));
            match root.get("safe-outputs").unwrap_or(&empty) {
                // The defaults must not open what a key at the top has closed.
                node if node.is_false() || !settings.is_open => Ok(Self::default()),
                node => Self::from_yaml(root, node.map()?, settings, unserved),
            }
        })
    }

    fn from_yaml(
        root: Map,
        all: Map,
        settings: &Settings,
        unserved: &mut Unserved,
    ) -> yaml::Result<Self> {
        let mut is_open = unserved.sort("safe-outputs", all, keys::section());
        let mut detector = None;
        match Choice::read(root, all, settings, unserved)? {
            Choice::Off => {}
            Choice::On(chosen) => detector = Some(chosen),
            Choice::Closed => is_open = false,
        }
        // The rest is read even so, in order that all which is not served is listed at once.
        let (mut style, mut open) = (Arc::default(), Vec::new());
        if sort_inner("safe-outputs", all, &[&messages::SECTION, &mentions::SECTION], unserved) {
            style = Arc::new(Style::read(all, settings, unserved)?);
        } else {
            is_open = false;
        }
        for kind in kinds::ALL {
            let default = || Some(all.node.with_value(&defaults::of_absent(kind, all, settings)?));
            let node = all.get(kind.key).cloned().or_else(default);
            if let Some(node) = node.filter(|it| !it.is_false() && it.unevaluated().is_none()) {
                // `true` stands for the kind's defaults.
                let node = if node.boolean().is_ok() { node.with_value(&json!({})) } else { node };
                match Open::read(kind, &node, all, settings, unserved) {
                    // The first release passed over most keys, and its runs must still apply.
                    Err(error) if settings.record.is_absent() => {
                        let error = error.in_file("the recorded workflow");
                        tracing::warn!("{} is closed: {error:#}", kind.key);
                    }
                    read => open.extend(read?),
                }
            }
        }
        if !is_open {
            return Ok(Self::default());
        }
        Ok(Self { open, style, detector, conclusion: Conclusion::read(root, all, settings)? })
    }

    /// A line for each kind that is open.
    pub fn grants(&self) -> impl Iterator<Item = String> {
        let kinds = self.open.iter().map(|Open { kind, max, is_staged, repos, .. }| {
            let staged = if *is_staged { " (staged)" } else { "" };
            format!("Proposed {}: at most {max}{}{staged}", kind.plural, repos.describe())
        });
        kinds.chain(self.detector.as_ref().map(Detector::describe))
    }

    pub(super) fn get(&self, tool: &str) -> Result<&Open> {
        let open = self.open.iter().find(|open| open.kind.tool == tool);
        open.with_context(|| format!("the workflow does not allow {tool:.64}"))
    }
}

impl Open {
    fn read(
        kind: &'static Kind,
        node: &Node,
        all: Map,
        settings: &Settings,
        unserved: &mut Unserved,
    ) -> yaml::Result<Option<Self>> {
        let path = format!("safe-outputs.{}", kind.key);
        let Some(own) = unserved.open(&path, node, kind.sections[0])? else { return Ok(None) };
        if !sort_inner(&path, own, &kind.sections[1..], unserved) {
            return Ok(None);
        }
        let max = own.read("max", read_max)?.unwrap_or(kind.max);
        // A `staged` that could not be evaluated has closed its map already.
        let staged =
            [all, own].map(|map| map.get("staged").filter(|it| it.unevaluated().is_none()));
        let mut is_staged = false;
        for node in staged.into_iter().flatten() {
            is_staged |= node.boolean()?;
        }
        let (repos, footer) = (Repos::read(own)?, Footer::read(Some(own), all, settings)?);
        if repos.has_wildcard() && is_bounded_by_app(own, all) {
            let key = own.get("allowed-repos").map_or("target-repo", |_| "allowed-repos");
            let why =
                "only the token of `github-app` would bound this `*`, and `apply` has another";
            unserved.close(&format!("{path}.{key}"), &format!("{why}, which closes {path}"));
            return Ok(None);
        }
        let output = (kind.read)(&mut Reading { own, all, path, max, settings, unserved })?;
        Ok(output.map(|output| Self { kind, max, is_staged, repos, footer, output }))
    }

    /// Refuses one more proposal after `earlier` of them.
    pub fn check_count(&self, earlier: usize) -> Result<()> {
        ensure!(earlier < self.max, self.is_reached());
        Ok(())
    }

    pub fn is_reached(&self) -> String {
        format!("the workflow's `max` for {} is {}, and is reached", self.kind.tool, self.max)
    }
}

/// Whether gh-aw would write with the token of an app, which it limits to some repositories.
fn is_bounded_by_app(own: Map, all: Map) -> bool {
    let shared = all.get("github-app").or(all.get("app"));
    let app = own.get("github-app").or(shared.filter(|_| own.get("github-token").is_none()));
    let repositories = |app: &Node| texts(app.at_path("repositories")?).ok();
    app.is_some_and(|app| repositories(app).is_none_or(|names| names != ["*"]))
}

/// gh-aw writes -1 for no limit, and takes any number for some kinds. Pinhole's own limit holds then.
fn read_max(node: &Node) -> yaml::Result<usize> {
    let max: Option<i64> = node.word().ok().and_then(|it| it.parse().ok());
    if max.is_some_and(|max| max == -1 || max > MAX_PROPOSALS as i64) {
        return Ok(MAX_PROPOSALS);
    }
    Ok(node.number(MAX_PROPOSALS as u64)? as usize)
}
