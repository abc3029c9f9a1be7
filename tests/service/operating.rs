//! Starting, reloading, watching and stopping.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::service::{Service, Told};
use crate::support::{CANARY, TRUE, eventually, finish, host, start};
use crate::{ASK, HELD, Owner, REPO, SCRIPT, asking, everything, has_file};

#[test]
fn it_is_ready_only_once_all_is_staged() {
    let mut owner = Owner::new("64/30d");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    owner.world.source(REPO, &format!("http://{}/billing.git", silent.local_addr().unwrap()));
    owner.save();
    let mut service = Service::spawn(owner.world.pinhole(&["serve"]));
    let fetch = silent.accept().unwrap();
    assert_eq!((service.admin("/healthz").0, service.admin("/readyz").0), (200, 503));
    drop((fetch, silent));
    assert_eq!(service.process.wait().unwrap().code(), Some(2));
    eventually("the reason", || service.log().contains("cannot stage acme/billing").then_some(()));
    assert!(!service.log().contains("serving"));
}

#[test]
fn a_removed_caller_loses_its_waiting_calls_but_not_the_one_that_it_paid_for() {
    let mut owner = Owner::new("64/30d");
    let mut service = owner.serve();
    let client = service.client("a");
    let admitted = client.send(SCRIPT, &asking(HELD));
    owner.held(1);
    let waiting = client.send(ASK, &has_file(REPO, "README.md"));
    // The response starts once the request has been let in.
    waiting.peek(&mut [0]).unwrap();
    owner.callers().clear();
    owner.reload(&mut service);
    assert_eq!(client.status(), 401);
    owner.let_go(1);
    Told::read(admitted).answers(true);
    Told::read(waiting).is_refused("no longer valid");
    assert_eq!(owner.charges(), 1);
}

#[test]
fn a_bad_file_changes_nothing_and_a_good_one_can_add_a_repository() {
    let mut owner = Owner::new("64/30d");
    let added = owner.workflow["enclaves"][0]["repos"].as_array_mut().unwrap().remove(0);
    let mut service = owner.serve();
    owner.add("b", everything());
    for (attempt, (script, workflow, said)) in (1..).zip([
        (crate::HAS_FILE, "enclaves: [".to_owned(), "workflow.md:"),
        (
            crate::HAS_FILE,
            json!({"enclaves": owner.workflow["enclaves"]}).to_string(),
            "has no `service`",
        ),
        (
            "import yaml",
            owner.workflow.to_string(),
            "has-file: line 1: there is no module named 'yaml'",
        ),
    ]) {
        owner.world.write("has_file.py", script);
        owner.world.workflow(&workflow);
        service.signal(Signal::SIGHUP);
        let fault = service.wait_for("the reload failed, and changed nothing", attempt);
        assert!(fault.contains(said), "{fault}");
        assert_eq!((service.client("a").status(), service.client("b").status()), (200, 401));
    }
    owner.world.write("has_file.py", crate::HAS_FILE);
    owner.workflow["enclaves"][0]["repos"].as_array_mut().unwrap().push(added);
    owner.reload(&mut service);
    service.client("b").tool(ASK, &has_file(REPO, "README.md")).answers(true);
}

#[test]
fn it_serves_https_and_takes_a_renewed_certificate_at_a_reload() {
    let owner = Owner::new("64/30d");
    let issue = |trusted: &str| {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        owner.world.write("work/key.pem", issued.signing_key.serialize_pem());
        owner.world.write("work/cert.pem", issued.cert.pem());
        owner.world.write(trusted, issued.cert.pem())
    };
    let first = issue("first.pem");
    owner.save();
    let serve = owner.world.pinhole(&["serve", "--tls-cert=cert.pem", "--tls-key=key.pem"]);
    let mut service = Service::start(serve);
    let url = format!("https://{}/mcp", service.address);
    let ask = |trusted| {
        let mut call = owner.world.pinhole(&["call", "--remote", &url]);
        call.env("PINHOLE_TOKEN", "a").env("SSL_CERT_FILE", trusted);
        finish(start(&mut call, &has_file(REPO, "README.md").to_string()))
    };
    ask(&first).is(0, TRUE);

    let second = issue("second.pem");
    service.reload();
    ask(&first).is(2, "").says("certificate");
    ask(&second).is(0, TRUE);
}

#[test]
fn sigterm_finishes_the_open_turn_and_leaves_each_database_whole() {
    let owner = Owner::new("64/30d");
    let mut service = owner.serve();
    drop((service.client("a").send(SCRIPT, &asking(HELD)), owner.held(1)));
    service.signal(Signal::SIGTERM);
    service.wait_for("stopping", 1);
    assert_eq!(service.admin("/readyz").0, 503);
    owner.let_go(1);
    assert!(service.process.wait().unwrap().success());
    for name in ["ledger.db-wal", "private-log.db-wal"] {
        let _ = std::fs::remove_file(owner.world.path("state").join(name));
    }
    owner.serve().client("a").tool(SCRIPT, &asking(HELD)).answers(true);
    assert_eq!((owner.charges(), owner.world.audit().len()), (1, 2));
}

#[test]
fn metrics_change_only_at_admission_and_release() {
    let owner = Owner::new("64/30d");
    let mut service = owner.serve();
    let client = service.client("a");
    assert_eq!(service.admin("/readyz").0, 200);
    let open = client.send(SCRIPT, &asking(HELD));
    owner.held(1);
    let admitted = service.admin("/metrics").1;
    assert!(admitted.contains("pinhole_open_turns 1"), "{admitted}");
    owner.let_go(1);
    let released = eventually("the release", || {
        let now = service.admin("/metrics").1;
        (now != admitted).then_some(now)
    });
    let marks = owner.ledger().query_row("SELECT count(mark) FROM calls", [], |row| row.get(0));
    assert_eq!(marks, Ok(1), "{released}");
    Told::read(open).answers(true);
    let released = service.admin("/metrics").1;
    for line in [
        r#"pinhole_calls_total{caller="a",status="ok"} 1"#,
        r#"pinhole_repo_bits_total{repo="acme/billing"} 6"#,
        "pinhole_open_turns 0",
    ] {
        assert!(released.contains(line), "{released}");
    }
    assert!(!service.log().contains(CANARY));
}

#[test]
fn its_enclaves_have_the_lowest_cpu_weight() {
    let owner = Owner::new("64/30d");
    let service = owner.serve();
    let _open = service.client("a").send(SCRIPT, &asking(HELD));
    let cgroups = host::cgroups(owner.held(1)[0]);
    let read = |name| cgroups.iter().find_map(|it| std::fs::read_to_string(it.join(name)).ok());
    match (read("cpu.shares"), read("cpu.weight")) {
        (Some(shares), _) => assert_eq!(shares.trim(), "2"),
        (_, Some(weight)) => assert_eq!(weight.trim(), "1"),
        _ => assert!(service.log().contains("cgroup"), "there is no weight, and no warning"),
    }
}

#[test]
fn a_snapshot_that_an_open_run_lacks_is_staged_in_the_background() {
    let mut owner = Owner::new("500/30d");
    let mut service = owner.serve();
    let client = service.client("a");
    client.tool(ASK, &has_file(REPO, ".git")).answers(false);

    // The reload stages only the newer commit, and the run keeps the older.
    owner.world.repo(REPO, &[("newer", "")]);
    owner.repo()["history"] = json!(true);
    owner.reload(&mut service);
    let request = has_file(REPO, ".git/HEAD");
    client.tool(ASK, &request).is_refused("unavailable");
    eventually("it is staged", || {
        Some(client.tool(ASK, &request)).filter(|it| it.reason.is_empty())
    })
    .answers(true);
    client.tool(ASK, &has_file(REPO, "newer")).answers(false);
    assert_eq!(owner.charges(), 3);
}

#[test]
fn an_address_that_cannot_be_used_is_reported_before_anything_is_staged() {
    let owner = Owner::new("64/30d");
    owner.save();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for address in [&taken.local_addr().unwrap().to_string(), "8080"] {
        owner.world.run(&["serve", "--http", address]).is(2, "").says("cannot listen on");
        assert!(!owner.world.path("state/snapshots").join(REPO).exists());
    }
}
