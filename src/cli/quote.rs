use super::choices::AccountingArg;
use anyhow::Result;
use serde_json::json;

use super::output::{self, say};
use super::request::read_schema;
use crate::disclosure::{Allowance, Count, Price, Schema, Sensitivity, Terms};

#[derive(clap::Args)]
pub struct Args {
    /// A file, - for standard input, or inline JSON
    schema: String,
    /// Print the number of answers and the price as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prices: AccountingArg,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let count = Schema::parse(read_schema(&self.schema)?)?.count();
        let price = |answers| self.prices.accounting.price(answers, &Terms::default());
        match &count {
            _ if self.json => output::data(json!({
                "answers": count.exact().map(ToString::to_string),
                "bits": count.exact().map(|answers| price(answers).bits()),
            })),
            Count::Unbounded => {
                say!("Unbounded: a string is allowed only for a trusted repository.")
            }
            Count::Huge => {
                say!("More than 2^1024 answers: only for a public or trusted repository.")
            }
            Count::Exactly(answers) => {
                let price = price(answers);
                let [confidential, internal] =
                    [Sensitivity::Confidential, Sensitivity::Internal].map(|c| calls(c, &price));
                say!("Answers: {answers}\nPrice:   {} bits", price.bits())?;
                say!("Calls per run: {confidential} if confidential, {internal} if internal")
            }
        }?;
        Ok(true)
    }
}

fn calls(class: Sensitivity, price: &Price) -> usize {
    let fresh = Allowance::fresh(class.budget().unwrap_or_default());
    let next = |before: &Allowance| Some(Allowance { spent: before.spent.and(price), ..*before });
    std::iter::successors(Some(fresh), next).take_while(|allowance| allowance.admits(price)).count()
}
