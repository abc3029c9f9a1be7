//! The tools that the primary agent's one MCP server offers.
//!
//! Guarantees that only what the workflow names is offered, that the GitHub tools are given no
//! metered repository, and that no MCP server's command names a path in the workspace. Relies on
//! the workflow's MCP servers not to read private repositories themselves.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;

use super::environment::SECRETS;
use super::view::{interpreter, is_within};
use crate::broker::Run;
use crate::enclave_tools::EnclaveTools;
use crate::event::Recorder;
use crate::gateway::identity::Identity;
use crate::gateway::toolbox::Toolbox;
use crate::gateway::upstream::{self, Upstream};
use crate::launch::Upstreams;
use crate::outputs;
use crate::workflow::{McpServer, Primary, Settings, Transport};

/// What decides which tools the agent gets.
pub struct Choices<'a> {
    pub settings: &'a Settings,
    pub policy: Primary,
    pub upstreams: &'a Upstreams,
    pub workflow_file: &'a Path,
    pub token: &'a str,
    pub quote: bool,
}

impl Choices<'_> {
    /// An MCP server that does not start is left out, with a warning, unless it is required.
    pub async fn start_toolboxes(
        self,
        run: &Run,
        workspace: &Path,
        recorder: &Recorder,
    ) -> Result<Vec<Box<dyn Toolbox>>> {
        let Primary { github, mut servers, .. } = self.policy;
        let mut secrets: Vec<_> =
            SECRETS.into_iter().filter_map(|name| std::env::var(name).ok()).collect();
        secrets.push(self.token.to_owned());
        for server in &mut servers {
            secrets.extend(upstream::fill_secrets(server, self.settings)?);
            check_outside_workspace(server, workspace)?;
            if let Transport::Http { audience: Some(audience), .. } = &server.transport {
                Identity::of_this_job(audience)
                    .with_context(|| format!("mcp-servers: {} has `auth`", server.name))?;
            }
        }

        let mut toolboxes: Vec<Box<dyn Toolbox>> =
            vec![Box::new(EnclaveTools::new(run.clone(), self.quote)?)];
        if let Some(access) = github {
            let api = self.upstreams.github.as_ref();
            let reads =
                super::github::start(access, self.settings, run, api, &mut secrets, recorder);
            toolboxes.extend(reads?.map(|reads| Box::new(reads) as _));
        }
        let (state, settings) = (&run.broker.state, self.settings);
        let (file, log) = (self.workflow_file, recorder.clone());
        if let Some(tools) =
            outputs::begin(state, &run.id, settings, workspace, file, secrets.clone(), log)?
        {
            toolboxes.push(Box::new(tools));
        }
        let start = async |server: McpServer| {
            (server.is_required, Upstream::start(server, secrets.clone(), recorder.clone()).await)
        };
        for (is_required, started) in join_all(servers.into_iter().map(start)).await {
            match started {
                Ok(mut server) => {
                    server.rename_clashes(&toolboxes);
                    toolboxes.push(Box::new(server));
                }
                Err(fault) if is_required => return Err(fault),
                Err(fault) => tracing::warn!("{fault:#}"),
            }
        }
        Ok(toolboxes)
    }
}

/// Refuses a server whose command names a path in the workspace. A server runs unconfined, so it
/// would run any code that the agent put among its files.
fn check_outside_workspace(server: &McpServer, workspace: &Path) -> Result<()> {
    let Transport::Stdio { command, args, env } = &server.transport else { return Ok(()) };
    let program = which::which(command).ok();
    let words = args
        .iter()
        .chain(env.values())
        .flat_map(|text| text.split(['=', ':', ' ']).chain([&**text]));
    let mut named = words
        .map(Into::into)
        .chain(program.as_deref().and_then(|program| which::which(interpreter(program)?).ok()))
        .chain(program);
    ensure!(
        !named.any(|path: PathBuf| path.is_absolute() && is_within(&path, workspace)),
        "mcp-servers: {} runs outside the container, but names a path in the current directory, \
         which the agent can change; move that elsewhere",
        server.name
    );
    Ok(())
}
