use serde_json::{Value, json};

use super::pod::{self, Pod, Progress};
use crate::containerd::spec::Workload;
use crate::disclosure::Schema;
use crate::launch::Launcher;
use crate::values::{Limits, Runtime};
use crate::workflow::Entry;

fn limits(settings: &Value) -> Limits {
    let mut limits = Limits::SCRIPT;
    for (key, value) in settings.as_object().unwrap() {
        limits.set(key, value).unwrap();
    }
    limits
}

fn manifest(script: &str, limits: &Limits) -> Value {
    let schema = &Schema::parse(json!({"type": "enum", "values": ["é", "\""]})).unwrap();
    let (name, image, volume, snapshot) = ("pod", "image", "claim", "a/b");
    let (created, is_empty) = (jiff::Timestamp::UNIX_EPOCH, false);
    Pod {
        name,
        created,
        image,
        volume,
        snapshot,
        is_empty,
        script,
        arguments: None,
        schema,
        limits,
    }
    .manifest()
}

#[test]
fn a_pod_sees_one_snapshot_and_runs_once_in_the_runtime_class() {
    let manifest = manifest("", &limits(&json!({"cpu-limit": 1.005, "memory-limit": "1g"})));
    let (spec, container) = (&manifest["spec"], &manifest["spec"]["containers"][0]);
    assert_eq!(manifest["metadata"]["labels"]["pinhole.dev/expires"], "5400");
    assert_eq!(spec["runtimeClassName"], "pinhole");
    assert_eq!(spec["restartPolicy"], "Never");
    assert_eq!(container["resources"]["limits"], json!({"memory": "1073741824", "cpu": "1005m"}));
    assert_eq!(
        container["volumeMounts"],
        json!([{"name": "snapshots", "mountPath": "/query/repo", "subPath": "a/b", "readOnly": true}])
    );
}

#[test]
fn the_runtime_reads_the_annotations_that_the_broker_writes() {
    let limits = limits(&json!({"timeout": 77}));
    let spec = json!({
        "annotations": manifest("", &limits)["metadata"]["annotations"],
        "root": {"path": "rootfs"},
        "process": {"args": ["true"]},
        "mounts": [{"destination": "/query/repo", "source": "/a", "options": ["rbind", "ro"]}],
    });
    let workload = Workload::parse("/".as_ref(), spec.to_string().as_bytes());
    let Ok(Workload::Enclave { image, .. }) = workload else { panic!("no enclave") };
    assert_eq!(image.limits, limits);
    assert_eq!(image.schema.written()["values"], json!(["é", "\""]));
}

#[test]
fn a_script_is_shielded_from_the_kubelets_expansion() {
    let manifest = manifest("print('$(HOME) $$')", &limits(&json!({})));
    assert_eq!(manifest["spec"]["containers"][0]["command"][5], "print('$$(HOME) $$$$')");
}

#[test]
fn limits_that_a_pod_cannot_carry_are_refused_by_name() {
    pod::check(&limits(&json!({"timeout": 2340, "cpu-limit": 1.005, "pids-limit": 128}))).unwrap();
    for (key, value) in [
        ("tmpfs-limit", json!("1g")),
        ("pids-limit", json!(64)),
        ("max-output-bytes", json!(100)),
        ("cpu-limit", json!(0.0125)),
        ("timeout", json!(2341)),
    ] {
        let error = pod::check(&limits(&json!({key: value}))).unwrap_err().to_string();
        assert!(error.contains(key), "{error}");
    }
}

#[test]
fn only_a_container_that_ended_with_status_0_has_a_reply() {
    let container = |state| json!({"status": {"containerStatuses": [{"state": state}]}});
    let failed = |why: &str| Progress::Failed(why.into());
    for (pod, expected) in [
        (json!({}), Progress::Pending(String::new())),
        (
            json!({"status": {"conditions": [{"reason": "Unschedulable", "message": "no node"}]}}),
            Progress::Pending("Unschedulable: no node".into()),
        ),
        (
            container(json!({"waiting": {"reason": "ErrImagePull"}})),
            Progress::Pending("ErrImagePull".into()),
        ),
        (container(json!({"waiting": {"reason": "ImagePullBackOff"}})), failed("ImagePullBackOff")),
        (container(json!({"running": {}})), Progress::Running),
        (container(json!({"terminated": {"exitCode": 0}})), Progress::Released),
        (container(json!({"terminated": {"exitCode": 128, "reason": "X"}})), failed("X")),
        (json!({"status": {"phase": "Failed", "reason": "Evicted"}}), failed("Evicted")),
        (json!({"metadata": {"deletionTimestamp": "now"}}), failed("it was deleted")),
    ] {
        assert_eq!(pod::progress(&pod), expected, "{pod}");
    }
}

#[test]
fn gvisor_is_refused_before_the_cluster_is_asked_anything() {
    let snapshots = tempfile::tempdir().unwrap();
    let cluster = super::Cluster::new("pinhole", "image", "volume", snapshots.path()).unwrap();
    let entry = Entry { runtime: Runtime::Gvisor, ..Entry::new([].into(), None) };
    let fault = cluster.prepare(&entry, Default::default(), 1).err().unwrap().to_string();
    assert!(fault.contains("`runtime: gvisor`") && fault.contains("--kubernetes"), "{fault}");
}
