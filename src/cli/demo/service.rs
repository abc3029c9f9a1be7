//! The owner's service, through the real `serve`, `call --remote` and the owner's commands.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::REPO;
use super::issuer::Issuer;
use crate::cli::itself::{self, Server, finish};
use crate::cli::output::{BAD, BOLD, DIM, GOOD, say};

const CAP: &str = "18/30d";
const USES: &str = r#"import json
package = json.load(open("/query/arguments.json"))["package"]
print(json.dumps(package + "==" in open("/query/repo/requirements.txt").read()))"#;
const OWN_SCRIPT: &str =
    r#"print(str("flask==3." in open("repo/requirements.txt").read()).lower())"#;
const NAMED: &[&str] = &["--question", "uses", "--argument", "package=paylib"];
const OWN: &[&str] = &["--schema", r#"{"type":"boolean"}"#, "--script", OWN_SCRIPT];

/// What `call --remote` ended with.
#[derive(PartialEq)]
enum Got {
    Answer,
    Refusal,
    NoReply,
}

pub fn show(folder: &Path, source: &Path) -> Result<bool> {
    let owner = |arguments: &[&str]| {
        let mut pinhole = itself::pinhole();
        pinhole.args(arguments).args(["--state", "state", "--workflow", "workflow.yml"]);
        pinhole.arg(format!("--source={REPO}={}", source.display())).current_dir(folder);
        pinhole
    };
    let save = |callers: &[&Value]| fs::write(folder.join("workflow.yml"), workflow(callers));
    let issuer = Issuer::start()?;
    let made: Value = finish(&mut owner(&["token", "--json"]))?.parse()?;
    let token = made["token"].as_str().context("no token was made")?;
    let ci = json!({"name": "ci", "oidc": issuer.settings(), "repos": [REPO], "ask": ["uses"]});
    let laptop = json!({
        "name": "laptop", "token-sha256": made["tokenSha256"],
        "repos": [REPO], "ask": ["script"], "approve": ["script"],
    });
    fs::write(folder.join("uses.py"), USES)?;
    save(&[&ci, &laptop])?;

    say!("The owner serves {REPO}, with a cap of {CAP}: 18 bits in any 30 days, for everyone.")?;
    say!("The caller ci may ask one named question. The caller laptop may send its own")?;
    say!("scripts, if the owner approves. Neither can read the repository.")?;
    let mut server = Server::start(owner(&["serve", "--http=127.0.0.1:0", "--allow-unlimited"]))?;
    let url = server.wait_for("serving ")?;
    let ask = |bearer: &str, request: &[&str]| ask(&url, bearer, request);

    say!("\n{BOLD}1. A run of ci asks whether it uses paylib, for 6 bits.{BOLD:#}")?;
    let mut held = ask(&issuer.token(1), NAMED)? == Got::Answer;

    say!("\n{BOLD}2. laptop sends a script.{BOLD:#}")?;
    held &= ask(token, OWN)? == Got::Refusal;
    let waiting: Value = finish(&mut owner(&["approvals", "--json"]))?.parse()?;
    let id = waiting["id"].as_str().context("no request is waiting")?;
    say!("\n{BOLD}3. The owner approves it, and laptop sends it again.{BOLD:#}")?;
    say!("   {DIM}$ pinhole approve {id}{DIM:#}")?;
    quote(&finish(&mut owner(&["approve", id]))?)?;
    held &= ask(token, OWN)? == Got::Answer;

    say!(
        "\n{BOLD}4. Two more runs of ci ask. Each has a fresh budget, but not a fresh cap.{BOLD:#}"
    )?;
    held &= ask(&issuer.token(2), NAMED)? == Got::Answer;
    held &= ask(&issuer.token(3), NAMED)? == Got::Refusal;

    say!("\n{BOLD}5. The owner removes laptop and sends SIGHUP. laptop asks again.{BOLD:#}")?;
    save(&[&ci])?;
    kill(Pid::from_raw(server.process.id().try_into()?), Signal::SIGHUP)?;
    server.wait_for("reloaded the workflow")?;
    held &= ask(token, OWN)? == Got::NoReply;

    say!("\n{BOLD}6. The owner sees who learnt how much.{BOLD:#}")?;
    say!("   {DIM}$ pinhole runs{DIM:#}")?;
    quote(&finish(&mut owner(&["runs"]))?)?;
    if held {
        say!("\nThe cap held over all runs and callers. Next: pinhole init --service OWNER/NAME")?;
    }
    Ok(held)
}

fn workflow(callers: &[&Value]) -> String {
    let repo = json!({"repo": REPO, "sensitivity": "confidential", "cap": CAP});
    let workflow = json!({
        "enclaves": [{"script": {}, "repos": [repo]}],
        "questions": {"uses": {
            "about": "Whether the repository uses the package",
            "script": "uses.py",
            "arguments": {"package": {"type": "string", "maxLength": 100}},
            "schema": {"type": "boolean"},
        }},
        "service": {"callers": callers},
    });
    workflow.to_string()
}

fn ask(url: &str, bearer: &str, request: &[&str]) -> Result<Got> {
    let mut call = itself::pinhole();
    call.args(["call", "--remote", url, "--repo", REPO]).args(request);
    let output = call.env("PINHOLE_TOKEN", bearer).output()?;
    let got = match output.status.code() {
        Some(0) => Got::Answer,
        Some(1) => Got::Refusal,
        _ => Got::NoReply,
    };
    let style = if got == Got::Answer { GOOD } else { BAD };
    for reply in String::from_utf8_lossy(&output.stdout).lines() {
        say!("   {style}{reply}{style:#}")?;
    }
    quote(&String::from_utf8_lossy(&output.stderr))?;
    Ok(got)
}

fn quote(printed: &str) -> std::io::Result<()> {
    printed.lines().filter(|line| !line.is_empty()).try_for_each(|line| say!("   {line}"))
}
