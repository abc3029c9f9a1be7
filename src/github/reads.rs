//! The tools with which an agent reads GitHub, under the names and arguments of GitHub's own MCP
//! server.
//!
//! Guarantees that a call reads only a repository in its policy, and shows nothing below
//! `min-integrity`. Relies on [`Request`] to stay inside that repository, and on the client to
//! follow no redirect.

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::{Client, Error};
use super::repository::Repository;
use super::request::Request;
use super::{contents, issues};
use crate::event::{Event, GithubRead, Recorder};
use crate::gateway::toolbox::Toolbox;
use crate::values::RepoName;
use crate::workflow::{GithubReads, GithubTool, Integrity};

pub struct Reads {
    client: Client,
    policy: GithubReads,
    recorder: Recorder,
}

/// The state of one tool call, which reads a single repository.
pub(super) struct Reading<'a> {
    pub client: &'a Client,
    pub repository: Repository,
    pub minimum: Integrity,
    /// How many items were below `minimum`.
    pub withheld: usize,
}

impl Reads {
    pub fn new(client: Client, policy: GithubReads, recorder: Recorder) -> Self {
        Self { client, policy, recorder }
    }

    fn offered(&self) -> impl Iterator<Item = (&'static str, GithubTool)> {
        let usable = |tool| self.policy.tools.contains(&tool) && !self.policy.repos.is_empty();
        GithubTool::ALL.into_iter().filter(move |(_, tool)| usable(*tool))
    }

    fn names(&self) -> String {
        self.policy.repos.iter().map(RepoName::as_str).collect::<Vec<_>>().join(", ")
    }

    /// Writes to `log` only text that the workflow or GitHub chose. The caller may be an enclave,
    /// whose own text must reach no log.
    async fn read(&self, name: &str, arguments: Value, log: &mut GithubRead) -> Result<Value> {
        let (name, tool) =
            self.offered().find(|(offered, _)| *offered == name).context("no such tool")?;
        log.tool = Some(name.into());
        let (owner, repo) = (arguments["owner"].as_str().zip(arguments["repo"].as_str()))
            .context("`owner` and `repo` are required")?;
        let repo = format!("{owner}/{repo}").parse::<RepoName>().ok();
        let repo = repo.filter(|repo| self.policy.repos.contains(repo)).with_context(|| {
            format!("that repository may not be read; this tool reads {}", self.names())
        })?;
        log.repo = Some(repo.clone());

        let repository: Repository = self.client.send(&Request::get(&repo, "")).await?.value;
        ensure!(repository.full_name == repo, Error::Moved(None));
        let minimum = self.policy.min_integrity;
        let mut reading = Reading { client: &self.client, repository, minimum, withheld: 0 };
        let result = match tool {
            GithubTool::ListIssues => issues::list(&mut reading, parse(arguments)?).await,
            GithubTool::IssueRead => issues::read(&mut reading, parse(arguments)?).await,
            GithubTool::GetFileContents => contents::get(&mut reading, parse(arguments)?).await,
        };
        log.withheld = Some(reading.withheld);
        result
    }
}

impl Toolbox for Reads {
    fn tools(&self) -> Vec<Tool> {
        let describe = |(name, tool)| {
            let (purpose, mut schema) = match tool {
                GithubTool::ListIssues => issues::describe_list(),
                GithubTool::IssueRead => issues::describe_read(),
                GithubTool::GetFileContents => contents::describe(),
            };
            schema["type"] = "object".into();
            schema["properties"]["owner"] = json!({"type": "string"});
            schema["properties"]["repo"] =
                json!({"type": "string", "description": "The name, without the owner"});
            let description = format!("{purpose} Only for: {}.", self.names());
            Tool::new(name, description, rmcp::model::object(schema))
                .annotate(ToolAnnotations::new().read_only(true))
        };
        self.offered().map(describe).collect()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        Box::pin(async move {
            let mut log = GithubRead::default();
            let result = self.read(name, arguments.into(), &mut log).await;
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
    pub fn request(&self, path: &str) -> Request {
        Request::get(&self.repository.full_name, path)
    }

    /// Whether an item of this integrity may be shown. Those that may not are counted.
    pub fn admits(&mut self, integrity: Integrity) -> bool {
        self.withheld += usize::from(integrity < self.minimum);
        integrity >= self.minimum
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments)
        .map_err(|error| anyhow!("bad arguments: {:.200}", error.to_string()))
}
