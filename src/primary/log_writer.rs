//! Writes the gateway's events to the private log, on a thread of its own.
//!
//! Guarantees that no request of the agent's waits for the log. An enclave's end is written there
//! too, so such a wait could tell the agent when the enclave ended. Events that find the queue full
//! are counted instead. Relies on its owner to end the run once the writer has stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};
use tokio_util::sync::CancellationToken;

use crate::event::{Event, Record, Recorder};
use crate::store::{Line, Log, State};
use crate::values::RunId;

const MAX_QUEUED: usize = 16_384;

pub struct LogWriter {
    /// `None` ends the writer.
    queue: SyncSender<Option<Record>>,
    /// How many events did not fit in the queue.
    lost: Arc<AtomicU64>,
    stopped: CancellationToken,
    writer: JoinHandle<Result<()>>,
}

impl LogWriter {
    pub fn start(state: &State, run: &RunId) -> Result<Self> {
        let (mut log, run) = (Log::open(state)?, run.clone());
        let (queue, events) = sync_channel::<Option<Record>>(MAX_QUEUED);
        let stopped = CancellationToken::new();
        let on_exit = stopped.clone().drop_guard();
        let writer = std::thread::spawn(move || {
            let _on_exit = on_exit;
            while let Ok(first) = events.recv() {
                let batch: Vec<_> =
                    [first].into_iter().chain(events.try_iter().take(MAX_QUEUED)).collect();
                let last = batch.iter().any(Option::is_none);
                log.append(
                    &run,
                    batch.into_iter().flatten().map(|record| Line { call: None, record }),
                )?;
                if last {
                    break;
                }
            }
            Ok(())
        });
        Ok(Self { queue, lost: Arc::default(), stopped, writer })
    }

    /// Cancelled once nothing more can be logged.
    pub fn stopped(&self) -> &CancellationToken {
        &self.stopped
    }

    pub fn recorder(&self) -> Recorder {
        let (queue, lost) = (self.queue.clone(), Arc::clone(&self.lost));
        Recorder::new(move |event| {
            lost.fetch_add(queue.try_send(Some(event)).is_err().into(), Ordering::Relaxed);
        })
    }

    /// Returns once every event is on disk.
    pub fn close(self) -> Result<()> {
        if let lost @ 1.. = self.lost.load(Ordering::Relaxed) {
            let _ = self.queue.send(Some(Record::now(&Event::Flood { unlogged: lost })));
        }
        let _ = self.queue.send(None);
        self.writer.join().map_err(|_| anyhow!("the private log's writer failed"))?
    }
}
