//! What a call would cost, which the asker is told for free.
//!
//! Guarantees that a quote depends only on the workflow, the request and earlier charges, which the
//! asker knows already. Relies on the ledger not to change while an enclave runs.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::turn::Turn;
use super::{Form, Run};
use crate::disclosure::json::excerpt;
use crate::disclosure::{Bits, Kind, Request, Sensitivity};
use crate::parallel::lock;
use crate::stop::Stop;
use crate::store::Counter;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    admitted: bool,
    /// In decimal; null if unbounded or past 2¹⁰²⁴.
    answers: Option<String>,
    /// The charge: zero if the repository is unmetered.
    bits: Option<Bits>,
    /// Null if the repository is unmetered.
    remaining_bits: Option<Bits>,
    sensitivity: Option<Sensitivity>,
    /// By kind of enclave.
    calls_left: IndexMap<Kind, u64>,
    /// What to change, if the call would be refused.
    advice: Option<String>,
}

impl Run {
    /// `asked` is an object: a request that may lack its script or prompt. One that has its script
    /// gets the free check, and so waits for the run's turn.
    pub fn quote(&self, mut asked: Value, cancel: &Stop) -> Result<Quote> {
        let mut quote = Quote::default();
        let (form, has_script) = (Form::of(&asked), Self::quote_takes_turn(&asked));
        let is_whole = has_script || form == Form::Named;
        if let (Form::Own(kind), false) = (form, is_whole) {
            asked[kind.task_key()] = json!("not run");
        }
        quote.advice = match self.fill(&mut quote, form, &asked, is_whole)? {
            Err(advice) => Some(advice),
            Ok(request) if has_script => {
                let _turn = Turn::wait(self, cancel)?.context("the quote was cancelled")?;
                if self.passes_at_once(&request, cancel) {
                    None
                } else {
                    let mut slot = self.one_slot(quote.sensitivity.unwrap_or_default())?;
                    self.check_script(&mut slot, &request, cancel)?
                }
            }
            Ok(_) => None,
        };
        quote.admitted = quote.advice.is_none();
        Ok(quote)
    }

    pub fn quote_takes_turn(asked: &Value) -> bool {
        asked.get("script").is_some()
    }

    /// A request that is not `is_whole` may be meant for either kind of enclave.
    fn fill(
        &self,
        quote: &mut Quote,
        form: Form,
        asked: &Value,
        is_whole: bool,
    ) -> Result<Result<Request, String>> {
        let Some(repo) = self.repo_named_in(asked) else {
            let named = excerpt(asked["privateRepo"].as_str().unwrap_or_default());
            return Ok(Err(format!("privateRepo {named} is not a repository of this workflow")));
        };
        let (pricing, ledger) = (&self.broker.pricing, lock(&self.broker.ledger));
        let balance = self.balance(ledger.view(&self.id), &repo)?;
        quote.sensitivity = Some(balance.account.sensitivity);
        quote.remaining_bits = balance.allowance.as_ref().map(|allowance| allowance.remaining());
        let entries = self.workflow.entries.iter().filter(|entry| entry.repos.contains_key(&repo));
        for entry in entries.clone() {
            let used = ledger.view(&self.id).counted(Counter::Calls(entry.kind()))?;
            quote.calls_left.insert(entry.kind(), entry.max_invocations.saturating_sub(used));
        }

        Ok(self.read(form, asked).and_then(|request| {
            let count = request.schema.count();
            quote.answers = count.exact().map(ToString::to_string);
            quote.bits = match balance.allowance {
                Some(_) => count
                    .exact()
                    .map(|answers| pricing.accounting.price(answers, &request.terms).bits()),
                None => Some(Bits::default()),
            };
            pricing.price(&balance, &request.schema, &request.terms)?;
            if is_whole {
                self.check(&request)?;
            }
            let verdicts = entries
                .filter(|entry| !is_whole || entry.kind() == request.kind)
                .filter(|entry| quote.calls_left[&entry.kind()] > 0)
                .map(|entry| {
                    let task = if is_whole { request.task.clone() } else { "-".into() };
                    self.check(&Request { kind: entry.kind(), task, ..request.clone() }).map(drop)
                });
            verdicts.reduce(Result::or).unwrap_or(Err("every call of this run is used".into()))?;
            Ok(request)
        }))
    }
}
