//! The mark that each reply waits for, on a clock that the test controls.

mod differential;
mod simulation;

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Asked, Broker, Form, Guard, Pricing, Run, Work};
use crate::clock::Clock;
use crate::disclosure::{Accounting, Kind, MAX_JITTER};
use crate::launch::fake::Fake;
use crate::stop::Stop;
use crate::store::{Snapshots, Sources, Staging, State};
use crate::workflow::Workflow;

const MARKS_MS: [u64; 12] = [
    100, 1000, 10_000, 60_000, 120_000, 180_000, 240_000, 300_000, 600_000, 1_200_000, 2_400_000,
    4_800_000,
];

struct Bench {
    run: Run,
    clock: Fake,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("source");
        std::fs::create_dir(&source).unwrap();
        let state = Arc::new(State::open(Some(&folder.path().join("state"))).unwrap());
        let sources = Sources::new([("a/b".parse().unwrap(), source.display().to_string())], None);
        let staging = Staging::new(sources, Snapshots::new(&state, None).unwrap());
        let (clock, pricing) =
            (Fake::storing_in(state.path()), Pricing { accounting: Accounting::Exact, cap: None });
        let mut broker = Broker::open(state, staging, pricing, Box::new(clock.clone())).unwrap();
        broker.clock = Arc::new(clock.clone());
        let workflow =
            "enclaves: [{script: {}, timeout: 4740, repos: [{repo: a/b, sensitivity: public}]}]";
        let workflow = Workflow::parse("test", workflow).unwrap();
        let run = Run::begin(Arc::new(broker), workflow, Default::default()).unwrap();
        Self { run, clock, _folder: folder }
    }

    /// Asserts that the call goes out at `mark_ms`, by the clock and by the ledger, and returns its reply.
    #[track_caller]
    fn released_at(&self, mark_ms: u64, micros: u64, output: &str, terms: Value) -> String {
        let mut request = json!({"privateRepo": "a/b", "schema": {"type": "boolean"}, "script": format!("{micros} {output}")});
        request.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
        let before = self.clock.now();
        let outcome = self.run.ask(script(request), &Stop::new().unwrap()).unwrap().pop();
        let (took, mark) = (self.clock.now() - before, Duration::from_millis(mark_ms));
        assert!((mark..=mark + MAX_JITTER).contains(&took), "{took:?} for {micros} µs");
        let recorded = self.run.statement().unwrap().calls.pop().unwrap().mark_ms;
        assert_eq!(recorded, Some(mark_ms as u32));
        outcome.unwrap().reply.to_string()
    }
}

fn script(request: Value) -> Asked {
    Asked::Call(Form::Own(Kind::Script), Ok(request))
}

const TRUE: &str = r#"{"status":"ok","result":true}"#;
const ERROR: &str = r#"{"status":"error"}"#;

#[test]
fn a_reply_goes_out_at_its_own_mark_and_at_no_later_one() {
    let bench = Bench::new();
    let mut earliest = 0;
    for mark in MARKS_MS {
        assert_eq!(bench.released_at(mark, earliest, "true", json!({})), TRUE);
        assert_eq!(bench.released_at(mark, mark * 1000, "oops", json!({})), ERROR);
        earliest = mark * 1000 + 1;
    }
    assert_eq!(bench.released_at(4_800_000, earliest, "true", json!({})), ERROR);
}

#[test]
fn a_deadline_is_the_only_mark_and_a_refusal_has_the_first() {
    let bench = Bench::new();
    let deadline = || json!({"deadlineMs": 7000});
    assert_eq!(bench.released_at(7000, 0, "true", deadline()), TRUE);
    assert_eq!(bench.released_at(7000, 7_000_000, "true", deadline()), TRUE);
    assert_eq!(bench.released_at(7000, 7_000_001, "true", deadline()), ERROR);
    assert_eq!(bench.released_at(100, 0, "true", json!({"unknown": 1})), ERROR);
}

#[test]
fn a_guard_is_taken_before_the_clock_starts_and_held_until_the_release() {
    struct Slow(Fake, Arc<Mutex<Duration>>);
    struct Held(Fake, Arc<Mutex<Duration>>);
    impl Guard for Slow {
        fn hold(&self, _: Work) -> anyhow::Result<Box<dyn Any>> {
            self.0.sleep(Duration::from_secs(50), None);
            Ok(Box::new(Held(self.0.clone(), self.1.clone())))
        }
    }
    impl Drop for Held {
        fn drop(&mut self) {
            *self.1.lock().unwrap() = self.0.now();
        }
    }
    let (mut bench, dropped) = (Bench::new(), Arc::default());
    bench.run.guard = Some(Arc::new(Slow(bench.clock.clone(), Arc::clone(&dropped))));
    let request = json!({"privateRepo": "a/b", "schema": {"type": "boolean"}, "script": "0 true"});
    bench.run.ask(script(request), &Stop::new().unwrap()).unwrap();
    assert_eq!(bench.run.statement().unwrap().calls[0].mark_ms, Some(100));
    assert_eq!(*dropped.lock().unwrap(), bench.clock.now());
}

#[test]
fn a_server_that_waits_to_exit_starts_no_more_enclaves() {
    let Bench { run, _folder, .. } = Bench::new();
    run.keep_ready();
    run.wait_for_open_turn(&Stop::new().unwrap()).unwrap();
    // Starting them would also have started the write-ahead log, which a flush has emptied.
    run.broker.flush();
    run.wait_for_open_turn(&Stop::new().unwrap()).unwrap();
    run.wait_for_open_turn(&Stop::new().unwrap()).unwrap();
    assert_eq!(run.broker.state.path().join("ledger.db-wal").metadata().unwrap().len(), 0);
}
