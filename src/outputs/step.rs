//! One thing that `apply` does.

use anyhow::Result;
use tracing::subscriber::{NoSubscriber, with_default};

use super::kinds::Post;
use super::proposal::Stamp;
use super::writer::Applied;
use super::writers::{Place, Writers};

/// A write that has passed every check that needs no network.
pub struct Step {
    pub(super) stamp: Stamp,
    pub(super) post: Box<dyn Post>,
    pub(super) place: Place,
    /// The tool that proposed it. `None` if Pinhole takes the step of its own accord.
    pub(super) tool: Option<&'static str>,
    /// If it is staged, the workflow's lines above its preview.
    pub staged: Option<Vec<String>>,
    /// Why it is skipped, whatever GitHub has.
    pub(super) withheld: Option<&'static str>,
    /// Whether it goes to a metered repository other than the workflow's own. Its outcome then
    /// depends on what that holds, and must not show where the agent could read it.
    pub is_metered: bool,
}

impl Step {
    /// Lets each step take in the later ones that are sent with it.
    pub fn join(steps: Vec<Self>) -> Vec<Self> {
        let mut joined: Vec<Self> = Vec::new();
        for step in steps {
            let mut alike = joined.iter_mut().filter(|it| {
                it.place == step.place && it.staged.is_some() == step.staged.is_some()
            });
            if !alike.any(|earlier| earlier.post.absorb(&*step.post)) {
                joined.push(step);
            }
        }
        joined
    }

    pub fn is_proposed(&self) -> bool {
        self.tool.is_some()
    }

    /// Whether it would reach GitHub.
    pub fn writes(&self) -> bool {
        self.staged.is_none() && self.withheld.is_none() && self.post.writes(&self.stamp)
    }

    /// One line.
    pub fn summary(&self) -> String {
        let elsewhere = self.place.repo.as_ref().map(|repo| format!(" in {repo}"));
        self.post.summary() + &elsewhere.unwrap_or_default()
    }

    /// The lines that show what would be posted.
    pub fn details(&self) -> Vec<String> {
        self.post.details()
    }

    /// What becomes of it, if that is known without GitHub.
    pub fn foregone(&self) -> Option<Applied> {
        match self.withheld {
            _ if self.writes() => None,
            Some(why) => Some(Applied::Skipped(why.into())),
            None if self.staged.is_some() => Some(Applied::Staged),
            None => Some(Applied::Reported),
        }
    }

    /// Fails if a proposal would find no repository or no token.
    pub fn prepare(&self, writers: &mut Writers) -> Result<()> {
        if self.is_proposed() && self.writes() { writers.at(&self.place).map(drop) } else { Ok(()) }
    }

    pub fn apply(&self, writers: &mut Writers) -> Result<Applied> {
        if let Some(applied) = self.foregone() {
            return Ok(applied);
        }
        let writer = match writers.at(&self.place) {
            // A run that proposed no write needs no token.
            Err(error) if !self.is_proposed() => return Ok(Applied::Skipped(format!("{error:#}"))),
            writer => writer?,
        };
        if self.is_metered {
            writer.journal.metered.push(writer.repo.clone());
            return with_default(NoSubscriber::new(), || self.post.send(writer, &self.stamp));
        }
        let applied = self.post.send(writer, &self.stamp);
        match (self.tool, &applied) {
            (Some(_), Err(_)) => writer.journal.has_failed = true,
            (Some(tool), Ok(applied)) => {
                writer.journal.made.extend(applied.url().map(|url| (tool, url.to_owned())));
            }
            (None, _) => {}
        }
        applied
    }
}
