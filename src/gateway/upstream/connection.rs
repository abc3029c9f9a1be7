//! Starting one of the workflow's MCP servers, or connecting to it.

use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use tokio::process::Command;
use tokio::sync::Notify;

use super::authorized::Authorized;
use super::secrets::Secrets;
use crate::gateway::identity::Identity;
use crate::http;
use crate::workflow::Transport;

/// What a server gets of the operator's environment, beside its own `env`.
const INHERITED: [&str; 9] = [
    "PATH",
    "HOME",
    "LANG",
    "TMPDIR",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

pub struct Connection {
    pub client: RunningService<RoleClient, Progress>,
    _processes: Option<ProcessGroup>,
}

/// Wakes its waiters whenever the server reports progress.
#[derive(Default)]
pub struct Progress(pub Notify);

impl ClientHandler for Progress {
    async fn on_progress(&self, _: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.0.notify_waiters();
    }
}

/// Killed when this is dropped, since a server that hangs would not see its input close.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}

/// rmcp's errors may quote the URL, which may hold a secret, so they are not passed on.
pub async fn connect(transport: Transport, secrets: &Secrets) -> Result<Connection> {
    let (handler, mut processes) = (Progress::default(), None);
    let (client, advice) = match transport {
        Transport::Stdio { command: program, args, env } => {
            let inherited =
                INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            let mut command = Command::new(&program);
            command.args(args).env_clear().envs(inherited).envs(env).process_group(0);
            // In the workspace, it would load whatever modules the agent put there.
            command.current_dir("/");
            // Its standard error may quote its secrets, and the agent can read ours.
            let child = TokioChildProcess::builder(command).stderr(Stdio::null()).spawn();
            let (child, _) = child.with_context(|| format!("cannot run {program}"))?;
            processes = child.id().map(|id| ProcessGroup(Pid::from_raw(id as i32)));
            (handler.serve(child).await, "run it by hand in /")
        }
        Transport::Http { url, headers, audience } => {
            let client = http::client_for(&url.as_str().parse()?).build()?;
            let headers =
                headers.into_iter().map(|(name, value)| Ok((name.parse()?, value.parse()?)));
            let config = StreamableHttpClientTransportConfig::with_uri(url)
                .custom_headers(headers.collect::<Result<_>>()?);
            match audience {
                Some(audience) => {
                    let identity = Arc::new(Identity::of_this_job(&audience)?);
                    let client = Authorized { client, identity, secrets: secrets.clone() };
                    let transport = StreamableHttpClientTransport::with_client(client, config);
                    let advice = "check its url, and that it accepts this job and audience";
                    (handler.serve(transport).await, advice)
                }
                None => {
                    let transport = StreamableHttpClientTransport::with_client(client, config);
                    (handler.serve(transport).await, "check its url and headers")
                }
            }
        }
    };
    let client =
        client.ok().with_context(|| format!("it did not complete MCP's handshake; {advice}"))?;
    Ok(Connection { client, _processes: processes })
}
