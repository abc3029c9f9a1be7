//! A service answers the same request of the same run only once, and keeps the reply.
//!
//! Guarantees that a kept reply goes out no sooner than the first did, and only while the caller's
//! grant still covers the request. It relies on the ledger to hold an answer only once it is released.

use anyhow::Result;

use super::prepare::{Batch, State};
use super::{Asked, Outcome, Run};
use crate::disclosure::{Reply, Request};
use crate::parallel::lock;
use crate::values::RepoName;

impl Run {
    /// The outcomes, if all that is asked has been released before. This needs no turn.
    pub fn recall(&self, asked: &Asked) -> Result<Option<Vec<Outcome>>> {
        let released = |request: &Request| {
            let Ok((_, repo)) = self.check(request) else { return Ok(None) };
            let kept = lock(&self.broker.ledger).view(&self.id).kept_reply(request)?;
            Ok(kept
                .filter(|kept| kept.is_released)
                .map(|kept| Outcome::kept(Some(repo), kept.reply)))
        };
        match asked {
            Asked::Call(form, request) => {
                let request = request.as_ref().ok().and_then(|json| self.read(*form, json).ok());
                [request].iter().map(|one| one.as_ref().map_or(Ok(None), released)).collect()
            }
            Asked::Sweep(sweep) => {
                let to =
                    |repo: &RepoName| Request { repo: repo.to_string(), ..sweep.request.clone() };
                sweep.repos.iter().map(|repo| released(&to(repo))).collect()
            }
        }
    }

    /// Takes out of the batch each call that has been made before, and returns the outcomes if that
    /// is all of them. The caller has the run's turn, so every earlier turn has passed its mark,
    /// even one that was interrupted.
    pub(super) fn take_kept_replies(&self, batch: &mut Batch) -> Result<Option<Vec<Outcome>>> {
        if self.caller.is_none() {
            return Ok(None);
        }
        let mut outcomes = Vec::new();
        for call in &mut batch.calls {
            let Some(ready) = call.ready() else { continue };
            let kept = lock(&self.broker.ledger).view(&self.id).kept_reply(&ready.request)?;
            if let Some(kept) = kept {
                outcomes.push(Outcome::kept(call.repo.clone(), kept.reply.clone()));
                call.state = State::Kept(kept.reply);
            }
        }
        Ok((outcomes.len() == batch.calls.len()).then_some(outcomes))
    }
}

impl Outcome {
    pub(super) fn kept(repo: Option<RepoName>, reply: Reply) -> Self {
        Self { repo, commit: None, reply, refusal: None, charged: None }
    }
}
