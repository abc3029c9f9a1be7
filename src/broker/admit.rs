//! Steps 2 and 3: each call of a turn is refused, or has its charge reserved.
//!
//! Every decision here depends only on the workflow, the request and earlier charges, so a refusal
//! tells nothing about a repository. It relies on the ledger's transaction to be on disk when it ends.

use anyhow::{Context, Result};
use serde_json::json;

use super::prepare::{Batch, Call, Ready};
use super::turn::Turn;
use super::{Outcome, Refusal, Run};
use crate::disclosure::{Kind, Price, Reply, latest_mark};
use crate::event::{self, Event, Record};
use crate::launch::{Job, Slot};
use crate::parallel::lock;
use crate::store::{Admission, CallId, Line, Permit};
use crate::workflow::Entry;

/// A call that may launch.
pub struct Admitted {
    pub permit: Permit,
    pub job: Job,
}

/// In the order of the batch. Each reply is the error until its enclave has answered.
type Calls = Vec<(CallId, Outcome)>;

#[derive(Default)]
struct Decisions {
    calls: Calls,
    admitted: Vec<Admitted>,
    lines: Vec<Line>,
    /// What the run has used up, if that is why something was refused.
    exhausted: Option<&'static str>,
}

impl Run {
    /// Returns once the ledger and the private log both have it on disk.
    pub(super) fn admit(
        &self,
        batch: Batch,
        slots: &[Slot],
        turn: &Turn,
    ) -> Result<(Calls, Vec<Admitted>)> {
        let classes: Vec<_> = batch.ready().map(|ready| ready.job.launch.sensitivity).collect();
        let open =
            turn.record(batch.terms().deadline, latest_mark(batch.schedule.longest(&classes)));
        let (kind, mut decisions) = (batch.kind, Decisions::default());
        lock(&self.broker.ledger).admit(&self.id, kind, &open, |admission| {
            let mut calls = batch.calls.into_iter();
            calls.try_for_each(|call| self.decide(admission, kind, call, slots, &mut decisions))
        })?;
        lock(&self.broker.log).append(&self.id, decisions.lines)?;
        if let Some(what) = decisions.exhausted {
            tracing::warn!("{}", self.about_run(&format!("has too little left of its {what}"))?);
        }
        Ok((decisions.calls, decisions.admitted))
    }

    fn decide(
        &self,
        admission: &Admission,
        kind: Kind,
        Call { repo, ready }: Call,
        slots: &[Slot],
        decisions: &mut Decisions,
    ) -> Result<()> {
        let pricing = &self.broker.pricing;
        let balance =
            repo.as_ref().map(|repo| pricing.balance(admission.view, repo)).transpose()?;
        let commit = ready.as_ref().ok().map(|ready| ready.snapshot.commit.clone());
        let used = admission.view.invocations(kind)?;
        let most = self.workflow.require(kind).map_or(0, |entry| entry.max_invocations);

        let priced: Result<_, Refusal> = ready.and_then(|ready| {
            let balance = balance.as_ref().ok_or("the repository has no account".to_owned())?;
            if used >= most {
                decisions.exhausted = Some("invocations");
                return Err(format!("all {most} {kind} calls of this run are used").into());
            }
            // Another process may have tightened it since the slots were prepared.
            if balance.account.sensitivity != ready.job.launch.sensitivity {
                return Err("the repository's sensitivity has just changed; ask again"
                    .to_owned()
                    .into());
            }
            let price = pricing.price(balance, &ready.request.schema, &ready.request.terms);
            if price.is_err() && balance.is_limited_by_run() {
                decisions.exhausted = Some("budget");
            }
            Ok((ready, &balance.account, price?))
        });
        let (call, event, refusal) = match priced {
            Ok((ready, account, price)) => {
                let event =
                    admit_event(self.workflow.require(kind)?, &ready, price.as_ref(), slots)?;
                let permit = admission.reserve(account, price.as_ref())?;
                let call = permit.call();
                decisions.admitted.push(Admitted { permit, job: ready.job });
                (call, event, None)
            }
            Err(refusal) => {
                let call = admission.refuse(balance.as_ref().map(|balance| &balance.account))?;
                let event = Event::Refuse { kind, repo: repo.clone(), cause: refusal.to_string() };
                (call, event, Some(refusal))
            }
        };
        decisions.lines.push(Line { call: Some(call), record: Record::now(&event) });
        decisions.calls.push((call, Outcome { repo, commit, reply: Reply::Error, refusal }));
        Ok(())
    }
}

fn admit_event(
    entry: &Entry,
    ready: &Ready,
    price: Option<&Price>,
    slots: &[Slot],
) -> Result<Event> {
    let Ready { request, job, snapshot } = ready;
    let root = slots.first().context("no slot was prepared")?.root();
    let manifest = job.launch.bundle()?.manifest(root, &snapshot.digest)?;
    Ok(Event::Admit(Box::new(event::Admitted {
        kind: request.kind,
        repo: job.repo.clone(),
        sensitivity: job.launch.sensitivity,
        commit: snapshot.commit.clone(),
        bits: price.map(Price::bits).unwrap_or_default(),
        bundle: manifest.digest()?,
        request: request.to_json(),
        limits: serde_json::from_value(json!(job.launch.limits))?,
        manifest,
        tools: entry.tools.clone(),
        contents: entry.repos[&job.repo].contents.clone(),
    })))
}
