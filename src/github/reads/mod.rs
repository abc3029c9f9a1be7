//! Carries out the tools with which an agent reads GitHub, which [`crate::toolsets`] describes.
//!
//! Guarantees that a call reads only repositories that its policy reaches and that are not metered
//! (`access`), that it shows nothing below `min-integrity` (`integrity`), and that it passes on only
//! listed members, of bounded length (`shape`). Relies on [`Request`] to stay inside a repository,
//! and on the client to follow no redirect to another.

mod access;
mod alerts;
mod arguments;
mod contents;
mod describe;
mod integrity;
mod issues;
mod logs;
mod metered;
mod query;
mod revision;
mod route;
mod search;
mod shape;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::Value;

use super::request::Cursor;
use super::{Client, Error, Repository, Request};
use crate::event::{Event, GithubRead, Recorder};
use crate::gateway::toolbox::Toolbox;
use crate::parallel::lock;
use crate::toolsets::{self, Route, Subject, Tool};
use crate::values::RepoName;
use crate::workflow::{GithubAccess, GithubReads, Integrity};
use arguments::Arguments;
pub use metered::Metered;

/// How many authors one call may ask GitHub about. A job's token has a thousand requests an hour.
const AUTHOR_LOOKUPS: usize = 25;
/// The most pages of one list that a call reads.
const MAX_PAGES: usize = 10;

pub struct Reads {
    client: Client,
    access: GithubAccess,
    metered: Metered,
    recorder: Recorder,
    author_lookups: usize,
    /// How often each tool has been called.
    calls: Mutex<HashMap<&'static str, u64>>,
    /// Whether a user can push to a repository, or `None` if GitHub would not say.
    pushers: Mutex<HashMap<(RepoName, String), Option<bool>>>,
}

/// The state of one tool call.
struct Reading<'a> {
    reads: &'a Reads,
    subject: Subject,
    /// Those that `access` has opened for this call. Only a search has more than one.
    repositories: Vec<Repository>,
    /// The integrity of the pull request or revision that is being read.
    inherited: Integrity,
    /// How many items were below `min-integrity`.
    withheld: usize,
    author_lookups_left: usize,
}

impl Reads {
    pub fn new(client: Client, access: GithubAccess, metered: Metered, recorder: Recorder) -> Self {
        let (calls, pushers) = Default::default();
        Self { client, access, metered, recorder, author_lookups: AUTHOR_LOOKUPS, calls, pushers }
    }

    /// An enclave may read a metered repository. It has few requests, and spends none on authors.
    pub fn for_enclave(client: Client, reads: GithubReads, recorder: Recorder) -> Self {
        Self { author_lookups: 0, ..Self::new(client, reads.into(), Metered::default(), recorder) }
    }

    fn offered(&self) -> impl Iterator<Item = &'static Tool> {
        toolsets::tools().iter().filter(|tool| self.access.tools.contains(&&*tool.name))
    }

    fn routes(&self, tool: &'static Tool) -> impl Iterator<Item = &'static Route> {
        tool.routes.iter().filter(|route| self.access.permissions.allow(route.needs.as_deref()))
    }

    /// Writes to `log` only text that the workflow or GitHub chose. The caller may be an enclave,
    /// whose own text must reach no log.
    async fn read(&self, name: &str, arguments: JsonObject, log: &mut GithubRead) -> Result<Value> {
        let tool = self.offered().find(|tool| tool.name == name).context("no such tool")?;
        log.tool = Some(tool.name.clone());
        self.count_call(tool)?;
        let mut arguments = Arguments::new(tool, arguments);
        let route = arguments.choose(self.routes(tool).collect())?;
        arguments.check_paging(route.paging)?;
        let mut reading = Reading {
            reads: self,
            subject: tool.subject,
            repositories: Vec::new(),
            inherited: Integrity::Merged,
            withheld: 0,
            author_lookups_left: self.author_lookups,
        };
        match tool.subject {
            Subject::Repository => {
                let repo = self.reachable(&arguments.repo()?)?;
                // Under a pattern, the caller chooses a part of the name.
                log.repo = Some(repo.clone()).filter(|repo| self.names_exactly(repo));
                let repository = self.find(&repo).await?.ok_or_else(|| self.refusal())?;
                log.repo = Some(repo);
                reading.repositories.push(repository);
            }
            Subject::Organisation => self.check_organisation(&arguments)?,
            Subject::Search | Subject::Site => {}
        }
        if tool.private {
            self.check_private(reading.repositories.first()).await?;
        }
        let result = route::answer(&mut reading, route, &mut arguments).await;
        log.withheld = Some(reading.withheld);
        result
    }

    fn count_call(&self, tool: &'static Tool) -> Result<()> {
        let Some(most) = self.access.max_calls.get(&*tool.name) else { return Ok(()) };
        let mut calls = lock(&self.calls);
        let made = calls.entry(&tool.name).or_default();
        ensure!(*made < *most, "the workflow's max-calls for this tool, {most}, is reached");
        *made += 1;
        Ok(())
    }
}

impl Toolbox for Reads {
    fn tools(&self) -> Vec<rmcp::model::Tool> {
        self.offered().map(|tool| describe::tool(self, tool)).collect()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        Box::pin(async move {
            let mut log = GithubRead::default();
            let result = self.read(name, arguments, &mut log).await;
            log.outcome = match result.as_ref().map_err(|error| error.downcast_ref::<Error>()) {
                Ok(_) => "ok".into(),
                Err(None) => "refused".into(),
                // GitHub's own message may quote the request.
                Err(Some(Error::Status { status, .. })) => status.to_string(),
                Err(Some(error)) => error.to_string(),
            };
            self.recorder.record(Event::Github(log));
            match result {
                Ok(value) => CallToolResult::success(vec![ContentBlock::text(value.to_string())]),
                Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
            }
        })
    }
}

impl Reading<'_> {
    /// The one that `owner` and `repo` named, for a tool whose subject that is.
    fn repository(&self) -> &Repository {
        &self.repositories[0]
    }

    fn request(&self, path: &str) -> Request {
        Request::get(&self.repository().full_name, path)
    }

    /// The answer at `path`, below the repository.
    async fn get(&self, path: &str) -> Result<Value, Error> {
        Ok(self.reads.client.send(&self.request(path)).await?.value)
    }

    /// All items of a list, which is at the JSON pointer `at` in each page.
    async fn all_pages(&self, request: &Request, at: &str) -> Result<Vec<Value>> {
        let (mut items, mut cursor) = (Vec::new(), Cursor::default());
        for _ in 0..MAX_PAGES {
            let mut page = self.reads.client.send::<Value>(&request.at(&cursor)).await?;
            let list = page.value.pointer_mut(at).and_then(Value::as_array_mut);
            items.append(list.ok_or(Error::Garbled)?);
            let Some(next) = page.next else { return Ok(items) };
            cursor = next;
        }
        bail!("that would take more than {MAX_PAGES} pages of GitHub's; ask for less")
    }
}
