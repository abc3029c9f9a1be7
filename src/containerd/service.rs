//! containerd's task API, for one task.
//!
//! It guarantees that no response depends on what the enclave does: the process ID is the shim's
//! own, the metrics are empty, and the exit status is always 0. It relies on the task to end only
//! at a mark.

use std::process;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use containerd_shim_protos::api::*;
use containerd_shim_protos::events::task::{TaskCreate, TaskDelete, TaskStart};
use containerd_shim_protos::protobuf::well_known_types::any::Any;
use containerd_shim_protos::topics;
use containerd_shim_protos::ttrpc::{self, Code, Result, TtrpcContext as Context};
use containerd_shim_protos::types::task::ProcessInfo;
use libcgroups::common::{CgroupSetup, get_cgroup_setup};

use super::events::Events;
use super::task::Task;

pub struct Service {
    task: Mutex<Option<Arc<Task>>>,
    events: Events,
    shutdown: Sender<()>,
}

fn status(code: Code, message: &str) -> ttrpc::Error {
    ttrpc::Error::RpcStatus(ttrpc::get_status(code, message))
}

fn refuse<T>(what: &str) -> Result<T> {
    Err(status(Code::UNIMPLEMENTED, &format!("an enclave allows no {what}")))
}

impl Service {
    pub fn new(events: Events, shutdown: Sender<()>) -> Self {
        Self { task: Mutex::default(), events, shutdown }
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<Task>>> {
        self.task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An `exec_id` names an added process, of which there is never one.
    fn task(&self, id: &str, exec_id: &str) -> Result<Arc<Task>> {
        let task = self.slot().clone().filter(|task| task.request.id == id && exec_id.is_empty());
        task.ok_or_else(|| status(Code::NOT_FOUND, "no such process"))
    }
}

fn phase(task: &Task) -> Status {
    match (task.started.get(), task.exited.get()) {
        (_, Some(_)) => Status::STOPPED,
        (Some(_), None) => Status::RUNNING,
        (None, None) => Status::CREATED,
    }
}

impl containerd_shim_protos::Task for Service {
    fn create(&self, _: &Context, request: CreateTaskRequest) -> Result<CreateTaskResponse> {
        let mut slot = self.slot();
        if slot.is_some() {
            return Err(status(Code::ALREADY_EXISTS, "this shim already has its task"));
        }
        let created = TaskCreate {
            container_id: request.id.clone(),
            bundle: request.bundle.clone(),
            rootfs: request.rootfs.clone(),
            pid: process::id(),
            ..Default::default()
        };
        let task = Task::create(request, self.events.clone())
            .map_err(|error| status(Code::INVALID_ARGUMENT, &format!("pinhole: {error:#}")))?;
        *slot = Some(task);
        self.events.publish(topics::TASK_CREATE_EVENT_TOPIC, created);
        Ok(CreateTaskResponse { pid: process::id(), ..Default::default() })
    }

    fn start(&self, _: &Context, request: StartRequest) -> Result<StartResponse> {
        let task = self.task(&request.id, &request.exec_id)?;
        if phase(&task) != Status::CREATED {
            return Err(status(Code::FAILED_PRECONDITION, "an enclave starts only once"));
        }
        let pid = process::id();
        self.events.publish(
            topics::TASK_START_EVENT_TOPIC,
            TaskStart { container_id: request.id, pid, ..Default::default() },
        );
        task.start();
        Ok(StartResponse { pid, ..Default::default() })
    }

    fn state(&self, _: &Context, request: StateRequest) -> Result<StateResponse> {
        let task = self.task(&request.id, &request.exec_id)?;
        let CreateTaskRequest { id, bundle, stdin, stdout, stderr, .. } = task.request.clone();
        Ok(StateResponse {
            id,
            bundle,
            stdin,
            stdout,
            stderr,
            pid: process::id(),
            status: phase(&task).into(),
            exited_at: task.exited.get().cloned().into(),
            ..Default::default()
        })
    }

    fn wait(&self, _: &Context, request: WaitRequest) -> Result<WaitResponse> {
        let task = self.task(&request.id, &request.exec_id)?;
        let exited_at = Some(task.exited.wait().clone()).into();
        Ok(WaitResponse { exited_at, ..Default::default() })
    }

    fn kill(&self, _: &Context, request: KillRequest) -> Result<Empty> {
        let task = self.task(&request.id, &request.exec_id)?;
        if phase(&task) == Status::STOPPED {
            return Err(status(Code::NOT_FOUND, "process already finished"));
        }
        // No signal is passed on. Each means "stop", but for 0, which only asks.
        if request.signal != 0 {
            task.kill();
        }
        Ok(Empty::new())
    }

    fn delete(&self, _: &Context, request: DeleteRequest) -> Result<DeleteResponse> {
        let task = self.task(&request.id, &request.exec_id)?;
        if phase(&task) == Status::RUNNING {
            return Err(status(Code::FAILED_PRECONDITION, "the task runs until its next mark"));
        }
        task.kill();
        let (pid, exited_at) = (process::id(), Some(task.exited.wait().clone()));
        self.slot().take();
        self.events.publish(
            topics::TASK_DELETE_EVENT_TOPIC,
            TaskDelete {
                container_id: request.id,
                pid,
                exited_at: exited_at.clone().into(),
                ..Default::default()
            },
        );
        Ok(DeleteResponse { pid, exited_at: exited_at.into(), ..Default::default() })
    }

    /// On a restart, containerd 2 kills a task that lists no process.
    fn pids(&self, _: &Context, request: PidsRequest) -> Result<PidsResponse> {
        self.task(&request.id, "")?;
        let processes = vec![ProcessInfo { pid: process::id(), ..Default::default() }];
        Ok(PidsResponse { processes, ..Default::default() })
    }

    /// Empty metrics, since containerd 1.6 crashes on none at all.
    fn stats(&self, _: &Context, request: StatsRequest) -> Result<StatsResponse> {
        self.task(&request.id, "")?;
        let version = if matches!(get_cgroup_setup(), Ok(CgroupSetup::Unified)) { 2 } else { 1 };
        let type_url = format!("io.containerd.cgroups.v{version}.Metrics");
        let stats = Some(Any { type_url, ..Default::default() }).into();
        Ok(StatsResponse { stats, ..Default::default() })
    }

    fn connect(&self, _: &Context, _: ConnectRequest) -> Result<ConnectResponse> {
        let pid = process::id();
        Ok(ConnectResponse { shim_pid: pid, task_pid: pid, ..Default::default() })
    }

    fn shutdown(&self, _: &Context, _: ShutdownRequest) -> Result<Empty> {
        if self.slot().is_none() {
            // A second request finds the shim already on its way out.
            let _ = self.shutdown.send(());
        }
        Ok(Empty::new())
    }

    /// The input was never opened.
    fn close_io(&self, _: &Context, _: CloseIORequest) -> Result<Empty> {
        Ok(Empty::new())
    }

    fn exec(&self, _: &Context, _: ExecProcessRequest) -> Result<Empty> {
        refuse("exec")
    }

    fn resize_pty(&self, _: &Context, _: ResizePtyRequest) -> Result<Empty> {
        refuse("terminal")
    }

    fn pause(&self, _: &Context, _: PauseRequest) -> Result<Empty> {
        refuse("pause")
    }

    fn resume(&self, _: &Context, _: ResumeRequest) -> Result<Empty> {
        refuse("pause")
    }

    fn checkpoint(&self, _: &Context, _: CheckpointTaskRequest) -> Result<Empty> {
        refuse("checkpoint")
    }

    fn update(&self, _: &Context, _: UpdateTaskRequest) -> Result<Empty> {
        refuse("change of limits")
    }
}
