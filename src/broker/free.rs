//! The enclaves that cost no bits: the free check of a script, and rehearsals.
//!
//! Neither sees a repository, but either could notice a metered enclave that ran beside it. So
//! this guarantees that each runs only while it has the run's turn and the run's [`super::Guard`].
//! It relies on a metered call to hold both until its release.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::turn::Turn;
use super::{Run, Work};
use crate::disclosure::{Kind, Request, Sensitivity};
use crate::event::Event;
use crate::launch::{Rehearsal, Rehearsed, Slot};
use crate::parallel::lock;
use crate::stop::Stop;
use crate::store::tree;

/// For each run.
pub const MAX_REHEARSALS: u64 = 64;

impl Run {
    /// Whether the asker may rehearse. A service's callers may not, since their code could read the
    /// traces of other callers' enclaves, and report them for free.
    pub fn offers_rehearsal(&self) -> bool {
        self.workflow.service.is_none()
            && self.broker.launcher.can_rehearse()
            && self.workflow.require(Kind::Script).is_ok_and(|entry| !entry.questions_only)
    }

    /// The inner error says what to change.
    pub fn rehearse(&self, asked: Value, cancel: &Stop) -> Result<Result<Rehearsed, String>> {
        if !self.offers_rehearsal() {
            return Ok(Err("no rehearsal is offered".into()));
        }
        let entry = self.workflow.require(Kind::Script)?;
        let rehearsal = match Rehearsal::parse(asked, entry) {
            Ok(rehearsal) => rehearsal,
            Err(reason) => return Ok(Err(reason)),
        };
        let Some(_turn) = Turn::wait(self, cancel)? else { return Ok(Err("cancelled".into())) };
        let mut slot = self.one_slot(Sensitivity::Trusted)?;
        if !lock(&self.broker.ledger).count_rehearsal(&self.id, MAX_REHEARSALS)? {
            return Ok(Err(format!("all {MAX_REHEARSALS} rehearsals of this run are used")));
        }
        let (script, files) = (rehearsal.script.clone(), rehearsal.files.len());
        self.record([Event::Rehearsal { script, files }])?;
        let _guarded = self.hold(Work::Free)?;
        slot.rehearse(entry, rehearsal, cancel).map(Ok)
    }

    /// Fails if the script of any named question is sure to.
    pub fn check_questions(&self) -> Result<()> {
        let questions = self.workflow.questions.iter();
        let mut scripts =
            questions.filter(|(_, question)| question.kind == Kind::Script).peekable();
        if scripts.peek().is_none() {
            return Ok(());
        }
        let stop = Stop::new()?;
        let _turn = Turn::wait(self, &stop)?;
        let classes = self.workflow.repos().into_values().map(|repo| repo.sensitivity);
        let mut slot = self.one_slot(classes.max().unwrap_or_default())?;
        for (name, question) in scripts {
            if let Some(mistake) = self.check_named_script(&mut slot, &question.text, &stop)? {
                bail!("{}: the question {name}: {mistake}", self.workflow.name);
            }
        }
        Ok(())
    }

    /// Whether the asker's own script passes the free check in an enclave that was waiting for it.
    /// Nobody has just looked for damage in that one's root, so any other result needs the
    /// ordinary check.
    pub(super) fn passes_at_once(&self, request: &Request, cancel: &Stop) -> bool {
        let entry = self.workflow.require(Kind::Script).ok().filter(|_| request.question.is_none());
        let checker = entry.and_then(|entry| self.broker.launcher.take_checker(entry));
        checker.is_some_and(|mut slot| {
            let guarded = self.hold(Work::Free);
            guarded.is_ok() && matches!(slot.check_script(&request.task, cancel), Ok(None))
        })
    }

    /// The free check, for a caller that has the turn. Returns what to change, if anything.
    pub(super) fn check_script(
        &self,
        slot: &mut Slot,
        request: &Request,
        cancel: &Stop,
    ) -> Result<Option<String>> {
        match request.question {
            Some(_) => self.check_named_script(slot, &request.task, cancel),
            None => self.find_mistake(slot, &request.task, cancel),
        }
    }

    /// Only the owner's scripts are remembered. If askers' were, one could tell from the time of a
    /// check what another had asked.
    fn check_named_script(
        &self,
        slot: &mut Slot,
        text: &str,
        stop: &Stop,
    ) -> Result<Option<String>> {
        let key = (slot.root().to_owned(), tree::name_for(text.as_bytes()));
        if lock(&self.broker.passed_scripts).contains(&key) {
            return Ok(None);
        }
        let mistake = self.find_mistake(slot, text, stop)?;
        if mistake.is_none() {
            lock(&self.broker.passed_scripts).insert(key);
        }
        Ok(mistake)
    }

    fn find_mistake(&self, slot: &mut Slot, script: &str, stop: &Stop) -> Result<Option<String>> {
        let _guarded = self.hold(Work::Free)?;
        let Some(mistake) = slot.check_script(script, stop)? else { return Ok(None) };
        let inventory = self.broker.launcher.inventory(self.workflow.require(Kind::Script)?)?;
        Ok(Some(mistake.explain(inventory.as_ref())))
    }

    pub(super) fn one_slot(&self, class: Sensitivity) -> Result<Slot> {
        let slots = self.broker.launcher.prepare(self.workflow.require(Kind::Script)?, class, 1);
        slots?.pop().context("no slot was prepared")
    }
}
