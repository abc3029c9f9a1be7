use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::metered::HostArgs;
use super::options::Common;
use super::output::{BAD, GOOD, say};
use crate::disclosure::{Accounting, Answer, Kind, Request};
use crate::event::{Event, Settled};
use crate::launch::{Job, Trial};
use crate::rootfs::Pool;
use crate::store::tree::Digest;
use crate::store::{CallId, Line, Log, State};
use crate::workflow::Entry;

#[derive(clap::Args)]
pub struct Args {
    /// The call's number, as `audit` shows it, in whichever run [default: the run's last script call]
    call: Option<i64>,
    #[command(flatten)]
    host: HostArgs,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        let log = Log::open(&state)?;
        let call = self
            .call
            .map_or_else(|| last_script_call(common, &state, &log), |call| Ok(CallId(call)))?;
        let (mut admitted, mut settled) = (None, None);
        for line in log.of_call(call)? {
            match line.record.event()? {
                Event::Admit(event) => admitted = Some(event),
                Event::Settle(event) => settled = Some(event),
                _ => {}
            }
        }
        let then = admitted.with_context(|| format!("no call {call} was admitted"))?;
        ensure!(
            then.kind == Kind::Script,
            "call {call} ran an agent, whose model would not answer alike"
        );

        let request = Request::parse(&then.request, then.kind, Accounting::Exact)
            .map_err(|problem| anyhow!(problem))?;
        let request = Request { question: then.question.clone(), ..request };
        let mut entry = Entry::new([(then.repo.clone(), then.sensitivity.into())].into(), None);
        entry.tools = then.tools.clone();
        entry.runtime = then.manifest.runtime;
        entry.limits.set_all(&then.limits)?;
        let snapshot = common
            .staging(&state, None)?
            .at(&then.repo, &then.contents, &then.commit)
            .with_context(|| format!("cannot stage {} at {}", then.repo, then.commit))?;
        let job = Job::new(&entry, then.repo.clone(), then.sensitivity, &request, &snapshot);
        // Read from disk again, to notice whatever has been changed since it was staged.
        let rootfs = Digest::of(
            &Pool::open(&state, &self.host.root.recipe(), None, &entry.tools)?.original(),
        )?;
        let manifest =
            job.launch.bundle()?.manifest(&rootfs, &entry.tools, &Digest::of(&snapshot.tree)?)?;
        let trial = Trial::new(state, self.host.host(), common.upstreams());
        let answer = trial.run(&entry, &job, request.terms.cutoff())?.ok();
        // The log holds the verdict, before any fallback took its place.
        let differences = reply_differences(settled, answer.as_ref());
        let reply = request.terms.reply(answer, Duration::ZERO);

        say!("Call {call}: {} at {}", then.repo, then.commit)?;
        entry.tools.image.iter().try_for_each(|image| say!("In the image {image}"))?;
        if !entry.runtime.is_native() {
            say!("Under gVisor")?;
        }
        let same_bundle =
            compare("bundle", &manifest.digest()?, manifest.differences(&then.manifest))?;
        let what = if request.schema.has_strings() {
            "status (free-form text is in no log)"
        } else {
            "reply"
        };
        let same_reply = compare(what, &reply.to_string(), differences)?;
        Ok(same_bundle && same_reply)
    }
}

fn last_script_call(common: &Common, state: &State, log: &Log) -> Result<CallId> {
    let (run, mut last) = (common.run_or_latest(state)?, None);
    log.read(&run, |Line { call, record }| {
        if matches!(record.event()?, Event::Admit(admitted) if admitted.kind == Kind::Script) {
            last = call;
        }
        Ok(())
    })?;
    last.with_context(|| format!("run {run} has launched no script"))
}

/// A free-form result is in no log, so only its status can be compared.
fn reply_differences(settled: Option<Settled>, answer: Option<&Answer>) -> Vec<String> {
    let then = match (settled, answer) {
        (None, _) => return vec!["the call was interrupted, and has no reply on record".into()],
        (Some(Settled::Error { cause, .. }), Some(_)) => json!({"status": "error", "cause": cause}),
        (Some(Settled::Ok { result: None, .. }), None) => json!({"status": "ok"}),
        (Some(Settled::Ok { result: Some(then), .. }), now)
            if now.is_none_or(|now| json!(now) != then) =>
        {
            json!({"status": "ok", "result": then})
        }
        _ => return Vec::new(),
    };
    vec![format!("it was {then}")]
}

fn compare(what: &str, now: &str, differences: Vec<String>) -> Result<bool> {
    let (style, verdict) =
        if differences.is_empty() { (GOOD, "matches") } else { (BAD, "differs") };
    say!("The {what} {style}{verdict}{style:#}: {now}")?;
    differences.iter().try_for_each(|difference| say!("  {difference}"))?;
    Ok(differences.is_empty())
}
