//! Which promise holds for a workflow, once traces on a shared machine are counted.
//!
//! `docs/threat-model.md` has the table, of which each [`Bound`] is one row.

use std::fmt;

use serde::Serialize;

use super::{Entry, Workflow};
use crate::disclosure::Kind;
use crate::values::Runtime;

/// What bounds an asker's knowledge of one metered repository.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    /// Only the owner's scripts run, in a service.
    OwnersScriptsInService,
    /// Only the owner's scripts run, and the agent is frozen meanwhile.
    OwnersScriptsFrozen,
    /// Only the owner's scripts run, while the agent can watch.
    OwnersScriptsWatched,
    Cap,
    SumOfCaps,
    BudgetAndTraces,
    Nothing,
}

impl Workflow {
    /// `is_frozen` is for `run --freeze`, and means nothing to a service. Gives nothing if no metered
    /// repository can be asked about.
    pub fn bound(&self, is_frozen: bool) -> Option<Bound> {
        self.entries.iter().find(|entry| reaches_metered(entry))?;
        let Some(service) = &self.service else {
            return Some(match (self.runs_untrusted_code(), is_frozen) {
                (false, true) => Bound::OwnersScriptsFrozen,
                (false, false) => Bound::OwnersScriptsWatched,
                (true, true) => Bound::BudgetAndTraces,
                (true, false) => Bound::Nothing,
            });
        };
        let is_gvisor = self.entries.iter().all(|entry| entry.runtime == Runtime::Gvisor);
        Some(match service.callers.iter().any(|it| self.granted_to(it).runs_untrusted_code()) {
            false => Bound::OwnersScriptsInService,
            true if is_gvisor && service.jobs == 1 => Bound::Cap,
            true => Bound::SumOfCaps,
        })
    }

    /// Whether anything but the owner's scripts can run over a metered repository. A model writes
    /// its own commands, even when the prompt is the owner's.
    fn runs_untrusted_code(&self) -> bool {
        let has_prompts = self.askable_questions().any(|(_, it)| it.kind == Kind::Agent);
        let is_open = |entry: &Entry| !entry.questions_only || entry.agent.is_some() && has_prompts;
        self.entries.iter().any(|entry| reaches_metered(entry) && is_open(entry))
    }
}

fn reaches_metered(entry: &Entry) -> bool {
    let mut repos = entry.repos.values().chain(entry.patterns.iter().map(|(_, repo)| repo));
    repos.any(|repo| repo.budget().is_some_and(|bits| bits > 0))
}

impl Bound {
    /// Prints it for the operator, as a warning if nothing holds.
    pub fn announce(self) {
        match self {
            Self::Nothing => tracing::warn!("{self}"),
            _ => tracing::info!("{self}"),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OwnersScriptsInService => {
                "callers together learn at most each repository's cap, since only your named \
                 script questions run"
            }
            Self::OwnersScriptsFrozen => {
                "the agent learns at most each repository's budget, since only your named script \
                 questions run"
            }
            Self::OwnersScriptsWatched => {
                "the agent learns each repository's budget, plus what it infers from watching your \
                 named questions run, whose time its arguments may steer. For a strict bound, use \
                 `run --freeze`"
            }
            Self::Cap => {
                "callers together learn at most each repository's cap, since enclaves run one at a \
                 time under gVisor"
            }
            Self::SumOfCaps => {
                "callers together can learn up to the sum of all caps about one repository, since \
                 their code can pass bits from one enclave to the next. To hold each to its own cap, \
                 grant only named script questions, or set `runtime: gvisor` on every entry and \
                 `jobs: 1`"
            }
            Self::BudgetAndTraces => {
                "the agent learns at most each repository's budget, plus some bytes a call that its \
                 code can leave in this machine's counters. For a strict bound, set \
                 `questions-only: true` or use a service"
            }
            Self::Nothing => {
                "nothing bounds what a hostile agent on this machine learns: its code in an enclave \
                 can signal to it, whatever the budget. Use `run --freeze`, with \
                 `questions-only: true` for a strict bound, or a service"
            }
        })?;
        match self {
            Self::Nothing => Ok(()),
            _ => f.write_str(". Caches, disks and `mcp-servers` lie outside every bound"),
        }
    }
}
