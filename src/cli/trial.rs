//! `pinhole try`.

use std::time::Duration;

use anyhow::Result;

use super::metered::HostArgs;
use super::options::Common;
use super::output;
use super::subject::{Staged, Subject};
use crate::disclosure::Allowance;
use crate::launch::Trial;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    host: HostArgs,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        let Staged { entry, request, job, .. } = self.subject.stage(common, &state)?;
        if let (Some(budget), Some(answers)) =
            (entry.repos[&job.repo].budget(), request.schema.count().exact())
        {
            let price = self.subject.prices.accounting.price(answers, &request.terms);
            let fits = Allowance::fresh(budget).admits(&price);
            let verdict = if fits { "" } else { ", and be refused" };
            tracing::info!("as a call, this would cost {} bits of {budget}{verdict}", price.bits());
        }
        let trial = Trial::new(state, self.host.host(), common.upstreams());
        let answer = trial.run(&entry, &job, request.terms.cutoff())?.ok();
        let reply = request.terms.reply(answer, Duration::ZERO);
        output::reply(&reply)?;
        Ok(reply.is_ok())
    }
}
