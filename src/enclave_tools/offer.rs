//! Which tools a run has.
//!
//! Guarantees that the list depends only on the workflow, the launcher and the root file systems,
//! and never on a snapshot. Relies on the broker to refuse what the workflow forbids, listed or
//! not.

use std::collections::HashMap;

use anyhow::Result;
use rmcp::model::Tool;

use super::describe::Manual;
use crate::broker::Run;
use crate::disclosure::Kind;
use crate::rootfs::Inventory;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToolName {
    /// The asker's own script or prompt.
    Run(Kind),
    Ask,
    Sweep,
    Quote,
    Repos,
    Rehearse,
}

/// What the tools depend on beside the run itself.
pub struct Offer {
    /// False under `--no-quote`.
    has_free_tools: bool,
    inventories: HashMap<Kind, Inventory>,
}

impl ToolName {
    const ALL: [Self; 7] = [
        Self::Run(Kind::Script),
        Self::Run(Kind::Agent),
        Self::Ask,
        Self::Sweep,
        Self::Quote,
        Self::Repos,
        Self::Rehearse,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Run(Kind::Script) => "enclave_run_script",
            Self::Run(Kind::Agent) => "enclave_run_agent",
            Self::Ask => "enclave_ask",
            Self::Sweep => "enclave_sweep",
            Self::Quote => "enclave_quote",
            Self::Repos => "enclave_repos",
            Self::Rehearse => "enclave_rehearse",
        }
    }

    pub(super) fn find(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.as_str() == name)
    }

    pub(super) fn is_free(self) -> bool {
        matches!(self, Self::Quote | Self::Repos | Self::Rehearse)
    }
}

impl Offer {
    /// Builds the root file systems if need be. In a service, `run` has the whole workflow.
    pub fn new(run: &Run, has_free_tools: bool) -> Result<Self> {
        let mut inventories = HashMap::new();
        for entry in &run.workflow.entries {
            let inventory = run.broker.launcher.inventory(entry)?;
            inventories.extend(inventory.map(|inventory| (entry.kind(), inventory)));
        }
        Ok(Self { has_free_tools, inventories })
    }

    pub fn tools(&self, run: &Run) -> Vec<Tool> {
        let listed: Vec<_> =
            ToolName::ALL.into_iter().filter(|&tool| self.lists(run, tool)).collect();
        let manual = Manual { run, listed: &listed, inventories: &self.inventories };
        listed.iter().map(|&tool| manual.describe(tool)).collect()
    }

    /// Whether a call to this tool gets a reply. An asker that tries its own script where that is
    /// not allowed gets a refusal, which can say what to do instead, though the tool is not listed.
    pub fn accepts(&self, run: &Run, name: &str) -> bool {
        let is_service = run.workflow.service.is_some();
        ToolName::find(name).is_some_and(|tool| match tool {
            ToolName::Run(kind) => is_service || run.workflow.require(kind).is_ok(),
            ToolName::Ask | ToolName::Sweep => is_service || self.lists(run, tool),
            _ => self.lists(run, tool),
        })
    }

    fn lists(&self, run: &Run, tool: ToolName) -> bool {
        let workflow = &run.workflow;
        let mut questions = workflow.askable_questions();
        match tool {
            ToolName::Run(kind) => workflow.require(kind).is_ok_and(|entry| !entry.questions_only),
            ToolName::Ask => questions.next().is_some(),
            ToolName::Sweep => questions.any(|(_, question)| question.kind == Kind::Script),
            ToolName::Quote | ToolName::Repos => {
                self.has_free_tools && (workflow.service.is_some() || !workflow.entries.is_empty())
            }
            ToolName::Rehearse => self.has_free_tools && run.offers_rehearsal(),
        }
    }
}
