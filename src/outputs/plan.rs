//! Checks a run's proposals again, against the workflow that the run began with.

use std::collections::HashMap;

use anyhow::Result;

use super::Export;
use super::allowed::Allowed;
use super::kinds::Post;
use super::proposal::{Proposal, Stamp};
use super::rules::Rules;
use super::writer::{Applied, Writer};
use crate::workflow::{Settings, Unserved, Workflow};

/// Each proposal, or why it is refused.
pub struct Plan(pub Vec<Result<Step>>);

/// A proposal that is ready to be posted.
pub struct Step {
    stamp: Stamp,
    post: Box<dyn Post>,
}

impl Plan {
    pub fn new(export: Export) -> Result<Self> {
        let workflow = Workflow::parse("the recorded workflow", &export.workflow)?;
        let settings = Settings::load(&workflow, false)?;
        let allowed = Allowed::read(&settings, &mut Unserved::default())?;
        let rules = Rules::new(&settings, &allowed, Vec::new())?;
        let mut counts = HashMap::new();
        let step = |Proposal { stamp, kind, content }| {
            let open = allowed.get(&kind)?;
            let count = counts.entry(kind).or_insert(0);
            open.check_count(std::mem::replace(count, *count + 1))?;
            Ok(Step { stamp, post: open.output.check(content, &rules)? })
        };
        Ok(Self(export.proposals.into_iter().map(step).collect()))
    }
}

impl Step {
    /// One line.
    pub fn summary(&self) -> String {
        self.post.summary()
    }

    /// The lines that show what would be posted.
    pub fn details(&self) -> Vec<String> {
        self.post.details()
    }

    pub fn apply(&self, writer: &mut Writer) -> Result<Applied> {
        self.post.send(writer, &self.stamp)
    }
}
