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
/// Quotes are free, so an asker could otherwise fill the memory with scripts that have passed.
const MAX_REMEMBERED: usize = 4096;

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
            let key = Some(key_of(&question.text));
            if let Some(mistake) = self.check_once(&mut slot, &question.text, key, &stop)? {
                bail!("{}: the question {name}: {mistake}", self.workflow.name);
            }
        }
        Ok(())
    }

    /// Whether the asker's own script passes the free check in an enclave that was waiting for it.
    /// Nobody has just looked for damage in that one's root, so any other result needs the
    /// ordinary check. That is also the quicker one for a script that has passed before.
    pub(super) fn passes_at_once(&self, request: &Request, cancel: &Stop) -> bool {
        let key = self.key_to_remember(request);
        let is_known = key.iter().any(|key| lock(&self.broker.passed_scripts).contains_key(key));
        let is_new = request.question.is_none() && !is_known;
        let entry = self.workflow.require(Kind::Script).ok().filter(|_| is_new);
        let checker = entry.and_then(|entry| self.broker.launcher.take_checker(entry));
        checker.is_some_and(|mut slot| {
            let guarded = self.hold(Work::Free);
            let has_passed =
                guarded.is_ok() && matches!(slot.check_script(&request.task, cancel), Ok(None));
            self.remember(key.filter(|_| has_passed), &slot);
            has_passed
        })
    }

    /// The free check, for a caller that has the turn. Returns what to change, if anything.
    pub(super) fn check_script(
        &self,
        slot: &mut Slot,
        request: &Request,
        cancel: &Stop,
    ) -> Result<Option<String>> {
        self.check_once(slot, &request.task, self.key_to_remember(request), cancel)
    }

    /// A service remembers only the owner's scripts. If callers' were, one could tell from the time
    /// of a check what another had asked.
    fn key_to_remember(&self, request: &Request) -> Option<String> {
        (request.question.is_some() || self.caller.is_none()).then(|| key_of(&request.task))
    }

    /// Leaves out the check if the script with that `key` has passed in the same root.
    fn check_once(
        &self,
        slot: &mut Slot,
        script: &str,
        key: Option<String>,
        stop: &Stop,
    ) -> Result<Option<String>> {
        let root_of = |key| lock(&self.broker.passed_scripts).get(key).cloned();
        if key.as_ref().and_then(root_of).is_some_and(|root| root == slot.root()) {
            return Ok(None);
        }
        let mistake = self.find_mistake(slot, script, stop)?;
        self.remember(key.filter(|_| mistake.is_none()), slot);
        Ok(mistake)
    }

    fn remember(&self, key: Option<String>, slot: &Slot) {
        let mut passed = lock(&self.broker.passed_scripts);
        if passed.len() >= MAX_REMEMBERED {
            passed.clear();
        }
        passed.extend(key.map(|key| (key, slot.root().to_owned())));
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

fn key_of(script: &str) -> String {
    tree::name_for(script.as_bytes())
}
