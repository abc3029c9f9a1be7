//! `pinhole doctor`: shows what this host supports, and that enclaves on it are confined.
//!
//! A *probe* tries one forbidden thing inside a real enclave, where it must fail. Its *control* is
//! the same probe run outside any enclave, where it must succeed, which shows that the probe works.

#![forbid(unsafe_code)]

mod targets;

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use self::targets::{Targets, VARIABLE};
use crate::bundle::{Bundle, Workload};
use crate::cause::Cause;
use crate::disclosure::{Kind, Schema, Sensitivity};
use crate::rootfs::{Pool, Recipe};
use crate::shim::cgroup::Parent;
use crate::shim::gvisor::Runsc;
use crate::shim::host::{self, Host};
use crate::shim::{self, Enclave};
use crate::store::State;
use crate::values::{Limits, Runtime};

const PROBES: &str = include_str!("probes.py");
/// The fewest probes that make a pass, in script and agent enclaves together. A probe counts only
/// if its control succeeds.
const MIN_PROBES: usize = 40;

#[derive(Default, Serialize)]
pub struct Findings {
    /// Whether native enclaves of both kinds ran, and every probe was blocked, with enough controls.
    pub ok: bool,
    pub host: Vec<Support>,
    pub probes: Vec<Probe>,
}

#[derive(Serialize)]
pub struct Support {
    pub name: &'static str,
    pub ok: bool,
    /// What there is, or what is missing and the fix.
    pub detail: String,
}

#[derive(Serialize)]
pub struct Probe {
    pub name: String,
    pub blocked: bool,
    /// Whether it succeeds outside an enclave. If not, its being blocked proves nothing.
    pub control: bool,
}

pub fn examine(state: &State, recipe: &Recipe) -> Findings {
    let mut findings = Findings::default();
    let kernel =
        nix::sys::utsname::uname().map(|name| name.release().to_string_lossy().into_owned());
    findings.add_row("Linux", kernel.map_err(Into::into), String::clone);
    let host = Host::read();
    for (name, check) in host::NEEDS {
        findings.add_row(name, check(&host), String::clone);
    }
    findings.add_row("boot ID", host::boot_id(), |_| "readable".into());
    findings.add_row("core dumps", host::core_dumps(&host), String::clone);
    findings.add_row("state directory", host::may_execute(state.path()), String::clone);
    let landlock = shim::landlock_version().map_err(|error| host.suspect(error));
    findings.add_row("Landlock", landlock, |&version| match version {
        ..4 => format!(
            "ABI {version}; before 4 (Linux 6.7), only the namespace limits an agent's ports"
        ),
        _ => format!("ABI {version}"),
    });
    let cgroup = Parent::find()
        .map_err(|missing| anyhow!("{missing}. For metered calls, {}", missing.fix()));
    findings.add_row("cgroup", cgroup, |parent| match parent {
        Parent::V1 { .. } => "v1, with memory, pids and cpu".into(),
        Parent::V2(path) => format!("v2, in {}", path.display()),
    });
    let git =
        which::which("git").ok().context("it is not on PATH; install it to stage repositories");
    findings.add_row("git", git, |path| path.display().to_string());

    let pool = findings.add_row(
        "root file system",
        Pool::open(state, recipe, None, &Default::default()),
        |pool| pool.path().display().to_string(),
    );
    let controls = findings.add_row("controls", control(), |controls| {
        format!(
            "{} of {} probes succeed outside an enclave",
            controls.values().filter(|&&ok| ok).count(),
            controls.len()
        )
    });
    let Some((pool, controls)) = pool.zip(controls) else { return findings };
    findings.ok = 2 * controls.values().filter(|&&succeeded| succeeded).count() >= MIN_PROBES;
    for (kind, name, has) in [
        (Kind::Script, "script enclaves", "namespaces, Landlock and seccomp"),
        (Kind::Agent, "agent enclaves", "the same, and a veth"),
    ] {
        let results = launch(kind, Runtime::Native, &pool, controls.len());
        let results = findings.add_row(name, results, |_| has.into());
        findings.ok &= results.is_some();
        findings.add_probes(kind.name(), &controls, results.unwrap_or_default());
    }
    findings.examine_gvisor(&pool, &controls);
    findings
}

impl Findings {
    /// Only some workflows need gVisor, so a host can pass without it. It cannot pass with a gVisor
    /// that lets a probe through.
    fn examine_gvisor(&mut self, pool: &Pool, controls: &IndexMap<String, bool>) {
        let Ok(runsc) = Runsc::find() else {
            let detail = "not installed; only `runtime: gvisor` needs runsc".into();
            return self.host.push(Support { name: "gVisor", ok: true, detail });
        };
        let version = runsc.check().and_then(|version| {
            for kind in [Kind::Script, Kind::Agent] {
                let results = launch(kind, Runtime::Gvisor, pool, controls.len())
                    .with_context(|| format!("cannot run the probes for {kind} enclaves"))?;
                self.add_probes(&format!("{kind} under gVisor"), controls, results);
            }
            Ok(version)
        });
        self.add_row("gVisor", version, |version| {
            format!("{version}, at {}", runsc.path.display())
        });
    }

    /// `results` says of each probe whether it succeeded in `place`.
    fn add_probes(&mut self, place: &str, controls: &IndexMap<String, bool>, results: Vec<bool>) {
        for ((name, &control), succeeded) in controls.iter().zip(results) {
            self.ok &= !succeeded;
            self.probes.push(Probe {
                name: format!("{place}: {name}"),
                blocked: !succeeded,
                control,
            });
        }
    }

    /// Adds a row about the host, and returns what was found, if anything.
    fn add_row<T>(
        &mut self,
        name: &'static str,
        found: Result<T>,
        describe: impl Fn(&T) -> String,
    ) -> Option<T> {
        let detail = found.as_ref().map_or_else(|fault| format!("{fault:#}"), describe);
        self.host.push(Support { name, ok: found.is_ok(), detail });
        found.ok()
    }
}

/// The limits are small, so that the probes which exceed them are quick and harmless. Under gVisor,
/// the probe of the process limit alone takes about half of this memory.
fn limits() -> Limits {
    let timeout = Duration::from_secs(120);
    Limits { timeout, memory_bytes: 256 << 20, tmpfs_bytes: 1 << 20, pids: 16, ..Limits::SCRIPT }
}

/// Runs the probes as a plain process. Running them in a weakened enclave would need a way to build
/// one, which Pinhole must not have.
fn control() -> Result<IndexMap<String, bool>> {
    let targets = Targets::new()?;
    let mut python = Command::new("python3");
    python.args(["-I", "-c", PROBES, &targets.describe(None)?.to_string()]).envs([VARIABLE]);
    let ran = python.stdin(Stdio::null()).output().context("cannot run python3; install it")?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "python3 ended ({}) {}", ran.status, shim::error_message(&said));
    Ok(serde_json::from_slice(&ran.stdout)?)
}

/// Returns, for each of the `count` probes, whether it succeeded. The last passes the memory limit,
/// which under gVisor ends the whole enclave, so it has one to itself.
fn launch(kind: Kind, runtime: Runtime, pool: &Pool, count: usize) -> Result<Vec<bool>> {
    let (targets, mut results) = (Targets::new()?, Vec::new());
    for part in [0..count - 1, count - 1..count] {
        let mut described = targets.describe(Some(kind))?;
        described["part"] = json!([part.start, part.end]);
        let mut shim = shim::command();
        shim.args(["shim", "probe", kind.name(), &part.len().to_string(), &described.to_string()]);
        shim.args((runtime == Runtime::Gvisor).then_some("--gvisor"));
        let printed = shim::output(shim.arg("--pool").arg(pool.path()).envs([VARIABLE]))?;
        results.extend(serde_json::from_slice::<Vec<bool>>(&printed)?);
    }
    Ok(results)
}

/// The shim's side of [`launch`], for a part that has `count` probes.
pub fn probe(
    kind: Kind,
    runtime: Runtime,
    count: usize,
    targets: &str,
    pool: &Pool,
) -> Result<Value> {
    let described: Value = serde_json::from_str(targets)?;
    let host = std::path::Path::new(described["host"].as_str().context("there are no targets")?);
    let (snapshot, socket, limits) = (host.join("snapshot"), host.join("socket"), limits());
    let command = ["python3", "-I", "-c", PROBES, targets].map(String::from).to_vec();
    let lease = pool.lease(Sensitivity::Public.into())?;
    let mut enclave = Enclave::new(
        Bundle::enclave(Workload::Command(kind.into(), command), &limits)?
            .under(runtime, &limits)?,
        &lease.root,
        &snapshot,
        &limits,
    );
    enclave.proxy = (kind == Kind::Agent).then_some(&socket);
    enclave.allow_unlimited = true;
    let schema =
        Schema::parse(json!({"type": "array", "items": {"type": "boolean"}, "length": count}))?;
    match enclave.run(&schema)? {
        Err(Cause::OutOfMemory) if count == 1 => Ok(json!([false])),
        verdict => Ok(json!(verdict?)),
    }
}
