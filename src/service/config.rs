//! One loading of the workflow, checked and ready to serve.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::guard::{Gate, Pass};
use crate::broker::{Broker, Run};
use crate::enclave_tools::Offer;
use crate::rootfs;
use crate::store::caller_name;
use crate::values::RunId;
use crate::workflow::{self, Caller, Workflow};

/// No caller's run has this name, since theirs have a dot.
const OWNERS_RUN: &str = "service";

pub struct Config {
    /// Tells this loading from the others of the process.
    pub number: u64,
    pub workflow: Arc<Workflow>,
    pub settings: workflow::Service,
    pub offer: Offer,
    /// Has the whole workflow. It makes no call, and is the model for callers' runs.
    pub whole: Run,
    /// For each image as the workflow names it, the same with the digest that it had at loading.
    digests: HashMap<String, String>,
    is_retired: Arc<AtomicBool>,
}

/// A caller, and the run that its token belongs to.
#[derive(Clone)]
pub struct Asker {
    pub caller: Arc<Caller>,
    pub run: RunId,
}

impl Config {
    /// Builds the root file systems, and finds whatever would make every call fail.
    pub fn new(
        broker: &Arc<Broker>,
        workflow: Workflow,
        has_free_tools: bool,
        gate: &Arc<Gate>,
    ) -> Result<Self> {
        static LOADINGS: AtomicU64 = AtomicU64::new(0);
        let missing = || format!("{} has no `service`", workflow.name);
        let settings = workflow.service.clone().with_context(missing)?;
        let (mut pinned, mut digests) = (workflow.clone(), HashMap::new());
        for image in pinned.entries.iter_mut().flat_map(|entry| &mut entry.tools.image) {
            let written = std::mem::replace(image, rootfs::pin_image(image)?);
            digests.insert(written, image.clone());
        }
        let is_retired = Arc::<AtomicBool>::default();
        let whole = Run {
            broker: Arc::clone(broker),
            workflow: Arc::new(pinned),
            id: OWNERS_RUN.parse().map_err(anyhow::Error::msg)?,
            caller: None,
            guard: Some(Arc::new(Pass {
                gate: Arc::clone(gate),
                is_retired: Arc::clone(&is_retired),
            })),
        };
        whole.check_host()?;
        whole.check_questions()?;
        let offer = Offer::new(&whole, has_free_tools)?;
        broker.with_ledger(|ledger| ledger.link(settings.callers.iter().map(|it| identity(it))))?;
        whole.keep_ready();
        let (number, workflow) = (LOADINGS.fetch_add(1, Ordering::Relaxed), Arc::new(workflow));
        Ok(Self { number, workflow, settings, offer, whole, digests, is_retired })
    }

    /// From now on, no turn starts under this loading.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::SeqCst);
    }

    /// The asker's run with the grants that it has now, or `None` if its token is no longer valid.
    pub fn run_of(&self, asker: &Asker) -> Option<Run> {
        let is_same = |caller: &&Arc<Caller>| {
            caller.name == asker.caller.name && caller.credential == asker.caller.credential
        };
        let caller = self.settings.callers.iter().find(is_same)?;
        Some(Run {
            workflow: Arc::new(self.workflow.granted_to(caller)),
            id: asker.run.clone(),
            caller: Some(Arc::clone(caller)),
            ..self.whole.clone()
        })
    }

    /// Makes a run of [`Config::run_of`] ready to take a turn.
    pub fn enter(&self, run: Run) -> Result<Run> {
        run.enter(|image| self.digests.get(image).cloned().context("the image has no digest"))
    }
}

/// A caller that is renamed keeps its credential, and one whose token is rotated keeps its name.
/// The ledger links the two, so that neither change refills the caller's cap.
fn identity(caller: &Caller) -> (String, String) {
    let credential = Sha256::digest(serde_json::json!(caller.credential).to_string());
    (caller_name(&caller.name), format!("credential {}", hex::encode(credential)))
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (callers, repos) = (self.settings.callers.len(), self.workflow.repos().len());
        let callers = if callers == 1 { "1 caller".into() } else { format!("{callers} callers") };
        write!(
            f,
            "{callers} and {repos} {}",
            if repos == 1 { "repository" } else { "repositories" }
        )
    }
}
