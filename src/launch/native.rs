//! Enclaves on this host, each run by a shim of its own.
//!
//! Guarantees that a slot holds a private copy of the root file system, and that the cgroup and the
//! key have been checked, so a fault with any of them comes before the charge. Relies on the shim
//! for confinement.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::agent::{Credentials, Proxy, Upstreams};
use super::subprocess::{self, Shim};
use super::{Job, Launcher, Rehearsed, Runner, Slot};
use crate::cause::Verdict;
use crate::disclosure::Sensitivity;
use crate::event::Recorder;
use crate::parallel::lock;
use crate::rootfs::{Inventory, Lease, Pool, Recipe};
use crate::shim::cgroup::Parent;
use crate::shim::gvisor::Runsc;
use crate::shim::{self, Launch};
use crate::stop::Stop;
use crate::store::State;
use crate::values::{Engine, Runtime, Tools};
use crate::workflow::{Agent, Entry};

/// The operator's choices about enclaves on this host.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub recipe: Recipe,
    /// Whether metered enclaves may run where there is no cgroup to limit them.
    pub allow_unlimited: bool,
    /// Whether enclaves get the lowest CPU weight, so that a busy one cannot slow the broker much.
    pub low_priority: bool,
}

type PoolKey = (Option<Engine>, Tools, Runtime);

pub struct Native {
    state: Arc<State>,
    host: Host,
    upstreams: Upstreams,
    /// For a trial: the enclave's standard error is this process's.
    pub(super) show_stderr: bool,
    /// The credentials of the agent entry that was last prepared, beside that entry's settings.
    credentials: Mutex<Option<(Agent, Arc<Credentials>)>>,
    /// The pools from which an enclave has been seen to start.
    pools: Mutex<HashMap<PoolKey, Pool>>,
    /// Whether the cgroup has been looked for, for unmetered and for metered calls.
    cgroup_checked: Mutex<[bool; 2]>,
}

struct NativeSlot {
    state: Arc<State>,
    lease: Lease,
    /// That of its entry, for everything that runs here.
    runtime: Runtime,
    credentials: Option<Arc<Credentials>>,
    allow_unlimited: bool,
    low_priority: bool,
    show_stderr: bool,
}

impl Native {
    pub fn new(state: Arc<State>, host: Host, upstreams: Upstreams) -> Self {
        Self {
            state,
            host,
            upstreams,
            show_stderr: false,
            credentials: Mutex::default(),
            pools: Mutex::default(),
            cgroup_checked: Mutex::default(),
        }
    }

    fn credentials(&self, agent: &Agent) -> Result<Arc<Credentials>> {
        match &mut *lock(&self.credentials) {
            Some((known, credentials)) if known == agent => Ok(Arc::clone(credentials)),
            other => {
                let credentials = Arc::new(Credentials::gather(agent, &self.upstreams)?);
                *other = Some((agent.clone(), Arc::clone(&credentials)));
                Ok(credentials)
            }
        }
    }

    fn check_cgroup(&self, metered: bool) -> Result<()> {
        let checked = &mut lock(&self.cgroup_checked)[usize::from(metered)];
        // In a trial the operator hears of a missing cgroup from the shim.
        if !*checked
            && let Err(missing) = Parent::find()
            && !self.show_stderr
        {
            missing.tolerate(self.host.allow_unlimited || !metered)?;
        }
        *checked = true;
        Ok(())
    }

    /// Builds the entry's root file system if need be, and starts one enclave to see that it works.
    fn pool(&self, entry: &Entry) -> Result<Pool> {
        let engine = entry.agent.as_ref().map(|agent| agent.engine);
        let (key, mut pools) = ((engine, entry.tools.clone(), entry.runtime), lock(&self.pools));
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        if entry.runtime == Runtime::Gvisor {
            Runsc::find()?.check()?;
        }
        let pool = Pool::open(&self.state, &self.host.recipe, engine, &entry.tools)?;
        let mut check = subprocess::command("check");
        check.arg(entry.kind().name()).arg("--pool").arg(pool.path());
        check.args((entry.runtime == Runtime::Gvisor).then_some("--gvisor"));
        shim::output(&mut check).context("this host cannot run enclaves")?;
        pools.insert(key, pool.clone());
        Ok(pool)
    }
}

impl Launcher for Native {
    fn prepare(&self, entry: &Entry, sensitivity: Sensitivity, count: usize) -> Result<Vec<Slot>> {
        let credentials = entry.agent.as_ref().map(|agent| self.credentials(agent)).transpose()?;
        credentials.as_deref().map(Credentials::check_key).transpose()?;
        self.check_cgroup(sensitivity.is_metered())?;
        let pool = self.pool(entry)?;
        if !self.show_stderr {
            pool.stock(sensitivity.into(), count)?;
        }
        let slot = |_| {
            let lease = pool.lease(sensitivity.into())?;
            let digest = lease.digest.clone();
            let slot = NativeSlot {
                state: Arc::clone(&self.state),
                lease,
                runtime: entry.runtime,
                credentials: credentials.clone(),
                allow_unlimited: self.host.allow_unlimited,
                low_priority: self.host.low_priority,
                show_stderr: self.show_stderr,
            };
            Ok(Slot::new(sensitivity, digest, slot))
        };
        (0..count).map(slot).collect()
    }

    fn inventory(&self, entry: &Entry) -> Result<Option<Inventory>> {
        self.pool(entry)?.inventory().map(Some)
    }

    fn can_rehearse(&self) -> bool {
        true
    }
}

impl Runner for NativeSlot {
    fn storage(&self) -> &Path {
        self.state.path()
    }

    fn rehearse(&mut self, job: &Job, stop: &Stop) -> Result<Rehearsed> {
        let said = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&said);
        let recorder = Recorder::new(move |record| lock(&sink).push(record));
        let launch = Launch { transcribe: true, ..job.launch.clone() };
        let verdict = self.run(&Job { launch, ..job.clone() }, &recorder, stop)?;
        let mut lines = std::mem::take(&mut *lock(&said)).into_iter().rev();
        let transcript =
            lines.find_map(|line| serde_json::from_str(line.detail["message"].as_str()?).ok());
        Ok(Rehearsed { verdict, transcript: transcript.unwrap_or_default() })
    }

    fn check(&self, job: &Job) -> Result<()> {
        let agent = job.agent.as_ref().zip(self.credentials.as_ref());
        agent.map_or(Ok(()), |(agent, credentials)| credentials.check_access(agent, &job.repo))
    }

    fn run(&mut self, job: &Job, recorder: &Recorder, stop: &Stop) -> Result<Verdict> {
        let start = |(agent, credentials): (_, &Arc<_>)| {
            Proxy::start(&self.state, credentials, agent, &job.repo, recorder)
        };
        let proxy = job.agent.as_ref().zip(self.credentials.as_ref()).map(start).transpose()?;
        let launch = Launch {
            runtime: self.runtime,
            proxy_socket: proxy.as_ref().map(Proxy::path),
            ..job.launch.clone()
        };
        let Self { allow_unlimited, low_priority, show_stderr, .. } = *self;
        let shim = Shim { root: &self.lease.root, allow_unlimited, low_priority, show_stderr };
        shim.run(launch, recorder, stop)
    }
}
