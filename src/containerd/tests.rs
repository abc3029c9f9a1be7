use std::path::Path;
use std::time::Duration;

use containerd_shim_protos::bootstrap_api::BootstrapParams;
use containerd_shim_protos::protobuf::Message;
use containerd_shim_protos::protobuf::well_known_types::any::Any;
use serde_json::{Value, json};

use super::invocation::{Flags, socket_address, start_options};
use super::spec::Workload;
use crate::shim::Image;
use crate::values::Limits;

fn snapshot(options: &[&str]) -> Value {
    json!({"destination": "/query/repo", "type": "bind", "source": "/srv/a", "options": options})
}

fn spec() -> Value {
    json!({
        "root": {"path": "rootfs"},
        "process": {"args": ["python3", "-c", "print('true')"]},
        "mounts": [snapshot(&["rbind", "ro"])],
        "annotations": {"pinhole.dev/schema": r#"{"type":"boolean"}"#},
    })
}

fn parse(spec: &Value) -> anyhow::Result<Workload> {
    Workload::parse(Path::new("/bundle"), spec.to_string().as_bytes())
}

fn image(spec: &Value) -> Image {
    match parse(spec).unwrap() {
        Workload::Enclave { image, .. } => *image,
        Workload::Pause => panic!("taken for a pause container"),
    }
}

#[track_caller]
fn assert_refused(spec: &Value, expected: &str) {
    let error = format!("{:#}", parse(spec).err().expect("accepted"));
    assert!(error.contains(expected), "{error}");
}

#[test]
fn only_root_command_snapshot_and_schema_are_taken_from_a_privileged_spec() {
    let mut spec = spec();
    spec["process"]["user"] = json!({"uid": 0, "gid": 0});
    spec["process"]["env"] = json!(["TOKEN=secret"]);
    spec["process"]["capabilities"] = json!({"bounding": ["CAP_SYS_ADMIN"]});
    spec["hooks"] = json!({"prestart": [{"path": "/bin/sh"}]});
    spec["linux"] = json!({"namespaces": [], "devices": [{"path": "/dev/kvm"}]});
    spec["mounts"] = json!([
        {"destination": "/query", "source": "/srv/shared", "options": ["rbind", "rw"]},
        snapshot(&["rbind", "rprivate", "ro"]),
        {"destination": "/query/repo/out", "source": "/srv/out", "options": ["rbind", "rw"]},
    ]);

    let Image { rootfs, snapshot, command, schema, limits } = image(&spec);
    assert_eq!(rootfs, Path::new("/bundle/rootfs"));
    assert_eq!(snapshot, Path::new("/srv/a"));
    assert_eq!(command, ["python3", "-c", "print('true')"]);
    assert_eq!(schema.written(), &json!({"type": "boolean"}));
    assert_eq!(limits, Limits::SCRIPT);
}

#[test]
fn limits_come_from_resources_and_the_timeout_annotation() {
    let mut spec = spec();
    spec["annotations"]["pinhole.dev/timeout"] = json!("45");
    spec["linux"]["resources"] = json!({
        "memory": {"limit": 1 << 27},
        "pids": {"limit": 16},
        "cpu": {"quota": 25_000, "period": 50_000, "shares": 2},
    });
    let expected = Limits {
        timeout: Duration::from_secs(45),
        memory_bytes: 1 << 27,
        pids: 16,
        cpus: 0.5,
        ..Limits::SCRIPT
    };
    assert_eq!(image(&spec).limits, expected);
}

#[test]
fn unlimited_means_the_default() {
    let mut spec = spec();
    spec["linux"]["resources"] =
        json!({"memory": {"limit": -1}, "pids": {"limit": 0}, "cpu": {"quota": -1, "period": 0}});
    assert_eq!(image(&spec).limits, Limits::SCRIPT);
}

#[test]
fn bad_annotations_are_refused_by_name() {
    for (key, value, expected) in [
        ("pinhole.dev/schema", "boolean", "pinhole.dev/schema is not JSON"),
        ("pinhole.dev/schema", r#"{"type":"boolean","type":"string"}"#, "repeated key"),
        ("pinhole.dev/schema", r#"{"type":"float"}"#, "pinhole.dev/schema is invalid"),
        ("pinhole.dev/timeout", "0", "pinhole.dev/timeout is invalid"),
        ("pinhole.dev/timeout", "4741", "from 1 to 4740"),
        ("pinhole.dev/timout", "5", r#"unknown annotation "pinhole.dev/timout""#),
        ("io.kubernetes.container.restartCount", "1", "restartPolicy: Never"),
        ("io.kubernetes.cri.sandbox-id", "../other", "no container's ID"),
        ("io.kubernetes.cri.sandbox-id", "..", "no container's ID"),
    ] {
        let mut spec = spec();
        spec["annotations"][key] = json!(value);
        assert_refused(&spec, expected);
    }
}

#[test]
fn each_missing_part_is_named() {
    for (part, expected) in [
        ("annotations", "pinhole.dev/schema is missing"),
        ("mounts", "one mount at /query/repo"),
        ("process", "no command"),
        ("root", "no root"),
    ] {
        let mut spec = spec();
        spec.as_object_mut().unwrap().remove(part);
        assert_refused(&spec, expected);
    }
}

#[test]
fn the_snapshot_is_one_read_only_bind() {
    for (mounts, expected) in [
        (json!([snapshot(&["rbind"])]), "is writable"),
        (json!([snapshot(&["rbind", "ro", "rw"])]), "is writable"),
        (json!([snapshot(&["ro"])]), "must bind a folder"),
        (json!([snapshot(&["rbind", "ro"]), snapshot(&["rbind", "ro"])]), "one mount"),
    ] {
        let mut spec = spec();
        spec["mounts"] = mounts;
        assert_refused(&spec, expected);
    }
}

#[test]
fn a_pause_container_needs_no_question() {
    let spec = json!({"annotations": {"io.kubernetes.cri.container-type": "sandbox"}});
    assert!(matches!(parse(&spec), Ok(Workload::Pause)));
}

#[test]
fn both_ways_of_starting_a_shim_give_the_events_address() {
    let address = |input: &[u8]| {
        let flags = Flags { id: "task".into(), ..Default::default() };
        start_options(flags, input, "from the environment".into()).containerd_ttrpc_address
    };
    let runtime_options = Any { type_url: "runtimeoptions.v1.Options".into(), ..Any::new() };
    let parameters = BootstrapParams {
        instance_id: "task".into(),
        containerd_ttrpc_address: "from the input".into(),
        ..Default::default()
    };
    assert_eq!(address(b""), "from the environment");
    assert_eq!(address(&runtime_options.write_to_bytes().unwrap()), "from the environment");
    assert_eq!(address(&parameters.write_to_bytes().unwrap()), "from the input");
}

#[test]
fn containerds_flags_name_a_socket_for_each_container() {
    let line = "-namespace k8s.io -address /run/c.sock -publish-binary /bin/c -id a -debug start";
    let parse = |line: &str| Flags::parse(&Vec::from_iter(line.split(' ').map(Into::into)));
    let flags = parse(line).unwrap();
    assert_eq!(flags.action, "start");
    let mut options = start_options(flags, b"", String::new());
    // The SHA-256 of /run/c.sock/k8s.io/a, which is the name that containerd's own shims use.
    let name = "a8ccbaeb724409ac9e5838d04ee58911fb6b4cb658c9a18069d8c2c6b05ad89e";
    assert_eq!(socket_address(&options), format!("unix:///run/containerd/s/{name}"));
    options.socket_dir = Some("/run/other/".into());
    assert_eq!(socket_address(&options), format!("unix:///run/other/{name}"));

    assert_eq!(parse("-id a -bundle /b delete").unwrap().action, "delete");
    assert!(parse("-v").unwrap().version && parse("--version").unwrap().version);
    assert!(parse("-invented start").is_err());
}
