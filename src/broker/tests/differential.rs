//! The broker against the Lean model, about which the bound is proved. `docs/proof.md` explains.
//!
//! Each line of the input is a case from `proof/cases.py`, with what the model made of it. The
//! input is a stored sample, unless `PINHOLE_MODEL_CASES` names a file, as `just prove` does.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::script;
use super::simulation::{Plan, Simulation};
use crate::broker::{Broker, Outcome, Pricing, Run};
use crate::disclosure::{Accounting, Count, Schema};
use crate::stop::Stop;
use crate::store::PRETENDED_TIME;
use crate::values::{Cap, RepoName};
use crate::workflow::{Caller, Credential, Workflow};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/proof/sample.jsonl");
/// Opening a ledger is slow, so cases share one. Each has its own runs and its own stretch of time.
const CASES_PER_LEDGER: usize = 100;
const MS_PER_CASE: i64 = 1_000_000_000;

/// The ways in which a call can go. An input that lacks one of them tests too little.
const WAYS: [&str; 12] = [
    "answered",
    "cancelled",
    "failed",
    "fell back",
    "kept",
    "refused: budget",
    "refused: caller's cap",
    "refused: invocations",
    "refused: request",
    "refused: shared cap",
    "unmetered",
    "with a deadline",
];

#[derive(Deserialize)]
struct Line {
    case: Case,
    model: Value,
}

#[derive(Deserialize)]
struct Case {
    seed: u64,
    written: Value,
    outputs: Vec<String>,
    policy: Policy,
    calls: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Policy {
    exact: bool,
    keeps_replies: bool,
    max_calls: u32,
    timeout: u64,
    cap: Option<Window>,
    repos: Vec<Repo>,
    callers: Vec<Option<Window>>,
}

#[derive(Deserialize)]
struct Repo {
    budget: Option<u32>,
    cap: Option<Window>,
}

/// A cap, as its bits and its window in milliseconds.
#[derive(Clone, Copy, Deserialize)]
struct Window(u32, u64);

#[derive(Deserialize)]
struct Call {
    caller: usize,
    run: u32,
    time: i64,
    jitter: u64,
    cancel: Option<u64>,
    request: Option<Request>,
    written: Value,
    output: Option<String>,
    settled: u64,
}

/// The model's form of a request, which here says only whose balance to compare.
#[derive(Deserialize)]
struct Request {
    repo: usize,
}

struct Subject {
    broker: Arc<Broker>,
    simulation: Arc<Simulation>,
    cases: usize,
    _folder: tempfile::TempDir,
}

type Tally = BTreeMap<&'static str, u64>;

fn repos() -> [RepoName; 2] {
    ["o/r0", "o/r1"].map(|name| name.parse().unwrap())
}

impl Window {
    fn cap(self) -> Cap {
        format!("{}/{}s", self.0, self.1 / 1000).parse().unwrap()
    }
}

impl Policy {
    fn workflow(&self) -> Workflow {
        let repo = |(name, Repo { budget, cap }): (RepoName, &Repo)| {
            let mut repo = match budget {
                None => json!({"sensitivity": "public"}),
                Some(0) => json!({"sensitivity": "sealed"}),
                Some(8) => json!({"sensitivity": "confidential"}),
                Some(64) => json!({"sensitivity": "internal"}),
                Some(bits) => json!({"sensitivity": "internal", "bits": bits}),
            };
            repo["repo"] = json!(name);
            if let Some(window) = cap {
                repo["cap"] = json!(window.cap());
            }
            repo
        };
        let repos = Value::from_iter(repos().into_iter().zip(&self.repos).map(repo));
        let (timeout, calls) = (self.timeout / 1000, self.max_calls);
        let entry =
            json!({"script": {}, "timeout": timeout, "max-invocations": calls, "repos": repos});
        Workflow::parse("test", &format!("enclaves: [{entry}]")).unwrap()
    }

    /// Only a service has callers, and only a service keeps replies.
    fn caller(&self, number: usize) -> Option<Arc<Caller>> {
        let (repos, ask, approve) = Default::default();
        let (name, credential) = (format!("c{number}"), Credential::Token([0; 32]));
        let cap = self.callers[number].map(Window::cap);
        self.keeps_replies.then(|| Arc::new(Caller { name, credential, repos, ask, approve, cap }))
    }
}

impl Subject {
    fn new() -> Self {
        let (folder, simulation) = (tempfile::tempdir().unwrap(), Arc::<Simulation>::default());
        let broker = Arc::new(simulation.broker(folder.path(), &repos()));
        Self { broker, simulation, cases: 0, _folder: folder }
    }

    /// What the Rust makes of a case, in the form in which the model reports.
    fn judge(&mut self, case: &Case, tally: &mut Tally) -> Value {
        let Case { seed, policy, .. } = case;
        self.cases += 1;
        let accounting = if policy.exact { Accounting::Exact } else { Accounting::Standard };
        Arc::get_mut(&mut self.broker).unwrap().pricing =
            Pricing { accounting, cap: policy.cap.map(Window::cap) };
        let (workflow, mut runs) = (Arc::new(policy.workflow()), BTreeMap::new());
        let calls = case.calls.iter().map(|call| {
            PRETENDED_TIME.set(Some(self.cases as i64 * MS_PER_CASE + call.time));
            let run = runs.entry((call.caller, call.run)).or_insert_with(|| {
                let run = Run {
                    broker: Arc::clone(&self.broker),
                    workflow: Arc::clone(&workflow),
                    id: format!("c{}.{seed}-{}", call.caller, call.run).parse().unwrap(),
                    caller: policy.caller(call.caller),
                    guard: Some(self.simulation.clone()),
                };
                run.enter(|_| unreachable!("there is no image")).unwrap()
            });
            self.call(run, call, tally)
        });
        json!({"schema": judge_schema(case), "calls": Value::from_iter(calls)})
    }

    fn call(&self, run: &Run, call: &Call, tally: &mut Tally) -> Value {
        let (ms, cancel) = (Duration::from_millis, Stop::new().unwrap());
        let plan = Plan {
            output: call.output.clone(),
            settled: ms(call.settled),
            jitter: ms(call.jitter),
            cancel: call.cancel.map(|at| (ms(at), cancel.clone())),
        };
        let asked = || script(call.written.clone());
        let recalled = run.recall(&asked()).unwrap().and_then(|mut outcomes| outcomes.pop());
        let (outcome, course) =
            self.simulation.follow(plan, || run.ask(asked(), &cancel).unwrap().pop());
        let reply = |outcome: &Option<Outcome>| outcome.as_ref().map(|it| it.reply.to_string());
        if recalled.is_some() {
            assert_eq!(reply(&recalled), reply(&outcome), "a reply is the same without a turn");
        }
        for way in ways(call, outcome.as_ref()) {
            *tally.entry(way).or_default() += 1;
        }
        let balance = call.request.as_ref().and_then(|Request { repo }| {
            let repo = &repos()[*repo];
            let balance = run.broker.with_ledger(|it| run.balance(it.view(&run.id), repo)).unwrap();
            let left = |room| json!({"spent": balance.account.spent.to_string(), "room": room});
            balance.allowance.as_ref().map(|allowance| left(allowance.room().to_string()))
        });
        json!({
            "launches": course.launches,
            "ends": course.elapsed().as_millis(),
            "reply": reply(&outcome),
            "balance": balance,
        })
    }
}

/// The count, and the answer that each output becomes. Null if the schema is not valid.
fn judge_schema(case: &Case) -> Value {
    let Ok(schema) = Schema::parse(case.written.clone()) else { return Value::Null };
    let count = match schema.count() {
        Count::Exactly(count) => count.to_string(),
        Count::Huge => "huge".into(),
        Count::Unbounded => "unbounded".into(),
    };
    let answer = |output: &String| {
        schema.validate(output.as_bytes(), usize::MAX).ok().map(|answer| answer.to_string())
    };
    json!({"count": count, "answers": Value::from_iter(case.outputs.iter().map(answer))})
}

fn ways(call: &Call, outcome: Option<&Outcome>) -> Vec<&'static str> {
    let Some(Outcome { reply, refusal, charged, .. }) = outcome else { return vec!["cancelled"] };
    if let Some(refusal) = refusal {
        let reasons = [
            ("under your cap", "refused: caller's cap"),
            ("under the cap", "refused: shared cap"),
            (" remain;", "refused: budget"),
            ("calls of this run are used", "refused: invocations"),
        ];
        let found = reasons.into_iter().find(|(words, _)| refusal.to_string().contains(words));
        return vec![found.map_or("refused: request", |(_, way)| way)];
    }
    let Some(bits) = charged else { return vec!["kept"] };
    let ended = match (reply.is_ok(), &call.output) {
        (true, Some(_)) => "answered",
        (true, None) => "fell back",
        (false, _) => "failed",
    };
    let deadline = call.written.get("deadlineMs").map(|_| "with a deadline");
    [ended]
        .into_iter()
        .chain(deadline)
        .chain((bits.as_f64() == 0.0).then_some("unmetered"))
        .collect()
}

/// The path to the first place at which two values differ, and what each has there.
fn difference(model: &Value, rust: &Value) -> Option<String> {
    let inner = match (model, rust) {
        _ if model == rust => return None,
        (Value::Array(ours), Value::Array(theirs)) => (ours.iter().zip(theirs).enumerate())
            .find_map(|(index, (a, b))| Some(format!("[{index}]{}", difference(a, b)?))),
        (Value::Object(ours), Value::Object(_)) => (ours.iter())
            .find_map(|(key, value)| Some(format!(".{key}{}", difference(value, &rust[key])?))),
        _ => None,
    };
    inner.or_else(|| Some(format!(": the model has {model}, and the Rust {rust}")))
}

#[test]
fn the_broker_agrees_with_the_proved_model() {
    let path = std::env::var_os("PINHOLE_MODEL_CASES").unwrap_or(SAMPLE.into());
    let (mut subject, mut tally) = (Subject::new(), Tally::new());
    let (mut cases, mut calls) = (0, 0);
    for line in BufReader::new(File::open(path).unwrap()).lines() {
        let Line { case, model } = serde_json::from_str(&line.unwrap()).unwrap();
        if subject.cases == CASES_PER_LEDGER {
            subject = Subject::new();
        }
        if let Some(place) = difference(&model, &subject.judge(&case, &mut tally)) {
            panic!("case {} differs at {place}", case.seed);
        }
        (cases, calls) = (cases + 1, calls + case.calls.len());
    }
    println!("\n{cases}\tcases\n{calls}\tcalls");
    tally.iter().for_each(|(way, count)| println!("{count}\t  {way}"));
    assert_eq!(Vec::from_iter(tally.into_keys()), WAYS);
}
