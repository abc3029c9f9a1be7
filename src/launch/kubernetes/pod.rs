//! The pod that stands for one script enclave, and what its status means. It does no I/O.
//!
//! Guarantees that a pod asks for the runtime class and mounts one snapshot, read-only. Relies on
//! that runtime for all confinement.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::containerd::spec::{SCHEMA, SNAPSHOT, TIMEOUT};
use crate::disclosure::{LAST_MARK, Schema};
use crate::values::Limits;

/// A label: the Unix time after which no broker can still be waiting for the pod.
pub const EXPIRES: &str = "pinhole.dev/expires";
/// How far the clocks of two brokers in one namespace may differ.
const CLOCK_SKEW: Duration = Duration::from_secs(600);
/// The runtime then releases by 2400 s, which leaves the broker one mark for scheduling.
const MAX_TIMEOUT: Duration = Duration::from_secs(2340);
/// Runs the script from a file, as a local enclave does: `__file__` and process pools need one.
///
/// The kubelet makes a `subPath` that is missing. If `--snapshots` is not really the volume, a
/// script would then answer about an empty folder, so that is an error.
const BOOTSTRAP: &str = "import os, sys
_, content, script, *arguments = sys.argv
assert content == 'empty' or os.listdir('repo')
if arguments:
    with open('arguments.json', 'wb') as file: file.write(os.fsencode(''.join(arguments)))
with open('/tmp/script.py', 'wb') as file: file.write(os.fsencode(script))
os.execvp('python3', ['python3', file.name])";
/// Reasons for waiting that time is unlikely to cure.
const HOPELESS: [&str; 5] = [
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
];

pub struct Pod<'a> {
    pub name: &'a str,
    pub created: Timestamp,
    pub image: &'a str,
    /// The claim that holds the snapshots, and the one folder of it that this pod sees.
    pub volume: &'a str,
    pub snapshot: &'a str,
    pub is_empty: bool,
    pub script: &'a str,
    /// As JSON, for a named question.
    pub arguments: Option<String>,
    pub schema: &'a Schema,
    pub limits: &'a Limits,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Pending(String),
    Running,
    /// The reply is in the log.
    Released,
    Failed(String),
}

/// Refuses what would otherwise run under other limits than the workflow names.
pub fn check(limits: &Limits) -> Result<()> {
    let default = Limits::SCRIPT;
    for (key, is_default) in [
        ("tmpfs-limit", limits.tmpfs_bytes == default.tmpfs_bytes),
        ("pids-limit", limits.pids == default.pids),
        ("max-output-bytes", limits.output_bytes == default.output_bytes),
    ] {
        ensure!(is_default, "a pod cannot carry `{key}`; remove it, or leave out --kubernetes");
    }
    ensure!(
        millicores(limits) / 1000.0 == limits.cpus,
        "a pod's `cpu-limit` counts in thousandths; round it"
    );
    let most = MAX_TIMEOUT.as_secs();
    ensure!(limits.timeout <= MAX_TIMEOUT, "a pod's `timeout` is at most {most}; lower it");
    Ok(())
}

/// Linux limits each word of a command to 128 KiB, so longer text goes as several.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(64 << 10));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

fn millicores(limits: &Limits) -> f64 {
    (limits.cpus * 1000.0).round()
}

impl Pod<'_> {
    pub fn manifest(&self) -> Value {
        let resources = json!({
            "memory": self.limits.memory_bytes.to_string(),
            "cpu": format!("{}m", millicores(self.limits)),
        });
        let content = if self.is_empty { "empty" } else { "files" };
        let command = ["python3", "-S", "-c", BOOTSTRAP, content, self.script];
        let arguments = self.arguments.iter().flat_map(|json| pieces(json));
        // The kubelet expands `$(NAME)` in a command, and reads `$$` as `$`.
        let command: Vec<_> =
            command.into_iter().chain(arguments).map(|word| word.replace('$', "$$")).collect();
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": self.name,
                "labels": {
                    "app.kubernetes.io/managed-by": "pinhole",
                    EXPIRES: (self.created + LAST_MARK + CLOCK_SKEW).as_second().to_string(),
                },
                "annotations": {
                    SCHEMA: self.schema.written().to_string(),
                    TIMEOUT: self.limits.timeout.as_secs().to_string(),
                },
            },
            "spec": {
                "runtimeClassName": "pinhole",
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "containers": [{
                    "name": "enclave",
                    "image": self.image,
                    "command": command,
                    "resources": {"requests": resources, "limits": resources},
                    "volumeMounts": [{
                        "name": "snapshots",
                        "mountPath": SNAPSHOT,
                        "subPath": self.snapshot,
                        "readOnly": true,
                    }],
                    // The runtime imposes all this anyway. Admission control wants it said.
                    "securityContext": {
                        "runAsNonRoot": true,
                        "runAsUser": 65534,
                        "runAsGroup": 65534,
                        "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"]},
                        "seccompProfile": {"type": "RuntimeDefault"},
                    },
                }],
                "volumes": [{
                    "name": "snapshots",
                    "persistentVolumeClaim": {"claimName": self.volume, "readOnly": true},
                }],
            },
        })
    }
}

/// Reads a pod as the API server reports it.
pub fn progress(pod: &Value) -> Progress {
    let status = &pod["status"];
    let state = &status["containerStatuses"][0]["state"];
    let (waiting, ended) = (&state["waiting"], &state["terminated"]);
    if ended["exitCode"] == 0 {
        Progress::Released
    } else if ended.is_object() {
        Progress::Failed(explain(ended))
    } else if status["phase"] == "Failed" {
        Progress::Failed(explain(status))
    } else if pod["metadata"]["deletionTimestamp"].is_string() {
        Progress::Failed("it was deleted".into())
    } else if HOPELESS.iter().any(|reason| waiting["reason"] == *reason) {
        Progress::Failed(explain(waiting))
    } else if state["running"].is_object() {
        Progress::Running
    } else {
        let unscheduled = &status["conditions"][0];
        Progress::Pending(explain(if waiting.is_object() { waiting } else { unscheduled }))
    }
}

fn explain(state: &Value) -> String {
    let parts = ["reason", "message"].into_iter().filter_map(|key| state[key].as_str());
    Vec::from_iter(parts).join(": ")
}
