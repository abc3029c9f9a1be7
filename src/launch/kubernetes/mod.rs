//! `--kubernetes`: each script enclave is a pod of the runtime class.
//!
//! Guarantees that what a pod cannot carry is refused before the charge, and that a pod's log is
//! validated again here. Relies on the cluster to run the pod under Pinhole's runtime, which
//! confines it, and to let nobody else create pods in the namespace.

mod kubectl;
mod pod;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use self::kubectl::Kubectl;
use self::pod::{EXPIRES, Pod, Progress};
use super::{Job, Launcher, Runner, Slot};
use crate::cause::{Cause, Verdict};
use crate::disclosure::{
    Kind, MAX_JITTER, MAX_REQUEST_BYTES, Request, Schema, Sensitivity, latest_mark,
};
use crate::event::{Event, Recorder};
use crate::shim::{Launch, Task};
use crate::stop::Stop;
use crate::values::Limits;
use crate::workflow::Entry;

/// How long a pod may wait for a node, its volume and its image.
const MAX_PENDING: Duration = Duration::from_secs(600);
const STOP_POLL: Duration = Duration::from_millis(50);
const RECONNECT: Duration = Duration::from_secs(1);
const NO_ANSWER: &str = "the pod gave no answer; if `pinhole try` gives one, check that the image \
                         has python3 and that --snapshots is where the volume is mounted";

#[derive(Clone)]
pub struct Cluster {
    kubectl: Kubectl,
    image: String,
    volume: String,
    /// Where the volume is mounted on this machine.
    snapshots: PathBuf,
    checked: OnceLock<()>,
}

impl Launcher for Cluster {
    fn prepare(&self, entry: &Entry, sensitivity: Sensitivity, count: usize) -> Result<Vec<Slot>> {
        ensure!(entry.kind() == Kind::Script, "a pod runs no agent; leave out --kubernetes");
        ensure!(
            entry.runtime.is_native(),
            "a pod cannot run under `runtime: gvisor`; remove that, or leave out --kubernetes"
        );
        ensure!(
            entry.tools == Default::default(),
            "a pod cannot carry `programs`, `packages` or `image`; put them in the --image"
        );
        pod::check(&entry.limits)?;
        if self.checked.get().is_none() {
            self.check_cluster(&entry.limits)?;
            self.checked.get_or_init(|| ());
        }
        Ok((0..count).map(|_| Slot::new(sensitivity, self.image.clone(), self.clone())).collect())
    }

    fn longest(&self, timeout: Duration) -> Duration {
        latest_mark(timeout) + MAX_JITTER
    }

    fn accepts(&self, request: &Request) -> Result<(), String> {
        if request.terms.deadline.is_some() {
            return Err("a pod answers only at a mark; leave out deadlineMs".into());
        }
        if request.task.contains('\0') {
            return Err("a pod cannot be given a NUL character; write it as an escape".into());
        }
        Ok(())
    }
}

impl Runner for Cluster {
    fn storage(&self) -> &Path {
        &self.snapshots
    }

    fn run(&mut self, job: &Job, recorder: &Recorder, stop: &Stop) -> Result<Verdict> {
        self.run_pod(&job.launch, recorder, stop)
    }
}

impl Cluster {
    pub fn new(namespace: &str, image: &str, volume: &str, snapshots: &Path) -> Result<Self> {
        let unmounted = || format!("cannot use {}; mount the volume there", snapshots.display());
        Ok(Self {
            kubectl: Kubectl::new(namespace),
            image: image.into(),
            volume: volume.into(),
            snapshots: snapshots.canonicalize().with_context(unmounted)?,
            checked: OnceLock::new(),
        })
    }

    /// Finds what would make every launch fail, while that is still free.
    fn check_cluster(&self, limits: &Limits) -> Result<()> {
        self.kubectl
            .run(&["get", "persistentvolumeclaim", "--", &self.volume])
            .context("cannot find the volume of snapshots")?;
        self.kubectl
            .run(&["auth", "can-i", "get", "pods", "--subresource=log"])
            .context("the account may not read pods' logs; see deploy/broker.yaml")?;
        let schema = Schema::parse(json!({"type": "boolean"}))?;
        self.kubectl
            .dry_run(&self.pod(&pod_name()?, &schema, limits).manifest())
            .context("the cluster would not admit an enclave")?;
        // These outlived their broker together with its whole machine.
        let expired = format!("--selector={EXPIRES}<{}", Timestamp::now().as_second());
        self.kubectl
            .run(&["delete", "pods", &expired, "--wait=false"])
            .context("cannot remove expired pods")?;
        Ok(())
    }

    /// A pod that has yet to be given a snapshot and a script.
    fn pod<'a>(&'a self, name: &'a str, schema: &'a Schema, limits: &'a Limits) -> Pod<'a> {
        let (created, image, volume) = (Timestamp::now(), &self.image, &self.volume);
        let (snapshot, is_empty, script) = ("none", true, "");
        Pod {
            name,
            created,
            image,
            volume,
            snapshot,
            is_empty,
            script,
            arguments: None,
            schema,
            limits,
        }
    }

    fn run_pod(&self, launch: &Launch, recorder: &Recorder, stop: &Stop) -> Result<Verdict> {
        let Task::Script(script) = &launch.task else { bail!("a pod runs no agent") };
        let snapshot = launch.snapshot.strip_prefix(&self.snapshots).ok().and_then(Path::to_str);
        let snapshot = snapshot.context("the snapshot is outside the volume")?;
        let name = pod_name()?;
        recorder.record(Event::Pod { name: name.clone() });

        let is_empty = launch.snapshot.read_dir()?.next().is_none();
        let blank = self.pod(&name, &launch.schema, &launch.limits);
        let arguments = launch.arguments.as_ref().map(ToString::to_string);
        let pod = Pod { snapshot, is_empty, script, arguments, ..blank };
        let _removal = self.kubectl.create(&name, &pod.manifest())?;
        if !self.await_release(&name, stop)? {
            return Ok(Err(Cause::Stopped));
        }
        let most = format!("--limit-bytes={MAX_REQUEST_BYTES}");
        // The answer is paid for, so a brief fault must not lose it.
        let read = || self.kubectl.run(&["logs", &name, &most]);
        let log = read().or_else(|fault| if stop.wait(RECONNECT) { Err(fault) } else { read() })?;
        let answer = launch.schema.validate_reply(&log);
        Ok(Ok(answer.context(NO_ANSWER)?))
    }

    /// Returns false if it is stopped first.
    fn await_release(&self, name: &str, stop: &Stop) -> Result<bool> {
        let created = Instant::now();
        let mut progress = Progress::Pending("the API server says nothing of it".into());
        let mut watch = self.kubectl.watch(name)?;
        while !stop.is_raised() {
            match watch.states.recv_timeout(STOP_POLL) {
                Ok(pod) => progress = pod::progress(&pod),
                Err(RecvTimeoutError::Timeout) => {}
                // An API server hangs up on long watches, and may restart.
                Err(RecvTimeoutError::Disconnected) => {
                    stop.wait(RECONNECT);
                    let found = self.kubectl.run(&["get", "pod", name, "--ignore-not-found"]);
                    ensure!(!found.is_ok_and(|pod| pod.is_empty()), "the pod was deleted");
                    watch = self.kubectl.watch(name)?;
                }
            }
            match &progress {
                Progress::Released => return Ok(true),
                Progress::Failed(why) => bail!("the pod failed: {why}"),
                Progress::Pending(why) if created.elapsed() > MAX_PENDING => {
                    bail!("the pod did not start: {why}")
                }
                Progress::Pending(_) | Progress::Running => {}
            }
        }
        Ok(false)
    }
}

fn pod_name() -> Result<String> {
    Ok(format!("enclave-{:016x}", getrandom::u64()?))
}
