//! One container, from its creation to the release of its reply.
//!
//! It guarantees that, whatever the enclave does, the container is seen to run until a mark, print
//! one validated reply and exit with status 0. It relies on the worker to confine the enclave, but
//! not to keep to the timeout.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};
use std::{process, thread};

use anyhow::{Context, Result, bail, ensure};
use containerd_shim_protos::api::CreateTaskRequest;
use containerd_shim_protos::events::task::TaskExit;
use containerd_shim_protos::protobuf::well_known_types::timestamp::Timestamp;
use containerd_shim_protos::topics::TASK_EXIT_EVENT_TOPIC;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::events::Events;
use super::log::Stream;
use super::rootfs::Mounted;
use super::spec::{ONE_QUESTION, Workload};
use super::worker;
use crate::clock::jitter;
use crate::disclosure::{Answer, Schema, Terms, first_mark};
use crate::shim;

const LOG_POLL: Duration = Duration::from_millis(5);

pub struct Task {
    pub request: CreateTaskRequest,
    pub started: OnceLock<Instant>,
    pub exited: OnceLock<Timestamp>,
    inbox: Sender<Message>,
}

enum Message {
    Start,
    Kill,
    /// The worker has ended, having printed this.
    Printed(Vec<u8>),
}

/// The state of the thread that runs the task.
struct TaskThread {
    task: Arc<Task>,
    inbox: Receiver<Message>,
    stdout: Stream,
    stderr: Stream,
}

struct Enclave {
    schema: Schema,
    timeout: Duration,
    root: Option<Mounted>,
    jitter: Duration,
    in_pod: bool,
}

impl Task {
    pub fn create(request: CreateTaskRequest, events: Events) -> Result<Arc<Self>> {
        ensure!(!request.terminal, "an enclave has no terminal; run it without one");
        ensure!(request.checkpoint.is_empty(), "an enclave cannot be restored from a checkpoint");
        let enclave = Enclave::prepare(&request)?;
        let (stdout, stderr) = (Stream::open(&request.stdout)?, Stream::open(&request.stderr)?);
        let (sender, inbox) = mpsc::channel();
        let (started, exited) = Default::default();
        let task = Arc::new(Self { request, started, exited, inbox: sender });
        let runner = TaskThread { task: Arc::clone(&task), inbox, stdout, stderr };
        thread::spawn(move || runner.run_to_exit(enclave, events));
        Ok(task)
    }

    pub fn start(&self) {
        self.started.get_or_init(Instant::now);
        self.send(Message::Start);
    }

    /// Destroys the enclave now. The task still ends at a mark, so that the time says nothing.
    pub fn kill(&self) {
        self.send(Message::Kill);
    }

    fn send(&self, message: Message) {
        // A task that has ended has nothing left to do about it.
        let _ = self.inbox.send(message);
    }
}

impl Enclave {
    /// Returns `None` for a pod's pause container, in which nothing runs.
    fn prepare(request: &CreateTaskRequest) -> Result<Option<Self>> {
        let bundle = Path::new(&request.bundle);
        let Workload::Enclave { image, pod } = Workload::load(bundle)? else { return Ok(None) };
        let snapshot = &image.snapshot;
        ensure!(snapshot.is_dir(), "the snapshot {} is not a folder", snapshot.display());
        if let Some(pod) = &pod {
            // ctr names a standard input for every container, and it is never opened. A pod has one
            // only if its author asked, so there it is an error.
            ensure!(request.stdin.is_empty(), "an enclave takes no input; remove stdin: true");
            claim(&bundle.with_file_name(pod))?;
        }
        let jitter = jitter()?;
        let root = Mounted::new(bundle, &request.rootfs)?;
        let timeout = image.limits.timeout;
        Ok(Some(Self { schema: image.schema, timeout, root, jitter, in_pod: pod.is_some() }))
    }
}

/// Marks a pod as used, in its pause container's bundle, which containerd removes with the pod.
fn claim(pause_bundle: &Path) -> Result<()> {
    match File::create_new(pause_bundle.join("pinhole-used")) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(ONE_QUESTION),
        claimed => claimed.map(drop).context("cannot find the pod's pause container"),
    }
}

impl TaskThread {
    fn run_to_exit(mut self, enclave: Option<Enclave>, events: Events) {
        match (self.inbox.recv(), enclave) {
            (Ok(Message::Start), Some(enclave)) => self.answer(enclave),
            (Ok(Message::Start), None) => self.idle(),
            _ => {}
        }
        // Readers await the end of both streams before they delete the task.
        drop((self.stdout, self.stderr));
        let exited_at = self.task.exited.get_or_init(|| SystemTime::now().into());
        let id = &self.task.request.id;
        events.publish(
            TASK_EXIT_EVENT_TOPIC,
            TaskExit {
                container_id: id.clone(),
                id: id.clone(),
                pid: process::id(),
                exited_at: Some(exited_at.clone()).into(),
                ..Default::default()
            },
        );
    }

    fn idle(&self) {
        let _kill = self.inbox.recv();
        // containerd hangs up when a task exits, so it needs time to get the response to its
        // `kill`.
        thread::sleep(first_mark(Duration::ZERO));
    }

    fn answer(&mut self, Enclave { schema, timeout, root, jitter, in_pod }: Enclave) {
        let started = *self.task.started.wait();
        let answer = self.run(&schema, started + timeout + shim::GRACE).unwrap_or_else(|error| {
            eprintln!("pinhole: cannot run an enclave: {error}");
            None
        });
        // The time to unmount depends on what the enclave read, so it must count towards the mark.
        drop(root);
        let settled = started.elapsed();
        let reply = Terms::default().reply(answer, settled);
        thread::sleep((first_mark(settled) + jitter).saturating_sub(started.elapsed()));

        if let Err(error) = self.stdout.write(&reply) {
            eprintln!("pinhole: cannot write the reply: {error}");
        }
        // containerd discards the log of a pod that ended while it was restarting, so the task
        // lasts until the reply has been read.
        while in_pod && self.stdout.is_unread() && self.inbox.recv_timeout(LOG_POLL).is_err() {}
    }

    fn run(&self, schema: &Schema, cutoff: Instant) -> Result<Option<Answer>> {
        let mut worker = worker::spawn(&self.task.request.id)?;
        let mut output = worker.stdout.take().context("the worker has no output")?;
        let task = Arc::clone(&self.task);
        thread::spawn(move || {
            let mut printed = Vec::new();
            // A reply that is cut short fails validation.
            let _ = output.read_to_end(&mut printed);
            task.send(Message::Printed(printed));
        });
        loop {
            match self.inbox.recv_timeout(cutoff.saturating_duration_since(Instant::now())) {
                Ok(Message::Printed(printed)) => {
                    shim::end(worker)?;
                    return Ok(schema.validate_reply(&printed));
                }
                Ok(Message::Kill) => kill(Pid::from_raw(worker.id() as i32), Signal::SIGTERM)?,
                Ok(Message::Start) => {}
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                    shim::end(worker)?;
                    return Ok(None);
                }
            }
        }
    }
}
