//! `enclave_rehearse`.

use serde_json::{Value, json};

use crate::support::mcp::tool_call;
use crate::support::{World, boolean, eventually};
use crate::{REPO, SCRIPT, asking, serve};

const REHEARSE: &str = "enclave_rehearse";

fn rehearsal(script: &str, files: Value) -> Value {
    json!({"schema": boolean(), "script": script, "files": files})
}

#[test]
fn a_rehearsal_shows_everything_under_the_entry_s_own_limits_and_costs_nothing() {
    let world = World::new(&[(REPO, "confidential")], "max-output-bytes: 100");
    let mut client = serve(&world);
    let mut rehearse =
        |script| client.tool(REHEARSE, &rehearsal(script, json!({"src/a b.txt": "é\r\n"})));
    let read =
        "import sys\nsys.stderr.buffer.write(open('repo/src/a b.txt', 'rb').read())\nprint('true')";
    assert_eq!(
        rehearse(read),
        json!({"status": "ok", "result": true, "stdout": "true\n", "stderr": "é\r\n"})
    );
    let wrong = rehearse("print(True)");
    assert!(
        wrong["stdout"] == "True\n" && wrong["cause"].as_str().unwrap().contains("JSON"),
        "{wrong}"
    );
    let written = rehearse("open('repo/new', 'w')");
    assert!(
        written["stderr"].as_str().unwrap().contains("Read-only") && written["status"] == "error"
    );

    let flood = rehearse("import sys\nprint('x' * 10**6)\nsys.exit('y' * 10**7 + 'end')");
    let [stdout, stderr] = ["stdout", "stderr"].map(|key| flood[key].as_str().unwrap());
    assert!((stdout.len(), stderr.len()) == (101, 8192) && stderr.ends_with("yend\n"));
    assert_eq!(world.report().len(), 0);
    assert_eq!(world.path("state/rehearsals").read_dir().unwrap().count(), 0);
}

#[test]
fn bad_files_are_refused_by_name_and_a_run_has_sixty_four() {
    let world = World::new(&[(REPO, "confidential")], "");
    let mut client = serve(&world);
    let mut cause =
        |files| client.tool(REHEARSE, &rehearsal("print('true')", files))["cause"].take();
    let many = |count| Value::from_iter((0..count).map(|n: u32| (n.to_string(), "x".repeat(4096))));
    for (files, said) in [
        (json!({"../out": ""}), "not a relative path"),
        (json!({"/etc/out": ""}), "not a relative path"),
        (json!({"a//b": ""}), "not a relative path"),
        (json!({"a": "", "a/b/c": ""}), "both a file and a folder"),
        (json!({"a": 1}), "path → text"),
        (json!({"a": "x".repeat((1 << 20) + 1)}), "1 MiB"),
        (many(257), "256 files"),
    ] {
        assert!(cause(files).as_str().unwrap().contains(said), "{said}");
    }
    let ledger = rusqlite::Connection::open(world.path("state/ledger.db")).unwrap();
    ledger.execute("UPDATE runs SET rehearsals = rehearsals + 63", []).unwrap();
    assert_eq!(cause(many(256)), json!(null));
    assert_eq!(cause(json!({})), "all 64 rehearsals of this run are used");
}

#[test]
fn neither_a_rehearsal_nor_a_check_runs_until_a_metered_call_is_released() {
    let world = World::new(&[(REPO, "internal")], "");
    let mut client = serve(&world);
    client.send(tool_call(1, SCRIPT, &asking("import time\ntime.sleep(0.4)\nprint('true')")));
    eventually("the charge", || (world.report().len() == 1).then_some(()));
    client.send(tool_call(2, REHEARSE, &rehearsal("print('true')", json!({}))));
    assert_eq!(client.response(2)["result"]["structuredContent"]["status"], "ok");
    assert!(world.report()[0]["bucketMs"].is_u64());

    // The turn is the run's, so another process's call holds it too.
    let call = world.start_call(&[], &asking("import time\ntime.sleep(0.4)\nprint('true')"));
    eventually("the charge", || (world.report().len() == 2).then_some(()));
    let advice = client.tool("enclave_quote", &asking("print("))["advice"].take();
    assert!(world.report()[1]["bucketMs"].is_u64() && advice.as_str().unwrap().contains("line 1"));
    crate::support::finish(call).succeeds();
}
