//! Turns, and the replies that are kept.

use std::io::Read;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::service::Told;
use crate::support::{boolean, commit, eventually, request};
use crate::{ASK, HELD, OTHER, Owner, REPO, SCRIPT, asking, bits_left, everything, has_file};

const RANDOM: &str = "import secrets\nprint(secrets.randbits(20))";

#[test]
fn the_same_request_gets_the_same_reply_for_nothing_but_only_for_its_own_caller() {
    let mut owner = Owner::new("200/30d");
    owner.add("b", everything());
    let mut service = owner.serve();
    let schema = json!({"type": "integer", "minimum": 0, "maximum": (1 << 20) - 1});
    let first = service.client("a").tool(SCRIPT, &request(REPO, schema, RANDOM));
    let respelt = json!({"script": RANDOM, "schema": {"maximum": (1 << 20) - 1, "minimum": 0, "type": "integer"}, "privateRepo": "Acme/Billing"});
    assert!(first.reply["result"].is_u64());
    assert_eq!((service.client("a").tool(SCRIPT, &respelt), owner.charges()), (first, 1));

    let kept = service.client("a").tool(SCRIPT, &respelt);
    drop(service);
    service = owner.serve();
    assert_eq!((service.client("a").tool(SCRIPT, &respelt), owner.charges()), (kept, 1));
    service.client("b").tool(SCRIPT, &respelt);
    assert_eq!(owner.charges(), 2);

    owner.callers()[0]["repos"] = json!([OTHER]);
    owner.callers()[1]["ask"] = json!(["has-file"]);
    owner.reload(&mut service);
    service.client("a").tool(SCRIPT, &respelt).is_refused("is not a repository");
    service.client("b").tool(SCRIPT, &respelt).is_refused("not allowed");
}

#[test]
fn a_lost_connection_cancels_nothing_and_a_repeat_waits_for_the_release() {
    let owner = Owner::new("64/30d");
    let service = owner.serve();
    let client = service.client("a");
    let lost = client.send(SCRIPT, &asking(HELD));
    owner.held(1);
    drop(lost);
    let repeats = [asking(HELD), request("ACME/billing", boolean(), HELD)];
    let repeats = repeats.map(|repeat| client.send(SCRIPT, &repeat));
    assert_eq!(bits_left(&client), 58);
    owner.let_go(1);
    repeats.into_iter().for_each(|repeat| Told::read(repeat).answers(true));
    assert_eq!(owner.charges(), 1);
}

#[test]
fn a_call_that_a_kill_interrupts_keeps_its_charge_and_never_runs_again() {
    let owner = Owner::new("64/30d");
    let service = owner.serve();
    let mut open = service.client("a").send(SCRIPT, &asking(HELD));
    owner.held(1);
    service.signal(Signal::SIGKILL);
    let mut received = String::new();
    let _ = open.read_to_string(&mut received);
    assert!(!received.contains("status"), "{received}");
    owner.held(0);

    let service = owner.serve();
    assert_eq!(service.client("a").tool(SCRIPT, &asking(HELD)).reply, json!({"status": "error"}));
    assert_eq!((owner.charges(), bits_left(&service.client("a"))), (1, json!(58)));
}

#[test]
fn a_full_queue_refuses_its_own_caller_and_delays_another_by_one_turn() {
    let mut owner = Owner::new("500/30d");
    owner.add("b", everything());
    let service = owner.serve();
    let (a, b) = (service.client("a"), service.client("b"));
    let held = a.send(SCRIPT, &asking(HELD));
    owner.held(1);
    let (sender, told) = std::sync::mpsc::channel();
    for number in 0..17 {
        let (sender, open) = (sender.clone(), a.send(ASK, &has_file(REPO, &number.to_string())));
        std::thread::spawn(move || drop(sender.send(crate::support::mcp::Http::read(open).1)));
    }
    let other = b.send(ASK, &has_file(OTHER, "payroll.txt"));
    Told::of(&told.recv().unwrap()["result"]).is_refused("16 calls are waiting");

    owner.let_go(1);
    Told::read(held).answers(true);
    Told::read(other).answers(true);
    let second = "SELECT repo FROM calls WHERE id = 2";
    assert_eq!(owner.ledger().query_row(second, [], |row| row.get(0)), Ok(OTHER.to_owned()));

    // Those that still wait are turned away, and cost nothing.
    service.signal(Signal::SIGTERM);
    let rest: Vec<_> = (0..16).map(|_| Told::of(&told.recv().unwrap()["result"])).collect();
    let turned_away = rest.iter().filter(|told| told.reason == "unavailable").count() as u32;
    assert!(turned_away > 0 && owner.charges() == 2 + 16 - turned_away, "{rest:?}");
}

#[test]
fn with_two_jobs_two_callers_have_a_turn_at_once_and_a_check_waits_for_both() {
    let mut owner = Owner::new("64/30d");
    owner.world.write("held.py", HELD);
    owner.workflow["questions"]["held"] = json!({"script": "held.py", "schema": boolean()});
    owner.workflow["service"]["jobs"] = json!(3);
    for name in ["b", "c"] {
        owner.add(name, json!({"repos": [REPO], "ask": ["held"]}));
    }
    let service = owner.serve();
    let held = json!({"privateRepo": REPO, "question": "held"});
    let open = ["b", "c"].map(|name| service.client(name).send(ASK, &held));
    owner.held(2);
    let quote = service.client("a").send("enclave_quote", &asking("print("));
    owner.let_go(2);
    assert_eq!(Told::read(quote).reply["admitted"], false);
    let released = owner.ledger().query_row("SELECT count(mark) FROM calls", [], |row| row.get(0));
    assert_eq!(released, Ok(2));
    open.into_iter().for_each(|call| Told::read(call).answers(true));
}

#[test]
fn a_sweep_pays_only_for_what_is_not_kept_and_tells_no_commit() {
    let owner = Owner::new("64/30d");
    let service = owner.serve();
    let client = service.client("a");
    client.tool(ASK, &has_file(OTHER, "payroll.txt")).answers(true);
    let sweep =
        json!({"repos": ["acme/*"], "question": "has-file", "arguments": {"name": "payroll.txt"}});
    let row = |repo, result| json!({"repo": repo, "status": "ok", "result": result});
    for _ in 0..2 {
        let rows = client.tool("enclave_sweep", &sweep).reply;
        assert_eq!(
            (rows, owner.charges()),
            (json!({"rows": [row(REPO, false), row(OTHER, true)]}), 2)
        );
    }
}

#[test]
fn a_run_keeps_its_commit_while_newer_ones_are_staged_in_the_background() {
    let mut owner = Owner::new("64/30d");
    owner.workflow["service"]["refresh"] = json!("1s");
    for name in ["b", "c"] {
        owner.add(name, everything());
    }
    let mut service = owner.serve();
    service.client("a").tool(ASK, &has_file(REPO, "README.md")).answers(true);
    let source = owner.world.write(&format!("repos/{REPO}/new"), "");
    let newer = commit(source.parent().unwrap());
    let staged = owner.world.path(&format!("state/snapshots/{REPO}"));
    let is_newest = |entry: std::fs::DirEntry| {
        entry.path().read_link().is_ok_and(|to| to.to_str().unwrap().contains(&newer))
    };
    eventually("the refresh", || staged.read_dir().unwrap().flatten().any(is_newest).then_some(()));

    std::fs::rename(source.parent().unwrap(), owner.world.path("gone")).unwrap();
    assert!(
        service.wait_for("cannot refresh acme/billing, so it stays at ", 1).starts_with(&newer)
    );
    service.client("a").tool(ASK, &has_file(REPO, "new")).answers(false);
    service.client("b").tool(ASK, &has_file(REPO, "new")).answers(true);
    drop(service);
    owner.serve().client("c").tool(ASK, &has_file(REPO, "new")).answers(true);
}
