//! What must hold of each reader of hostile input, whatever that input is.
//!
//! `fuzz/run` drives these with libFuzzer; `cargo test` replays `fuzz/seeds` through them.

#![forbid(unsafe_code)]

mod arguments;
mod bearer;
mod layer;
mod model;
mod oracle;
mod service;
mod tree;

use num_bigint::BigUint;
use serde_json::{Value, json};

pub use arguments::arguments;
pub use bearer::bearer;
pub use layer::layer;
pub use model::model_request;
pub use service::service_request;

use crate::disclosure::{Accounting, Count, Kind, LAST_MARK, Price, Reply, Request, Schema, json};
use crate::outputs::Allowed;
use crate::values::Limits;
use crate::workflow::engine::EngineSetup;
use crate::workflow::{Entry, Record, Settings, Unserved, Workflow};

/// A request has one reading, survives the log, and is priced for every outcome that it has.
pub fn request(data: &[u8]) {
    let value = json::parse(data).ok();
    assert_eq!(value, oracle::read(data));
    let Some(value) = value else { return };
    let kind = Kind::of(&value);
    let standard = Request::parse(&value, kind, Accounting::Standard);
    let request = match Request::parse(&value, kind, Accounting::Exact) {
        Ok(request) => request,
        Err(message) => {
            assert!(standard.is_err());
            return assert_printable(&message);
        }
    };

    let extras = ["deadlineMs", "fallback"].iter().filter(|&key| value.get(key).is_some()).count();
    assert_eq!(value.as_object().unwrap().len(), 3 + extras, "a member was ignored");
    assert_eq!(standard.is_ok(), extras == 0);
    let logged = request.to_json();
    assert_eq!(Request::parse(&logged, kind, Accounting::Exact).unwrap().to_json(), logged);
    assert_eq!(logged[kind.task_key()], value[kind.task_key()]);

    let expected = oracle::count(&value["schema"]);
    let answers = match request.schema.count() {
        Count::Exactly(answers) => answers,
        Count::Huge => return assert!(expected > BigUint::from(1u8) << 1024),
        Count::Unbounded => return,
    };
    assert_eq!(answers, expected);
    let replies = &answers + u8::from(value.get("fallback").is_none());
    let outcomes = replies * if value.get("deadlineMs").is_some() { 1u8 } else { 12 };
    let outcomes: Price = outcomes.to_string().parse().unwrap();
    for accounting in [Accounting::Standard, Accounting::Exact] {
        assert!(accounting.price(&answers, &request.terms) >= outcomes);
    }
}

/// The first line is a schema and the rest an output. The validator accepts exactly the schema's
/// values, and gives each one spelling.
pub fn output(data: &[u8]) {
    let mut parts = data.splitn(2, |&byte| byte == b'\n');
    let (Some(schema), Some(output)) = (parts.next(), parts.next()) else { return };
    let Ok(Ok(schema)) = json::parse(schema).map(Schema::parse) else { return };

    let answer = schema.validate(output, Limits::SCRIPT.output_bytes).ok();
    let value = oracle::read(output).filter(|_| output.len() <= Limits::SCRIPT.output_bytes);
    let expected = value.and_then(|value| oracle::spell(schema.written(), &value));
    let reply = Reply::from(answer.clone()).to_string();
    match expected {
        Some(result) => assert_eq!(reply, format!(r#"{{"status":"ok","result":{result}}}"#)),
        None => assert_eq!(reply, r#"{"status":"error"}"#),
    }
    assert_eq!(schema.validate_reply(reply.as_bytes()), answer, "the broker and shim disagree");
}

/// A workflow is refused at a place in the file, or is within every limit and can be recorded.
pub fn front_matter(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let workflow = match Workflow::parse("file", &text) {
        Ok(workflow) => workflow,
        Err(error) => {
            let message = error.to_string();
            let place: Vec<usize> =
                message.split(':').skip(1).take(2).flat_map(str::parse).collect();
            let lines = text.split(['\n', '\r']).count();
            assert!(matches!(place[..], [line, _] if (1..=lines + 1).contains(&line)), "{message}");
            return assert_printable(&message);
        }
    };

    for prompt in [None, Some(String::new())] {
        let record = Record { file: "file".into(), prompt, ..Record::default() };
        Settings::recorded(&workflow, record).iter().for_each(assert_closes);
    }
    let repos = workflow.repos();
    for kind in [Kind::Script, Kind::Agent] {
        assert!(workflow.entries.iter().filter(|entry| entry.kind() == kind).count() <= 1);
    }
    for entry in &workflow.entries {
        assert!(entry.repos.iter().all(|(name, repo)| repos[name] == repo));
        assert_bounded(entry);
    }
    let policy = |text: &str| json!(Workflow::parse("file", text).unwrap().entries);
    let expected: Value = json!(workflow.entries);
    assert_eq!(policy(&workflow.text), expected, "the recorded text reads differently");
    if workflow.text.ends_with('\n') && !workflow.entries.is_empty() {
        let with_body = format!("{}---\nWrite this.\n\nenclaves: []\n", workflow.text);
        assert_eq!(policy(&with_body), expected, "the Markdown body was read");
    }
}

/// Settings that are closed at the top offer nothing, with gh-aw's defaults or without.
fn assert_closes(settings: &Settings) {
    let mut unserved = Unserved::default();
    let reads = settings.primary(&mut unserved).map_or(0, |it| it.grants().len());
    let writes = Allowed::read(settings, &mut unserved).map_or(0, |it| it.grants().count());
    assert!(settings.is_open || reads + writes == 0);
    let engine = EngineSetup::read(settings, &mut unserved).map(|it| it.grants());
    unserved.lines().chain(engine.unwrap_or_default()).for_each(|line| assert_printable(&line));
}

fn assert_bounded(entry: &Entry) {
    let limits = &entry.limits;
    assert!(!limits.timeout.is_zero() && limits.timeout < LAST_MARK);
    assert!(limits.memory_bytes > 0 && limits.tmpfs_bytes > 0 && limits.pids > 0);
    assert!(limits.cpus.is_finite() && limits.cpus > 0.0);
    assert!(limits.output_bytes <= 8192 && entry.max_task_bytes <= 65536);
    for repo in entry.repos.keys() {
        let (owner, name) = repo.as_str().split_once('/').unwrap();
        for segment in [owner, name] {
            assert!(!matches!(segment, "" | "." | ".."));
            assert!(
                segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
            );
        }
    }
    if let Some(reads) = entry.agent.as_ref().and_then(|agent| agent.github.as_ref()) {
        assert!(reads.repos.iter().all(|repo| entry.repos.contains_key(repo)));
    }
}

/// A message that quotes its input must not let that input drive a terminal or forge a log line.
fn assert_printable(message: &str) {
    assert!(!message.contains(|c: char| c.is_ascii_control()), "{message:?}");
}

#[test]
fn every_seed_keeps_the_invariants() {
    let seeds = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
    for (name, target) in [
        ("request", request as fn(&[u8])),
        ("output", output),
        ("front_matter", front_matter),
        ("model_request", model_request),
        ("layer", layer),
        ("arguments", arguments),
        ("service_request", service_request),
        ("bearer", bearer),
    ] {
        for seed in seeds.join(name).read_dir().unwrap() {
            let path = seed.unwrap().path();
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
