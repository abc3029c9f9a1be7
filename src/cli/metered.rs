//! The options of the commands that run enclaves, and the broker that they describe.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::builder::{FalseyValueParser, NonEmptyStringValueParser as NonEmpty};

use super::choices::AccountingArg;
use super::options::Common;
use crate::broker::{Broker, Pricing, Run};
use crate::launch::kubernetes::Cluster;
use crate::launch::{Host, Launcher, Native};
use crate::rootfs::Recipe;
use crate::values::{Cap, RunId};
use crate::workflow::Workflow;

// These comments are not doc comments, which clap would take for the help of each command.

// For the commands that charge a ledger.
#[derive(Default, clap::Args)]
pub struct Metered {
    #[command(flatten)]
    pub prices: AccountingArg,
    /// Also limit each metered repository over all runs, as in 64/30d; needs a lasting --state
    #[arg(long, value_name = "BITS/WINDOW", env = "PINHOLE_CAP")]
    pub cap: Option<Cap>,
    #[command(flatten)]
    pub host: HostArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Default, clap::Args)]
pub struct HostArgs {
    #[command(flatten)]
    pub root: RootArgs,
    /// Run metered calls even without a cgroup, although a script can then leak by exhausting the host
    #[arg(long, env = "PINHOLE_ALLOW_UNLIMITED", value_parser = FalseyValueParser::new())]
    pub allow_unlimited: bool,
}

#[derive(Default, clap::Args)]
pub struct RootArgs {
    /// Add a program, file or folder of the host to enclaves, at the same path
    #[arg(long, value_name = "PATH", env = "PINHOLE_WITH")]
    with: Vec<PathBuf>,
    /// Copy this root file system for enclaves, instead of building one from the host's python3
    #[arg(long, value_name = "DIR", env = "PINHOLE_ROOTFS")]
    rootfs: Option<PathBuf>,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
struct ClusterArgs {
    /// Run each script enclave as a pod, through kubectl
    #[arg(long, env = "PINHOLE_KUBERNETES", value_parser = FalseyValueParser::new())]
    #[arg(conflicts_with_all = ["with", "rootfs"])]
    kubernetes: bool,
    /// The pods' namespace. Whoever can create pods there can read every snapshot
    #[arg(long, value_name = "NAME", env = "PINHOLE_NAMESPACE", value_parser = NonEmpty::new())]
    namespace: Option<String>,
    /// An image with python3 that nothing else on the nodes uses
    #[arg(long, env = "PINHOLE_IMAGE", value_parser = NonEmpty::new())]
    image: Option<String>,
    /// The PersistentVolumeClaim that holds the snapshots
    #[arg(long, value_name = "CLAIM", env = "PINHOLE_VOLUME", value_parser = NonEmpty::new())]
    volume: Option<String>,
    /// Where that volume is mounted here
    #[arg(long, value_name = "DIR", env = "PINHOLE_SNAPSHOTS")]
    snapshots: Option<PathBuf>,
}

impl Metered {
    pub fn broker(&self, common: &Common, workflow: &Workflow) -> Result<Arc<Broker>> {
        let lasting = self.cap.is_none() || common.state.is_some();
        ensure!(lasting, "--cap counts over runs, so it needs an explicit --state that lasts");
        let is_capped = workflow.repos().values().any(|repo| repo.cap.is_some());
        ensure!(
            !is_capped || common.state.is_some() || RunId::of_actions().is_none(),
            "a `cap` counts over runs, and a runner's own disk may not outlast this one; name a \
             --state that does"
        );
        let (state, low_priority) = (common.state()?, workflow.service.is_some());
        let host = Host { low_priority, ..self.host.host() };
        let launcher: Box<dyn Launcher> = match self.cluster.launcher()? {
            Some(cluster) => Box::new(cluster),
            None => Box::new(Native::new(Arc::clone(&state), host, common.upstreams())),
        };
        let staging = common.staging(&state, self.cluster.snapshots.as_deref())?;
        let pricing = Pricing { accounting: self.prices.accounting, cap: self.cap.clone() };
        Broker::open(state, staging, pricing, launcher).map(Arc::new)
    }

    /// For a command that serves one run.
    pub fn begin(&self, common: &Common, workflow: Workflow, run: RunId) -> Result<Run> {
        Run::begin(self.broker(common, &workflow)?, workflow, run)
    }
}

impl HostArgs {
    pub fn host(&self) -> Host {
        Host {
            recipe: self.root.recipe(),
            allow_unlimited: self.allow_unlimited,
            low_priority: false,
        }
    }
}

impl RootArgs {
    pub fn recipe(&self) -> Recipe {
        Recipe { with: self.with.clone(), rootfs: self.rootfs.clone() }
    }
}

impl ClusterArgs {
    /// Gives nothing if enclaves are to run on this host.
    fn launcher(&self) -> Result<Option<Cluster>> {
        match (self.kubernetes, &self.namespace, &self.image, &self.volume, &self.snapshots) {
            (false, None, None, None, None) => Ok(None),
            (true, Some(namespace), Some(image), Some(volume), Some(snapshots)) => {
                Cluster::new(namespace, image, volume, snapshots).map(Some)
            }
            _ => bail!("give all of --kubernetes, --namespace, --image, --volume and --snapshots"),
        }
    }
}
