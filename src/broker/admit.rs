//! Steps 2 and 3: each call of a turn is refused, or has its charge reserved.
//!
//! Every decision here depends only on the workflow, the request and earlier charges, so a refusal
//! tells nothing about a repository. It relies on the ledger's transaction to be on disk when it ends.

use anyhow::{Context, Result};
use serde_json::json;

use super::prepare::{Batch, Call, Ready, State};
use super::turn::Turn;
use super::{Outcome, Refusal, Run};
use crate::disclosure::{Kind, Price, Reply, latest_mark};
use crate::event::{self, Event, Record};
use crate::launch::{Job, Slot};
use crate::parallel::lock;
use crate::store::{Account, Admission, CallId, Counter, Line, Permit, View};
use crate::values::RepoName;

/// A call that may launch.
pub struct Admitted {
    pub permit: Permit,
    pub job: Job,
}

/// In the order of the batch, each with its number if the ledger has it as a new call. An admitted
/// call's reply is the error until its enclave has answered.
type Calls = Vec<(Option<CallId>, Outcome)>;

#[derive(Default)]
struct Decisions {
    calls: Calls,
    admitted: Vec<Admitted>,
    lines: Vec<Line>,
    /// What the run has used up, if that is why something was refused.
    exhausted: Option<&'static str>,
}

impl Run {
    /// Returns once the ledger and the private log both have it on disk. The log is written first
    /// and committed last, so a log that cannot be written stops the charge.
    pub(super) fn admit(
        &self,
        batch: Batch,
        slots: &[Slot],
        turn: &Turn,
    ) -> Result<(Calls, Vec<Admitted>)> {
        let classes: Vec<_> = batch.ready().map(|ready| ready.job.launch.sensitivity).collect();
        let open =
            turn.record(batch.terms().deadline, latest_mark(batch.schedule.longest(&classes)));
        let mut log = lock(&self.broker.log);
        let draft = log.draft()?;
        let decisions =
            lock(&self.broker.ledger).admit(&self.id, batch.kind, &open, |admission| {
                let mut decisions = self.decide(admission, batch, slots)?;
                draft.add(&self.id, std::mem::take(&mut decisions.lines))?;
                Ok(decisions)
            })?;
        draft.commit()?;
        drop(log);
        if let (Some(what), None) = (decisions.exhausted, &self.caller) {
            tracing::warn!("{}", self.about_run(&format!("has too little left of its {what}"))?);
        }
        Ok((decisions.calls, decisions.admitted))
    }

    fn decide(&self, admission: &Admission, mut batch: Batch, slots: &[Slot]) -> Result<Decisions> {
        let (kind, mut decisions) = (batch.kind, Decisions::default());
        let most = self.workflow.require(kind).map_or(0, |entry| entry.max_invocations);
        if admission.view.counted(Counter::Calls(kind))? >= most {
            decisions.exhausted = batch.ready().next().map(|_| "invocations");
            batch.refuse_ready(&format!("all {most} {kind} calls of this run are used").into());
        }
        match self.seek_approval(admission, &batch)? {
            Some(refusal) => batch.refuse_ready(&refusal),
            None => admission.count_invocation()?,
        }
        for Call { repo, commit, state } in batch.calls {
            let mut outcome =
                Outcome { repo, commit, reply: Reply::Error, refusal: None, charged: None };
            let mut call = None;
            match state {
                State::Kept(reply) => outcome.reply = reply,
                State::Refused(refusal) => outcome.refusal = Some(refusal),
                State::Ready(ready) => match self.price(admission.view, &ready)? {
                    Ok(price) => {
                        outcome.charged = Some(price.as_ref().map(Price::bits).unwrap_or_default());
                        call =
                            Some(self.reserve(admission, *ready, price, slots, &mut decisions)?);
                    }
                    Err(reason) => {
                        if self.balance(admission.view, &ready.job.repo)?.is_limited_by_run() {
                            decisions.exhausted = Some("budget");
                        }
                        outcome.refusal = Some(reason.into());
                    }
                },
            }
            if let Some(refusal) = &outcome.refusal {
                call = self.refuse(admission, kind, &outcome.repo, refusal, &mut decisions)?;
            }
            decisions.calls.push((call, outcome));
        }
        Ok(decisions)
    }

    /// The price, which is `None` if the repository is unmetered, or else what to change.
    pub(super) fn price(
        &self,
        ledger: View,
        ready: &Ready,
    ) -> Result<Result<Option<Price>, String>> {
        let balance = self.balance(ledger, &ready.job.repo)?;
        // Another process may have tightened it since the slots were prepared.
        if balance.account.sensitivity != ready.job.launch.sensitivity {
            return Ok(Err("the repository's sensitivity has just changed; ask again".into()));
        }
        Ok(self.broker.pricing.price(&balance, &ready.request.schema, &ready.request.terms))
    }

    fn reserve(
        &self,
        admission: &Admission,
        ready: Ready,
        price: Option<Price>,
        slots: &[Slot],
        decisions: &mut Decisions,
    ) -> Result<CallId> {
        let (name, repo) = (&ready.job.repo, self.listed(&ready.job.repo)?);
        let permit = admission.reserve(name, repo, price.as_ref())?;
        let call = permit.call();
        if self.caller.is_some() {
            admission.keep_reply(call, &ready.request)?;
        }
        let account = admission.view.account(name, repo)?;
        let event =
            Event::Admit(Box::new(self.admit_event(&ready, &account, price.as_ref(), slots)?));
        decisions.lines.push(Line { call: Some(call), record: Record::now(&event) });
        decisions.admitted.push(Admitted { permit, job: ready.job });
        Ok(call)
    }

    /// A request that waits for approval is logged, but is not yet a call in the ledger.
    fn refuse(
        &self,
        admission: &Admission,
        kind: Kind,
        repo: &Option<RepoName>,
        refusal: &Refusal,
        decisions: &mut Decisions,
    ) -> Result<Option<CallId>> {
        let account = |name| admission.view.account(name, self.listed(name)?);
        let call = match refusal {
            Refusal::Unapproved(_) => None,
            _ => Some(admission.refuse(repo.as_ref().map(account).transpose()?.as_ref())?),
        };
        let (cause, caller) = (refusal.to_string(), self.caller_name().map(String::from));
        let event = Event::Refuse { kind, repo: repo.clone(), cause, caller };
        decisions.lines.push(Line { call, record: Record::now(&event) });
        Ok(call)
    }

    fn admit_event(
        &self,
        Ready { request, job, snapshot }: &Ready,
        account: &Account,
        price: Option<&Price>,
        slots: &[Slot],
    ) -> Result<event::Admitted> {
        let root = slots.first().context("no slot was prepared")?.root();
        let tools = &self.workflow.require(request.kind)?.tools;
        let manifest = job.launch.bundle()?.manifest(root, tools, &snapshot.digest)?;
        Ok(event::Admitted {
            kind: request.kind,
            repo: job.repo.clone(),
            sensitivity: job.launch.sensitivity,
            commit: snapshot.commit.clone(),
            bits: price.map(Price::bits).unwrap_or_default(),
            bundle: manifest.digest()?,
            request: request.to_json(),
            limits: serde_json::from_value(json!(job.launch.limits))?,
            manifest,
            tools: tools.clone(),
            contents: self.listed(&job.repo)?.contents.clone(),
            budget: account.bits,
            caller: self.caller_name().map(String::from),
            question: request.question.clone(),
        })
    }
}
