//! What an agent enclave's one port leads to: the model proxy, and GitHub's issues.
//!
//! Guarantees that keys and tokens stay in this process, and that the GitHub tools reach only the
//! call's own repository. Relies on `gateway::model` to decide what may pass to a provider.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread::JoinHandle;

use anyhow::{Result, anyhow, ensure};
use serde::de::IgnoredAny;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::event::Recorder;
use crate::gateway::model::{self, Provider, Rules};
use crate::gateway::{self, mcp};
use crate::parallel::lock;
use crate::socket::{self, Address};
use crate::store::State;
use crate::values::RepoName;
use crate::workflow::{Agent, GithubReads};
use crate::{diagnostics, engine, github};

/// In one call. An enclave must not be able to use up the token's rate limit, which others can see.
const MAX_GITHUB_REQUESTS: u64 = 128;

/// Where the operator's `--model-url` and `--github-url` point.
#[derive(Clone, Default)]
pub struct Upstreams {
    pub model: Option<Url>,
    pub github: Option<Url>,
}

/// The credentials of an agent entry. They stay in the broker.
pub struct Credentials {
    provider: Provider,
    github: Option<github::Client>,
    /// For each repository that GitHub was asked about, why its issues cannot be read. GitHub is
    /// asked only once, since a caller can repeat a failing call for free.
    denials: Mutex<HashMap<RepoName, Option<String>>>,
}

/// Serves one call, on a thread of its own: an enclave's traffic must not delay what a caller sees.
/// Dropping it ends every connection and counter.
pub struct Proxy {
    socket: Address,
    over: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

/// Checks, without any request, that the entry's engine and key are there.
pub fn check_credentials(agent: &Agent, upstreams: &Upstreams) -> Result<()> {
    Credentials::gather(agent, upstreams).map(drop)
}

impl Credentials {
    pub fn gather(agent: &Agent, upstreams: &Upstreams) -> Result<Self> {
        engine::parts(agent.engine)?;
        ensure!(
            !model::searches(&agent.model),
            "{} searches the web by itself; name another model",
            agent.model
        );
        let github = |_| github::Client::new(upstreams.github.as_ref(), github::Token::Staging);
        Ok(Self {
            provider: Provider::for_enclaves(agent.profile, upstreams.model.as_ref())?,
            github: agent.github.as_ref().map(github).transpose()?,
            denials: Mutex::default(),
        })
    }

    /// Checks that the provider accepts the key. Nothing about a call or a repository goes into the
    /// check, so its fault can be shown for free.
    pub fn check_key(&self) -> Result<()> {
        self.provider.check_key()
    }

    /// Checks that the GitHub tools can read the repository's issues. If they could not, the model
    /// would guess, and its guess would be charged.
    pub fn check_access(&self, agent: &Agent, repo: &RepoName) -> Result<()> {
        let is_read = agent.github.iter().any(|reads| reads.repos.contains(repo));
        let Some(client) = self.github.as_ref().filter(|_| is_read) else { return Ok(()) };
        let known = lock(&self.denials).get(repo).cloned();
        let denial = known.map_or_else(|| denial(client, repo), Ok)?;
        lock(&self.denials).insert(repo.clone(), denial.clone());
        denial.map_or(Ok(()), |denial| Err(anyhow!(denial)))
    }

    fn router(&self, agent: &Agent, repo: &RepoName, recorder: &Recorder) -> axum::Router {
        let rules = Rules {
            model: Some(agent.model.clone()),
            max_requests: Some(agent.max_model_requests),
            max_tokens: agent.max_model_tokens,
        };
        let router = model::router(vec![self.provider.clone()], rules, recorder.clone());
        let allowed = agent.github.clone().filter(|reads| reads.repos.contains(repo));
        let Some((client, reads)) = self.github.clone().zip(allowed) else { return router };
        // Another repository's issues would leave in an answer that is charged to this one.
        let own = GithubReads { repos: vec![repo.clone()], ..reads };
        let client = client.at_most(MAX_GITHUB_REQUESTS);
        let tools = github::Reads::for_enclave(client, own, recorder.clone());
        // The name of a tool that does not exist is the enclave's own text, which goes to no log.
        router.merge(mcp::http::router(
            mcp::Server::new(vec![Box::new(tools)], Recorder::new(drop)),
            None,
        ))
    }
}

/// An outage or a rate limit is no denial: it passes, and an earlier enclave may have caused it.
fn denial(client: &github::Client, repo: &RepoName) -> Result<Option<String>> {
    let request = github::Request::get(repo, "issues").query("per_page", 1);
    let error = gateway::runtime()?.block_on(client.send::<IgnoredAny>(&request)).err();
    Ok(error.filter(|error| !error.is_fault() && !matches!(error, github::Error::Limited(_))).map(
        |error| format!("tools.github cannot read the issues of {repo}; check GH_TOKEN: {error}"),
    ))
}

impl Proxy {
    pub fn start(
        state: &State,
        credentials: &Credentials,
        agent: &Agent,
        repo: &RepoName,
        recorder: &Recorder,
    ) -> Result<Self> {
        let (listener, socket) = socket::listen(state.path())?;
        let runtime = gateway::runtime()?;
        let listener = runtime.block_on(async { tokio::net::UnixListener::from_std(listener) })?;
        let (router, recorder) = (credentials.router(agent, repo, recorder), recorder.clone());
        let over = CancellationToken::new();
        let serving =
            over.clone().run_until_cancelled_owned(axum::serve(listener, router).into_future());
        let thread = std::thread::Builder::new().spawn(move || {
            diagnostics::privately(&recorder, || {
                runtime.block_on(serving);
                runtime.shutdown_background();
            });
        })?;
        Ok(Self { socket, over, thread: Some(thread) })
    }

    /// For the launch's `proxySocket`.
    pub fn path(&self) -> PathBuf {
        self.socket.path()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.over.cancel();
        self.thread.take().map(JoinHandle::join);
    }
}
