//! The JSON that commands print, with their exit statuses.

use std::fs;

use serde_json::{Value, json};

use crate::support::{World, boolean, entry, request};
use crate::{BOOLEAN, REPO, pinned, set, types, world};

fn printed(world: &World, args: &[&str]) -> Value {
    let ran = world.run(args);
    let values = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>();
    json!({"exit": ran.code, "stdout": Value::from_iter(values.map(Result::unwrap))})
}

#[test]
fn check() {
    let world = world();
    let agent = "agent: {model: claude-x, max-model-tokens: 100, tools: {github: \
                 {allowed: [list_issues, issue_read], allowed-repos: [acme/private]}}}";
    let repos = [(REPO, "internal"), ("acme/open", "trusted"), ("acme/vault", "sealed")];
    let limits = "timeout: 45\nmemory-limit: 1g\ntmpfs-limit: 2M\ncpu-limit: 0.5\npids-limit: 9";
    let entries = entry("script:", &repos, limits) + &entry(agent, &repos[..1], "");
    world.workflow(&format!("enclaves:\n{entries}safe-outputs: {{add-comment: }}"));
    let mut checked = printed(&world, &["check", "--json"])["stdout"][0].take();
    // Sentences for people.
    checked["primary"] = types(&checked["primary"]);
    pinned("check", checked);
}

#[test]
fn quote() {
    let world = world();
    let schemas = [
        BOOLEAN,
        r#"{"type":"integer","minimum":1,"maximum":6}"#,
        r#"{"type":"object","properties":{"a":{"enum":["x","y","z"]},"b":{"const":1}}}"#,
        r#"{"type":"string"}"#,
        r#"{"type":"number"}"#,
    ];
    let quotes = ["standard", "exact"].into_iter().flat_map(|accounting| {
        schemas.map(|schema| {
            let args = ["quote", schema, "--json", "--accounting", accounting];
            (format!("{accounting} {schema}"), printed(&world, &args))
        })
    });
    pinned("quote", quotes.collect());
}

#[test]
fn sweep_report_and_audit() {
    let world = world();
    let script = "print('true')";
    let sweep = printed(&world, &["sweep", "--json", "--schema", BOOLEAN, "--script", script]);
    let mut seen = json!({"sweep": sweep, "report": world.report()});
    seen["sweep"]["stdout"][2]["refusal"] = types(&seen["sweep"]["stdout"][2]["refusal"]);
    for row in seen["report"].as_array_mut().unwrap() {
        row["bucketMs"] = types(&row["bucketMs"]);
    }

    // A call that is answered, one that fails, and one that is refused.
    for (run, script) in [("a", script), ("b", "raise SystemExit(3)"), ("b", script)] {
        world.call(&["--run", run], &request(REPO, boolean(), script));
        for line in world.run(&["audit", "--json", "--run", run]).lines() {
            let event = line["event"].as_str().unwrap();
            // The shim speaks only on some hosts, to warn.
            if event != "shim" {
                seen[format!("audit {run} {event}")] = types(&line);
            }
        }
    }
    pinned("sweep-report-audit", seen);
}

#[test]
fn doctor() {
    let found = printed(&world(), &["doctor", "--json"]);
    let findings = &found["stdout"][0];
    let names = |list: &str| {
        set(findings[list].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()))
    };
    let seen = json!({
        "exit": found["exit"],
        "ok": findings["ok"],
        "host": names("host"),
        "a row of host": types(&findings["host"][0]),
        "probes": names("probes"),
        "a row of probes": types(&findings["probes"][0]),
    });
    pinned("doctor", seen);
}

#[test]
fn bundle() {
    let world = world();
    let request = ["--repo", REPO, "--schema", BOOLEAN, "--script", "print('true')"];
    let digest = world.run(&[&["bundle", "--out", "out"], &request[..]].concat());
    assert!(digest.succeeds().stdout.starts_with("sha256:"), "{digest:?}");
    let manifest = fs::read(world.path("work/out/manifest.json")).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    for file in manifest["files"].as_object().unwrap().keys() {
        assert!(world.path("work/out").join(file).is_file(), "{file}");
    }
    let seen = json!({
        "types": types(&manifest),
        "version": manifest["version"],
        "kind": manifest["kind"],
        "snapshot": manifest["snapshot"],
        "script": manifest["files"]["script.py"],
    });
    pinned("bundle", seen);
}
