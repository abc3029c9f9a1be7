//! The owner's service: many callers around one broker.
//!
//! A request is identified ([`auth`]), waits for a place ([`scheduler`]), and then goes to the broker
//! as a run that knows only its caller's grants ([`config`]). The broker charges it and keeps its
//! reply, so nothing here can disclose more than the broker allows. What this module adds is that
//! callers cannot act as one another, cannot choose their runs, and cannot starve one another.

#![forbid(unsafe_code)]

mod admin;
pub mod auth;
mod calls;
mod config;
mod guard;
mod metrics;
mod refresh;
mod runs;
mod scheduler;
mod systemd;

use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Result, bail, ensure};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::admin::Admin;
use self::auth::Authenticator;
use self::calls::{Entrance, OpenCalls};
use self::config::Config;
use self::guard::Gate;
use self::refresh::Refresher;
use self::scheduler::Scheduler;
use crate::broker::Broker;
use crate::gateway::accept::{self, Tls};
use crate::gateway::{self, mcp};
use crate::parallel::lock;
use crate::store::open_lock;
use crate::workflow::{Bound, Workflow};

pub struct Options {
    pub address: String,
    pub tls: Option<Tls>,
    pub admin: Option<String>,
    /// False under `--no-quote`.
    pub has_free_tools: bool,
    pub load: Load,
}

/// Reads the workflow again.
pub type Load = Box<dyn Fn() -> Result<Workflow> + Send + Sync>;

struct Service {
    broker: Arc<Broker>,
    options: Options,
    config: Mutex<Arc<Config>>,
    authenticator: Authenticator,
    scheduler: Arc<Scheduler>,
    gate: Arc<Gate>,
    open_calls: OpenCalls,
    /// One for each call, whether or not its client is still there.
    tasks: TaskTracker,
    refresher: Refresher,
}

/// Returns after SIGTERM or SIGINT, once the open turns have ended.
pub fn serve(broker: Arc<Broker>, workflow: Workflow, options: Options) -> Result<()> {
    let only_service = open_lock(&broker.state.path().join("service.lock"))?;
    let state = broker.state.path().display();
    ensure!(only_service.try_lock().is_ok(), "another service is using {state}; stop it first");
    let runtime = gateway::runtime()?;
    let result = runtime.block_on(run(Arc::clone(&broker), workflow, options));
    // Staging cannot be interrupted, and nothing is lost by leaving it.
    runtime.shutdown_background();
    broker.flush();
    result
}

async fn run(broker: Arc<Broker>, workflow: Workflow, options: Options) -> Result<()> {
    let (mut ending, mut hangups) = (Ending::watch()?, signal(SignalKind::hangup())?);
    let admin = Arc::new(Admin::default());
    if let Some(address) = &options.admin {
        admin.listen(address).await?;
    }
    // Staging can take many minutes, which is too long to wait to hear of a wrong address.
    drop(accept::listen(&options.address).await?);
    let gate = Arc::new(Gate::new(Arc::clone(&admin.metrics)));
    let service = tokio::select! {
        service = spawn_blocking(|| Service::start(broker, workflow, options, gate)) => service??,
        () = ending.asked() => return Ok(()),
    };

    let (tls, closing) = (service.options.tls.clone(), CancellationToken::new());
    let listener = accept::listen_for_mcp(&service.options.address, tls.is_some()).await?;
    let router = mcp::http::router_for(Arc::new(Entrance(Arc::clone(&service))));
    let mut serving = tokio::spawn(accept::serve(listener, router, tls, closing.clone()));
    admin.set_ready(true);
    // The variable may be left over from a unit that is not this service's, so this is no fault.
    if let Err(fault) = systemd::announce_ready() {
        tracing::warn!("{fault:#}");
    }
    let reloading = async {
        while hangups.recv().await.is_some() {
            let service = Arc::clone(&service);
            drop(spawn_blocking(move || service.reload()).await);
        }
    };
    tokio::select! {
        result = &mut serving => return result?,
        () = reloading => {}
        () = ending.asked() => {}
    }

    tracing::info!("stopping when the open turns have ended");
    admin.set_ready(false);
    service.scheduler.close();
    closing.cancel();
    service.tasks.close();
    tokio::select! {
        (result, ()) = async { tokio::join!(serving, service.tasks.wait()) } => result?,
        () = ending.asked() => bail!("stopped at once; the open calls keep their charges"),
    }
}

impl Service {
    /// Returns when everything is staged.
    fn start(
        broker: Arc<Broker>,
        workflow: Workflow,
        options: Options,
        gate: Arc<Gate>,
    ) -> Result<Arc<Self>> {
        let config = Arc::new(Config::new(&broker, workflow, options.has_free_tools, &gate)?);
        refresh::stage_at_start(&broker, &config.workflow)?;
        config.workflow.bound(false).into_iter().for_each(Bound::announce);
        tracing::info!("ready with {config}");
        Ok(Arc::new(Self {
            refresher: Refresher::start(Arc::clone(&broker), Arc::clone(&config.workflow))?,
            scheduler: Arc::new(Scheduler::new(config.settings.jobs)),
            config: Mutex::new(config),
            authenticator: Authenticator::default(),
            open_calls: OpenCalls::default(),
            tasks: TaskTracker::new(),
            broker,
            options,
            gate,
        }))
    }

    fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.config))
    }

    /// Nothing is admitted meanwhile, so whatever the file tightens holds from the next admission.
    fn reload(&self) {
        let paused = self.gate.pause();
        if let Some(Err(fault)) = self.options.tls.as_ref().map(Tls::reload) {
            tracing::warn!("the old certificate stays: {fault:#}");
        }
        let loaded = (self.options.load)().and_then(|workflow| {
            Config::new(&self.broker, workflow, self.options.has_free_tools, &self.gate)
        });
        let config = match loaded {
            Ok(config) => Arc::new(config),
            Err(fault) => {
                return tracing::warn!("the reload failed, and changed nothing: {fault:#}");
            }
        };
        let old = std::mem::replace(&mut *lock(&self.config), Arc::clone(&config));
        old.retire();
        drop(paused);
        self.scheduler.set_jobs(config.settings.jobs);
        self.refresher.switch_to(Arc::clone(&config.workflow));

        // A slow clone must not hold up the next reload, which may revoke something.
        let broker = Arc::clone(&self.broker);
        let stage = move || {
            refresh::stage_changes(&broker, &old.workflow, &config.workflow);
            let bound = config.workflow.bound(false);
            if bound != old.workflow.bound(false) {
                bound.into_iter().for_each(Bound::announce);
            }
            tracing::info!("reloaded the workflow, with {config}");
        };
        if let Err(fault) = thread::Builder::new().spawn(stage) {
            tracing::warn!(
                "reloaded the workflow, but cannot stage until the next refresh: {fault}"
            );
        }
    }
}

/// The signals that ask the service to stop.
struct Ending([Signal; 2]);

impl Ending {
    fn watch() -> Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn asked(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
