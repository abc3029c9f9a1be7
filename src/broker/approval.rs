//! Holds back the requests that a service's owner wants to see first.
//!
//! Guarantees that such a request is admitted only in the transaction that uses up an approval of
//! exactly that request, question text included, from that caller. Relies on the ledger to let an
//! approval be used only once.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::prepare::{Batch, Ready};
use super::{Refusal, Run};
use crate::disclosure::{Bits, Kind, Request};
use crate::store::{Admission, Approval, MAX_WAITING_APPROVALS, Proposal};
use crate::workflow::Caller;

impl Run {
    /// Returns why the batch must wait, if it must. The owner is not asked about a batch that the
    /// budget would refuse anyway, and its approval is not used up.
    pub(super) fn seek_approval(
        &self,
        admission: &Admission,
        batch: &Batch,
    ) -> Result<Option<Refusal>> {
        let (Some(caller), Some(Ready { request, .. })) = (&self.caller, batch.ready().next())
        else {
            return Ok(None);
        };
        if !self.needs_approval(caller, request) {
            return Ok(None);
        }
        if request.kind == Kind::Script
            && request.question.is_none()
            && declares_another_encoding(&request.task)
        {
            let reason = "the owner must be able to read this script, so it may declare no \
                          encoding but UTF-8; remove the `coding` comment";
            return Ok(Some(Refusal::Unapproved(reason.into())));
        }
        let mut bits: Option<Bits> = None;
        for ready in batch.ready() {
            if let Ok(price) = self.price(admission.view, ready)? {
                bits = price.map(|price| price.bits()).or(bits).or(Some(Bits::default()));
            }
        }
        let Some(bits) = bits else { return Ok(None) };

        let repos: Vec<_> = batch.ready().map(|ready| ready.job.repo.as_str()).collect();
        let mut shown = request.as_asked();
        if let Some(members) = shown.as_object_mut().filter(|_| batch.is_sweep) {
            members.shift_remove("privateRepo");
            members.insert("repos".into(), json!(repos));
        }
        let text = request.question.as_ref().map(|_| request.task.clone());
        let proposal = Proposal { repo: repos.join(","), bits, request: shown, text };
        let digests: String = batch.ready().map(|ready| ready.request.digest()).collect();
        let digest = hex::encode(Sha256::digest(digests));
        Ok(match admission.approval(&caller.name, &digest, &proposal)? {
            Approval::Given => None,
            Approval::Waiting(id) => Some(Refusal::Unapproved(format!(
                "this request waits for the owner's approval, under the ID {id}. It cost nothing; \
                 send it again, unchanged, once it is approved"
            ))),
            Approval::TooManyWaiting => Some(Refusal::Unapproved(format!(
                "this request needs the owner's approval, and {MAX_WAITING_APPROVALS} of yours \
                 are waiting for that already"
            ))),
        })
    }

    fn needs_approval(&self, caller: &Caller, request: &Request) -> bool {
        let question = request.question.as_ref().map(|named| named.name.as_str());
        caller.needs_approval(&self.workflow, question.unwrap_or(request.kind.name()))
    }
}

/// Python decodes a script as a comment in its first two lines says. Under `unicode_escape` or
/// `utf-7`, what the owner reads as the rest of a comment can be a line of code.
fn declares_another_encoding(script: &str) -> bool {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"coding[:=][ \t]*([-\w.]+)").expect("the pattern is valid"));
    let comments = script.split('\n').take(2).filter_map(|line| line.split_once('#'));
    let mut declared = comments.flat_map(|(_, comment)| DECLARATION.captures_iter(comment));
    declared.any(|found| !["utf-8", "utf8"].contains(&&*found[1].to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_in_the_first_two_lines_declares_an_encoding() {
        for script in [
            "# coding: utf-7",
            "#!/usr/bin/python3\r\n# -*- coding:unicode_escape -*-",
            "\n\x0c# vim: set fileencoding=latin-1 :",
            "# coding: utf-8\r# coding: utf-7",
        ] {
            assert!(declares_another_encoding(script), "{script:?}");
        }
        for script in ["# -*- coding: UTF-8 -*-", "open(a, encoding=b)", "\n\n# coding: utf-7"] {
            assert!(!declares_another_encoding(script), "{script:?}");
        }
    }
}
