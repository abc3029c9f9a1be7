//! Reads the few things that an enclave takes from containerd's description of a container.
//!
//! It guarantees that privileges, devices, hooks, namespaces, the user and the environment cannot
//! reach an enclave: the types below name every member that is read, and have no field for those.
//! It relies on whoever creates the container to be entitled to the snapshot that it names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::disclosure::Schema;
use crate::disclosure::json::{self, excerpt};
use crate::shim::Image;
use crate::values::Limits;

pub const SCHEMA: &str = "pinhole.dev/schema";
pub const TIMEOUT: &str = "pinhole.dev/timeout";
pub const SNAPSHOT: &str = "/query/repo";

const CONTAINER_TYPE: &str = "io.kubernetes.cri.container-type";
const SANDBOX_ID: &str = "io.kubernetes.cri.sandbox-id";
const RESTART_COUNT: &str = "io.kubernetes.container.restartCount";
/// The kernel's period, in microseconds, for a quota that names none.
const DEFAULT_CPU_PERIOD: u64 = 100_000;

pub const ONE_QUESTION: &str =
    "a pod runs one enclave, once; give it one container and restartPolicy: Never";

pub enum Workload {
    /// The container that holds a pod's namespaces. No enclave joins them, so nothing runs.
    Pause,
    Enclave {
        image: Box<Image>,
        /// The ID of its pod's pause container, under Kubernetes.
        pod: Option<String>,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    root: Root,
    process: Process,
    mounts: Vec<Mount>,
    annotations: BTreeMap<String, String>,
    linux: Linux,
}

#[derive(Default, Deserialize)]
struct Root {
    path: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    args: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mount {
    destination: PathBuf,
    source: PathBuf,
    options: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Linux {
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    memory: Limit,
    pids: Limit,
    cpu: Cpu,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Limit {
    limit: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cpu {
    quota: i64,
    period: u64,
}

impl Workload {
    pub fn load(bundle: &Path) -> Result<Self> {
        let path = bundle.join("config.json");
        let config = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(bundle, &config)
    }

    pub fn parse(bundle: &Path, config: &[u8]) -> Result<Self> {
        let spec: Spec = serde_json::from_slice(config).context("the OCI spec is malformed")?;
        if spec.annotation(CONTAINER_TYPE) == Some("sandbox") {
            return Ok(Self::Pause);
        }
        let is_stray = |key: &&String| {
            key.starts_with("pinhole.dev/") && ![SCHEMA, TIMEOUT].contains(&key.as_str())
        };
        if let Some(key) = spec.annotations.keys().find(is_stray) {
            bail!("unknown annotation {}; use {SCHEMA} and {TIMEOUT}", excerpt(key));
        }
        ensure!(spec.annotation(RESTART_COUNT).is_none_or(|count| count == "0"), ONE_QUESTION);
        ensure!(!spec.root.path.as_os_str().is_empty(), "the container has no root; name an image");
        ensure!(!spec.process.args.is_empty(), "the container has no command; give it one");
        let pod = spec.pod()?;
        let image = Image {
            schema: spec.schema()?,
            limits: spec.limits()?,
            snapshot: spec.snapshot()?,
            rootfs: bundle.join(spec.root.path),
            command: spec.process.args,
        };
        Ok(Self::Enclave { image: Box::new(image), pod })
    }
}

impl Spec {
    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    fn pod(&self) -> Result<Option<String>> {
        let Some(id) = self.annotation(SANDBOX_ID) else { return Ok(None) };
        let is_one_name = Path::new(id).file_name().is_some_and(|name| name == id);
        ensure!(is_one_name, "{SANDBOX_ID} is {}, which is no container's ID", excerpt(id));
        Ok(Some(id.to_owned()))
    }

    fn schema(&self) -> Result<Schema> {
        let written = self.annotation(SCHEMA).with_context(|| {
            format!(
                "the annotation {SCHEMA} is missing; set it to the answer's schema, such as \
                 {{\"type\":\"boolean\"}} (for a pod, containerd's pod_annotations must list \
                 pinhole.dev/*)"
            )
        })?;
        let written = json::parse(written.as_bytes())
            .with_context(|| format!("the annotation {SCHEMA} is not JSON"))?;
        Schema::parse(written).with_context(|| format!("the annotation {SCHEMA} is invalid"))
    }

    /// To containerd, zero and below mean "unlimited". An enclave gets the default instead.
    fn limits(&self) -> Result<Limits> {
        let mut limits = Limits::SCRIPT;
        if let Some(seconds) = self.annotation(TIMEOUT) {
            limits
                .set("timeout", &json!(seconds))
                .map_err(|problem| anyhow!("the annotation {TIMEOUT} is invalid: {problem}"))?;
        }
        let Resources { memory, pids, cpu } = &self.linux.resources;
        let period = if cpu.period == 0 { DEFAULT_CPU_PERIOD } else { cpu.period };
        for (key, amount, value) in [
            ("memory-limit", memory.limit, json!(memory.limit)),
            ("pids-limit", pids.limit, json!(pids.limit)),
            ("cpu-limit", cpu.quota, json!(cpu.quota as f64 / period as f64)),
        ] {
            if amount > 0 {
                limits.set(key, &value).map_err(anyhow::Error::msg)?;
            }
        }
        Ok(limits)
    }

    fn snapshot(&self) -> Result<PathBuf> {
        let mut mounts = self.mounts.iter().filter(|mount| mount.destination == *SNAPSHOT);
        let (Some(mount), None) = (mounts.next(), mounts.next()) else {
            bail!("an enclave needs one mount at {SNAPSHOT}; bind the snapshot there, read-only");
        };
        let has = |names: [&str; 2]| mount.options.iter().any(|option| names.contains(&&**option));
        ensure!(
            has(["bind", "rbind"]) && mount.source.is_absolute(),
            "the mount at {SNAPSHOT} must bind a folder; give it rbind and an absolute source"
        );
        ensure!(
            has(["ro", "rro"]) && !has(["rw", "rrw"]),
            "the mount at {SNAPSHOT} is writable; give it the option ro, or readOnly: true"
        );
        Ok(mount.source.clone())
    }
}
