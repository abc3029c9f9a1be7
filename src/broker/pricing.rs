//! Whether a call can be afforded. Nothing here depends on a repository's content.

use anyhow::Result;
use num_bigint::BigUint;

use crate::disclosure::{Accounting, Allowance, Count, Price, Schema, Sensitivity, Terms};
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
    /// The tighter of the run's budget and the cap; `None` if the repository is unmetered.
    pub allowance: Option<Allowance>,
    /// The cap, if that is the tighter.
    capped: Option<Cap>,
}

impl Pricing {
    pub fn balance(&self, ledger: View, repo: &RepoName) -> Result<Balance> {
        let account = ledger.account(repo)?;
        let mut balance = Balance { allowance: account.allowance(), account, capped: None };
        if let (Some(budget), Some(cap)) = (&balance.allowance, &self.cap) {
            let overall =
                Allowance { bits: cap.bits, spent: ledger.spent_lately(repo, cap.window)? };
            if overall.room() < budget.room() {
                (balance.allowance, balance.capped) = (Some(overall), Some(cap.clone()));
            }
        }
        Ok(balance)
    }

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
        let under = balance
            .capped
            .as_ref()
            .map(|cap| format!(" under the cap of {cap}"))
            .unwrap_or_default();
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
