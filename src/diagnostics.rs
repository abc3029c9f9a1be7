//! Where Pinhole's own warnings and traces go.
//!
//! They normally go to standard error. Once a call is admitted they go to the private log instead,
//! since an enclave can influence them and the caller may be reading standard error. This relies on
//! each thread that serves an enclave to do its work inside [`privately`].

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::time::Instant;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};

use crate::event::{Event, Recorder};
use crate::{progress, terminal};

/// Sends warnings to standard error, and more if `PINHOLE_LOG` names a level.
pub fn init() {
    let started = Instant::now();
    let print = move |level: Level, message: &str| {
        let label = match level {
            Level::ERROR | Level::WARN => "warning: ".into(),
            Level::INFO => String::new(),
            _ => format!("{:.3} ms: ", started.elapsed().as_secs_f64() * 1000.0),
        };
        // A warning may quote a server, git or a caller.
        let message = terminal::clean(message);
        progress::suspend(|| drop(writeln!(std::io::stderr(), "pinhole: {label}{message}")));
    };
    let _ = tracing::subscriber::set_global_default(subscriber(print));
}

/// Runs `work` with this thread's tracing going to `recorder`, and nowhere else.
pub fn privately<T>(recorder: &Recorder, work: impl FnOnce() -> T) -> T {
    let recorder = recorder.clone();
    let record = move |_, message: &str| recorder.record(Event::Trace { message: message.into() });
    tracing::subscriber::with_default(subscriber(record), work)
}

fn subscriber(sink: impl Fn(Level, &str) + Send + Sync + 'static) -> impl Subscriber {
    let level = std::env::var("PINHOLE_LOG").ok().and_then(|level| level.parse().ok());
    // Libraries stay silent: their messages may quote what passes through them.
    let ours = Targets::new().with_target("pinhole", level.unwrap_or(LevelFilter::INFO));
    tracing_subscriber::registry().with(Lines(sink).with_filter(ours))
}

struct Lines<F>(F);

impl<S: Subscriber, F: Fn(Level, &str) + 'static> Layer<S> for Lines<F> {
    fn on_event(&self, event: &tracing::Event, _: Context<S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        (self.0)(*event.metadata().level(), &line);
    }
}
