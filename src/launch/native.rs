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
use super::ahead::Waiting;
use super::subprocess::{self, Shim};
use super::{Job, Launcher, Rehearsed, Runner, Slot};
use crate::cause::Verdict;
use crate::disclosure::Sensitivity;
use crate::event::Recorder;
use crate::parallel::{self, lock};
use crate::rootfs::{Inventory, Lease, Pool, Recipe};
use crate::shim::cgroup::Parent;
use crate::shim::gvisor::Runsc;
use crate::shim::{self, Launch};
use crate::stop::Stop;
use crate::store::State;
use crate::values::{Engine, Limits, Runtime, Tools};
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
    /// The slots in which an enclave waits. A slot that has been handed out never comes back, since
    /// the time at which it would is private.
    spares: Mutex<Vec<(Purpose, NativeSlot)>>,
}

/// What a waiting enclave was built for.
#[derive(Clone, PartialEq)]
struct Purpose {
    entry: (PoolKey, Limits),
    /// Whether the call is metered, or `None` for the free check.
    is_metered: Option<bool>,
}

impl Purpose {
    fn new(entry: &Entry, class: Option<Sensitivity>) -> Self {
        let is_metered = class.map(Sensitivity::is_metered);
        Self { entry: (pool_key(entry), entry.limits.clone()), is_metered }
    }
}

fn pool_key(entry: &Entry) -> PoolKey {
    (entry.agent.as_ref().map(|agent| agent.engine), entry.tools.clone(), entry.runtime)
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
    waiting: Option<Waiting>,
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
            spares: Mutex::default(),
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
        let (key, mut pools) = (pool_key(entry), lock(&self.pools));
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        if entry.runtime == Runtime::Gvisor {
            Runsc::find()?.check()?;
        }
        let pool = Pool::open(&self.state, &self.host.recipe, key.0, &entry.tools)?;
        let mut check = subprocess::command("check");
        check.arg(entry.kind().name()).arg("--pool").arg(pool.path());
        check.args((entry.runtime == Runtime::Gvisor).then_some("--gvisor"));
        shim::output(&mut check).context("this host cannot run enclaves")?;
        pools.insert(key, pool.clone());
        Ok(pool)
    }

    fn slot(&self, entry: &Entry, lease: Lease) -> NativeSlot {
        NativeSlot {
            state: Arc::clone(&self.state),
            lease,
            runtime: entry.runtime,
            credentials: None,
            allow_unlimited: self.host.allow_unlimited,
            low_priority: self.host.low_priority,
            show_stderr: self.show_stderr,
            waiting: None,
        }
    }

    fn take_spare(&self, purpose: &Purpose) -> Option<NativeSlot> {
        let mut spares = lock(&self.spares);
        let index = spares.iter().position(|(built_for, _)| built_for == purpose)?;
        Some(spares.remove(index).1)
    }

    /// A slot with a waiting enclave: for a call of `class`, or else for the free check.
    fn spare(&self, entry: &Entry, pool: &Pool, class: Option<Sensitivity>) -> Result<NativeSlot> {
        let (limits, sensitivity) = match class {
            Some(class) => (&entry.limits, class),
            None => (&Limits::SCRIPT, Sensitivity::Trusted),
        };
        let lease = pool.lease(sensitivity.into())?;
        let slot = self.slot(entry, if class.is_some() { lease.watched() } else { lease });
        let waiting =
            Waiting::start(&slot.shim(), Job::blank(limits, entry.runtime, sensitivity)?)?;
        Ok(NativeSlot { waiting: Some(waiting), ..slot })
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
        let purpose = Purpose::new(entry, Some(sensitivity));
        let slot = |_| {
            // A root may have been damaged while its enclave waited.
            let mut slot =
                match self.take_spare(&purpose).filter(|spare| pool.is_sound(&spare.lease)) {
                    Some(spare) => spare,
                    None => self.slot(entry, pool.lease(sensitivity.into())?),
                };
            slot.lease.stop_watching();
            let slot = NativeSlot { credentials: credentials.clone(), ..slot };
            Ok(Slot::new(sensitivity, slot.lease.digest.clone(), slot))
        };
        (0..count).map(slot).collect()
    }

    fn start_ahead(
        &self,
        entry: &Entry,
        wanted: &[(Sensitivity, usize)],
        with_check: bool,
    ) -> Result<()> {
        // Held throughout, so that a call which comes meanwhile waits, and does not start cold.
        let mut spares = lock(&self.spares);
        spares.retain(|(purpose, _)| purpose.entry == Purpose::new(entry, None).entry);
        for (class, _) in wanted {
            self.check_cgroup(class.is_metered())?;
        }
        let pool = self.pool(entry)?;
        let mut missing = Vec::new();
        let calls = wanted.iter().map(|&(class, count)| (Some(class), count));
        for (class, count) in calls.chain([(None, usize::from(with_check))]) {
            let purpose = Purpose::new(entry, class);
            let present = spares.iter().filter(|(built_for, _)| *built_for == purpose).count();
            missing.extend((present..count).map(|_| class));
        }
        let start = |class| Ok((Purpose::new(entry, class), self.spare(entry, &pool, class)?));
        let started: Vec<Result<_>> = parallel::map(missing, usize::MAX, start);
        started.into_iter().try_for_each(|spare| spare.map(|spare| spares.push(spare)))
    }

    fn take_checker(&self, entry: &Entry) -> Option<Slot> {
        let slot = self.take_spare(&Purpose::new(entry, None))?;
        Some(Slot::new(Sensitivity::Trusted, slot.lease.digest.clone(), slot))
    }

    fn inventory(&self, entry: &Entry) -> Result<Option<Inventory>> {
        self.pool(entry)?.inventory().map(Some)
    }

    fn can_rehearse(&self) -> bool {
        true
    }
}

impl NativeSlot {
    fn shim(&self) -> Shim<'_> {
        let Self { allow_unlimited, low_priority, show_stderr, .. } = *self;
        Shim { root: &self.lease.root, allow_unlimited, low_priority, show_stderr }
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
        // One that does not fit is ended, since a root serves one enclave at a time.
        let waiting = self.waiting.take().filter(|waiting| waiting.blank.is_built_like(&launch));
        let ran = waiting.and_then(|waiting| waiting.run(&launch, recorder, stop));
        ran.unwrap_or_else(|| self.shim().run(&launch, recorder, stop))
    }
}
