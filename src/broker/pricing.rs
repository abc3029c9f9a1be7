//! Whether a call can be afforded.
//!
//! Guarantees that a metered call gets a price only if that fits the run's budget and every cap,
//! and that neither the decision nor its wording depends on a repository's content. Relies on
//! `disclosure` for the arithmetic, and on the ledger for what has been spent.

use anyhow::Result;
use num_bigint::BigUint;

use super::Run;
use crate::disclosure::{Accounting, Allowance, Bits, Count, Price, Schema, Sensitivity, Terms};
use crate::parallel::lock;
use crate::store::{Account, View};
use crate::values::{Cap, RepoName};

/// The operator's choices about prices.
#[derive(Clone, Debug, Default)]
pub struct Pricing {
    pub accounting: Accounting,
    /// Limits each metered repository over all runs.
    pub cap: Option<Cap>,
}

/// What is left to spend on one repository.
pub struct Balance {
    pub account: Account,
    /// The tightest of the run's budget and the caps; `None` if the repository is unmetered.
    pub allowance: Option<Allowance>,
    /// Names the cap that is the tightest, if one is.
    capped: Option<String>,
}

impl Run {
    /// Up to three caps hold beside the run's budget: `--cap`, the repository's and the caller's.
    pub(super) fn balance(&self, ledger: View, name: &RepoName) -> Result<Balance> {
        let repo = self.listed(name)?;
        let account = ledger.account(name, repo)?;
        let mut balance = Balance { allowance: account.allowance(), account, capped: None };
        let caps = [
            ("the", self.broker.pricing.cap.as_ref(), None),
            ("the", repo.cap.as_ref(), None),
            (
                "your",
                self.caller.as_ref().and_then(|caller| caller.cap.as_ref()),
                self.caller_name(),
            ),
        ];
        for (whose, cap, payer) in caps {
            let (Some(cap), Some(tightest)) = (cap, &balance.allowance) else { continue };
            let spent = ledger.spent_lately(name, cap.window, payer)?;
            let under_cap = Allowance { bits: cap.bits, spent };
            if under_cap.room() < tightest.room() {
                balance.allowance = Some(under_cap);
                balance.capped = Some(format!("{whose} cap of {cap}"));
            }
        }
        Ok(balance)
    }

    /// As they hold in this run. The bits are `None` if the repository is unmetered.
    pub fn sensitivity_and_bits_left(
        &self,
        name: &RepoName,
    ) -> Result<(Sensitivity, Option<Bits>)> {
        let balance = self.balance(lock(&self.broker.ledger).view(&self.id), name)?;
        Ok((balance.account.sensitivity, balance.allowance.map(|allowance| allowance.remaining())))
    }
}

impl Pricing {
    /// The price, which is `None` if the repository is unmetered, or else what to change.
    pub fn price(
        &self,
        balance: &Balance,
        schema: &Schema,
        terms: &Terms,
    ) -> Result<Option<Price>, String> {
        let Account { repo, sensitivity, .. } = &balance.account;
        check_class(repo, *sensitivity, schema)?;
        let Some(allowance) = &balance.allowance else { return Ok(None) };
        let cost = match schema.count() {
            Count::Exactly(answers) => match self.accounting.price(&answers, terms) {
                price if allowance.admits(&price) => return Ok(Some(price)),
                price if answers == BigUint::from(1u8) => {
                    format!("1 answer costs {} bits", price.bits())
                }
                price => format!("{answers} answers cost {} bits", price.bits()),
            },
            Count::Huge | Count::Unbounded => "this schema costs over 1024 bits".into(),
        };
        let under = balance.capped.as_ref().map(|cap| format!(" under {cap}")).unwrap_or_default();
        Err(format!(
            "{cost} and {} remain{under}; {}",
            allowance.remaining(),
            self.advice(allowance, terms)
        ))
    }

    fn advice(&self, allowance: &Allowance, terms: &Terms) -> String {
        let fit = |most: &BigUint| match u8::try_from(most) {
            Ok(0) => "no schema fits".into(),
            Ok(1) => "at most 1 answer fits".into(),
            _ => format!("at most {most} answers fit"),
        };
        let most = self.accounting.most_answers(allowance, terms);
        let cheapest = self.accounting.most_answers_on_any_terms(allowance);
        if cheapest > most {
            return format!("{}, but with deadlineMs and fallback {}", fit(&most), fit(&cheapest));
        }
        fit(&most)
    }
}

impl Balance {
    /// Whether the run's own budget, as opposed to the cap, is what limits this repository.
    pub fn is_limited_by_run(&self) -> bool {
        self.capped.is_none() && self.account.spent != Price::free()
    }
}

/// What a sensitivity forbids at any price.
pub fn check_class(
    repo: &RepoName,
    sensitivity: Sensitivity,
    schema: &Schema,
) -> Result<(), String> {
    if sensitivity == Sensitivity::Sealed {
        return Err(format!("{repo} is sealed, and admits no call"));
    }
    if schema.has_strings() && !sensitivity.allows_strings() {
        return Err(format!(
            "{repo} is {sensitivity}, and only a trusted repository allows a string; use an enum"
        ));
    }
    Ok(())
}
