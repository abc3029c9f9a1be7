//! Requests for code that blocks, and that someone is waiting for. Unlike [`super::Paced`], these
//! give up within seconds, and never sit out a rate limit.

use std::time::Duration;

use reqwest::StatusCode;
use serde::de::DeserializeOwned;

use super::client::{Client, Error, Page};
use super::request::Request;

/// GitHub itself ends a request after ten seconds.
const TIMEOUT: Duration = Duration::from_secs(12);
/// Before each further attempt at a request that GitHub failed on.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

impl Client {
    /// Only for a request that may be carried out twice.
    pub fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<Page<T>, Error> {
        for pause in PAUSES {
            match self.fetch_once(request, TIMEOUT) {
                Err(Error::Status { status, .. }) if status.is_server_error() => {
                    std::thread::sleep(pause);
                }
                answer => return answer,
            }
        }
        self.fetch_once(request, TIMEOUT)
    }

    /// `None` is GitHub's 404, which it also gives for what the token may not see.
    pub fn fetch_if_found<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<Option<Page<T>>, Error> {
        match self.fetch(request) {
            Err(Error::Status { status: StatusCode::NOT_FOUND, .. }) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub fn fetch_once<T: DeserializeOwned>(
        &self,
        request: &Request,
        timeout: Duration,
    ) -> Result<Page<T>, Error> {
        let runtime = crate::gateway::runtime().map_err(|e| Error::Unreachable(e.to_string()))?;
        let answer =
            runtime.block_on(async { tokio::time::timeout(timeout, self.send(request)).await });
        // Looking up a host's name cannot be cancelled, and must not be waited for.
        runtime.shutdown_background();
        answer.unwrap_or_else(|_| Err(Error::Unreachable("it took too long".into())))
    }
}
