//! What a call would cost, for free: the answer depends only on what the caller knows already.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::Run;
use super::request::check_deadline;
use crate::disclosure::json::excerpt;
use crate::disclosure::{Bits, Kind, Request, Sensitivity};
use crate::parallel::lock;
use crate::values::RepoName;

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
    /// `asked` is an object: a request without its script or prompt.
    pub fn quote(&self, asked: Value) -> Result<Quote> {
        let mut quote = Quote::default();
        quote.advice = self.fill(&mut quote, asked)?.err();
        quote.admitted = quote.advice.is_none();
        Ok(quote)
    }

    fn fill(&self, quote: &mut Quote, mut asked: Value) -> Result<Result<(), String>> {
        let named = asked["privateRepo"].as_str().unwrap_or_default();
        let repo = named.parse().ok().filter(|repo: &RepoName| self.workflow.repo(repo).is_some());
        let Some(repo) = repo else {
            return Ok(Err(format!(
                "privateRepo {} is not a repository of this workflow",
                excerpt(named)
            )));
        };
        let (pricing, ledger) = (&self.broker.pricing, lock(&self.broker.ledger));
        let balance = pricing.balance(ledger.view(&self.id), &repo)?;
        quote.sensitivity = Some(balance.account.sensitivity);
        quote.remaining_bits = balance.allowance.as_ref().map(|allowance| allowance.remaining());
        let entries = self.workflow.entries.iter().filter(|entry| entry.repos.contains_key(&repo));
        for entry in entries.clone() {
            let used = ledger.view(&self.id).invocations(entry.kind())?;
            quote.calls_left.insert(entry.kind(), entry.max_invocations.saturating_sub(used));
        }

        let kind = Kind::of(&asked);
        asked[kind.task_key()] = json!("not run");
        Ok(Request::parse(&asked, kind, pricing.accounting).and_then(|request| {
            let count = request.schema.count();
            quote.answers = count.exact().map(ToString::to_string);
            quote.bits = match balance.allowance {
                Some(_) => count
                    .exact()
                    .map(|answers| pricing.accounting.price(answers, &request.terms).bits()),
                None => Some(Bits::default()),
            };
            pricing.price(&balance, &request.schema, &request.terms)?;
            self.broker.launcher.accepts(&request)?;
            let open = entries.filter(|entry| quote.calls_left[&entry.kind()] > 0);
            let verdicts = open.map(|entry| check_deadline(entry, request.terms.deadline));
            verdicts.reduce(Result::or).unwrap_or(Err("every call of this run is used".into()))
        }))
    }
}
