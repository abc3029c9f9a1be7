//! The annotations of the containerd runtime. The test plays containerd's part of the protocol.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use containerd_shim_protos::api::{ConnectRequest, ConnectResponse, CreateTaskRequest};
use containerd_shim_protos::api::{StartRequest, WaitRequest};
use containerd_shim_protos::bootstrap_api::BootstrapParams;
use containerd_shim_protos::protobuf::Message;
use containerd_shim_protos::ttrpc::{self, Client};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{ERROR, TRUE, World, finish, host, program, start};
use crate::{BOOLEAN, world};

const ID: &str = "question";

/// One container's shim, killed when dropped.
struct Runtime {
    client: Client,
    bundle: tempfile::TempDir,
}

impl Runtime {
    fn start() -> Self {
        let bundle = tempfile::tempdir().unwrap();
        let path = |name| bundle.path().join(name).into_os_string().into_string().unwrap();
        fs::write(path("log"), "").unwrap();
        let parameters = BootstrapParams {
            instance_id: ID.into(),
            namespace: "test".into(),
            containerd_ttrpc_address: path("nobody-listens"),
            socket_dir: Some(path("s")),
            ..Default::default()
        };
        fs::write(path("parameters"), parameters.write_to_bytes().unwrap()).unwrap();
        let beside = Some(program().with_file_name("containerd-shim-pinhole-v1"));
        let built = env!("CARGO_BIN_EXE_containerd-shim-pinhole-v1").into();
        let started = Command::new(beside.filter(|path| path.exists()).unwrap_or(built))
            .args(["-namespace", "test", "-id", ID, "start"])
            .current_dir(&bundle)
            .stdin(fs::File::open(path("parameters")).unwrap())
            .output()
            .unwrap();
        assert!(started.status.success(), "{started:?}");
        let client = Client::connect(str::from_utf8(&started.stdout).unwrap()).unwrap();
        Self { client, bundle }
    }

    fn ask(&self, method: &str, message: impl Message) -> ttrpc::Result<Vec<u8>> {
        let request = ttrpc::Request {
            service: "containerd.task.v2.Task".into(),
            method: method.into(),
            payload: message.write_to_bytes().unwrap(),
            ..Default::default()
        };
        Ok(self.client.request(request)?.payload)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let connected = self.ask("Connect", ConnectRequest::new()).unwrap();
        let pid = ConnectResponse::parse_from_bytes(&connected).unwrap().shim_pid;
        host::signal(pid, Signal::SIGKILL);
    }
}

/// The container's log, or why it was not created.
fn run(world: &World, annotations: Value, script: &str) -> Result<String, String> {
    let runtime = Runtime::start();
    let bundle = runtime.bundle.path();
    let spec = json!({
        "root": {"path": image(world)},
        "process": {"args": ["python3", "-c", script]},
        "mounts": [
            {"destination": "/query/repo", "source": world.path("source"), "options": ["rbind", "ro"]},
        ],
        "annotations": annotations,
    });
    fs::write(bundle.join("config.json"), spec.to_string()).unwrap();
    let create = CreateTaskRequest {
        id: ID.into(),
        bundle: bundle.to_str().unwrap().into(),
        stdout: format!("file://{}/stdout", bundle.display()),
        ..Default::default()
    };
    runtime.ask("Create", create).map_err(|refusal| refusal.to_string())?;
    runtime.ask("Start", StartRequest { id: ID.into(), ..Default::default() }).unwrap();
    runtime.ask("Wait", WaitRequest { id: ID.into(), ..Default::default() }).unwrap();
    Ok(fs::read_to_string(bundle.join("stdout")).unwrap().trim_end().into())
}

/// The root file system that Pinhole built in this world, which serves as an image.
fn image(world: &World) -> PathBuf {
    let pools = fs::read_dir(world.path("state/rootfs")).unwrap();
    let mut roots = pools.map(|pool| pool.unwrap().path().join("original"));
    roots.find(|root| root.exists()).unwrap()
}

#[test]
fn the_schema_and_the_timeout_come_from_their_annotations() {
    let world = world();
    let chmod = Command::new("chmod").arg("-R").arg("a+rX").arg(world.path("source")).status();
    assert!(chmod.unwrap().success());
    // This builds the root. It also tells whether the user has a cgroup, which the runtime needs.
    let launch = json!({
        "version": 1, "kind": "script", "snapshot": world.path("source"),
        "schema": {"type": "boolean"}, "script": "print('true')",
    });
    let mut shim = world.pinhole(&["shim", "run"]);
    let trial = finish(start(shim.env_remove("PINHOLE_ALLOW_UNLIMITED"), &launch.to_string()));
    let answered = if trial.stderr.contains("no cgroup") { ERROR } else { TRUE };

    let with = |schema: &str, timeout: &str, script| {
        run(&world, json!({"pinhole.dev/schema": schema, "pinhole.dev/timeout": timeout}), script)
    };
    let slow = "import time; time.sleep(2); print('true')";
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(with(BOOLEAN, "4740", slow).unwrap(), answered));
        scope.spawn(|| assert_eq!(with(BOOLEAN, "1", slow).unwrap(), ERROR));
        assert_eq!(with(r#"{"const":false}"#, "60", "print('true')").unwrap(), ERROR);
    });
    assert!(with(BOOLEAN, "4741", slow).unwrap_err().contains("pinhole.dev/timeout"));
    assert!(run(&world, json!({}), slow).unwrap_err().contains("pinhole.dev/schema"));
}
