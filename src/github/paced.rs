//! Requests one after another, at the pace that GitHub asks for.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};

use super::client::{Client, Error, Page};
use super::request::{Cursor, Request};

const ATTEMPTS: u32 = 4;
/// GitHub's limits renew within the hour.
const MAX_WAIT: Duration = Duration::from_secs(3700);
/// Unit tests write only to a mock, which has no limit to keep.
const BETWEEN_WRITES: Duration = Duration::from_secs(if cfg!(test) { 0 } else { 1 });
const MAX_PAGES: usize = 1000;

pub struct Paced {
    pub client: Client,
    runtime: Runtime,
    /// When GitHub last told this client to wait, and for how long.
    pause: (Instant, Duration),
    last_write: Option<Instant>,
}

impl Paced {
    pub fn new(client: Client) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { client, runtime, pause: (Instant::now(), Duration::ZERO), last_write: None })
    }

    /// A write is repeated only after the rate limit turned it away: after a fault, it may have
    /// been carried out.
    pub fn send<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Page<T>> {
        let writes = request.writes();
        let mut attempt = 0;
        loop {
            self.wait(writes)?;
            let result = self.runtime.block_on(self.client.send::<T>(request));
            self.last_write = writes.then(Instant::now).or(self.last_write);
            let (pause, again) = match &result {
                Ok(page) => (page.pause.unwrap_or_default(), false),
                // GitHub asks for ever longer waits while a limit keeps turning a request away.
                Err(Error::Limited(pause)) => {
                    (*pause.max(&(self.pause.1 * 2 * attempt.min(1))), true)
                }
                Err(error) if error.is_fault() => (Duration::from_secs(1 << attempt), !writes),
                Err(_) => (Duration::ZERO, false),
            };
            self.pause = (Instant::now(), pause);
            attempt += 1;
            if !again || attempt == ATTEMPTS {
                return Ok(result?);
            }
        }
    }

    /// The first item of a list that is `wanted`. `None` means that the whole list was seen.
    pub fn find<T: DeserializeOwned>(
        &mut self,
        list: &Request,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let list = list.clone().query("per_page", 100);
        let mut cursor = Cursor::default();
        for _ in 0..MAX_PAGES {
            let page = self.send::<Vec<T>>(&list.at(&cursor))?;
            match (page.value.into_iter().find(&wanted), page.next) {
                (None, Some(next)) => cursor = next,
                (found, _) => return Ok(found),
            }
        }
        bail!("GitHub's list goes on past {MAX_PAGES} pages")
    }

    /// Every item of a list.
    pub fn all<T: DeserializeOwned>(&mut self, list: &Request) -> Result<Vec<T>> {
        let list = list.clone().query("per_page", 100);
        let (mut all, mut cursor) = (Vec::new(), Cursor::default());
        for _ in 0..MAX_PAGES {
            let page = self.send::<Vec<T>>(&list.at(&cursor))?;
            all.extend(page.value);
            let Some(next) = page.next else { return Ok(all) };
            cursor = next;
        }
        bail!("GitHub's list goes on past {MAX_PAGES} pages")
    }

    fn wait(&self, writes: bool) -> Result<()> {
        let (since, pause) = self.pause;
        let left = pause.saturating_sub(since.elapsed());
        ensure!(
            left <= MAX_WAIT,
            "GitHub asks for a pause of {} s; try again then",
            left.as_secs()
        );
        if left > Duration::from_secs(10) {
            tracing::info!("waiting {} s for GitHub's rate limit", left.as_secs());
        }
        let gap = self.last_write.filter(|_| writes);
        let gap = gap.map(|last| BETWEEN_WRITES.saturating_sub(last.elapsed()));
        std::thread::sleep(left.max(gap.unwrap_or_default()));
        Ok(())
    }
}
