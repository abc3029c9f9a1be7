use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::SecretString;
use tokio::net::TcpListener;

use super::metered::Metered;
use super::options::Common;
use crate::broker::Run;
use crate::enclave_tools::EnclaveTools;
use crate::event::Recorder;
use crate::gateway::{self, mcp};
use crate::launch;

/// For a call that the client has left to record the mark at which its turn ends.
const PARTING: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Serve POST /mcp on this address instead of standard I/O; needs PINHOLE_TOKEN
    #[arg(long, value_name = "ADDR", env = "PINHOLE_HTTP")]
    http: Option<String>,
    /// Do not offer enclave_quote
    #[arg(long, env = "PINHOLE_NO_QUOTE", value_parser = clap::builder::FalseyValueParser::new())]
    no_quote: bool,
    #[command(flatten)]
    metered: Metered,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let http = self.http.map(|address| token().map(|token| (address, token))).transpose()?;
        let run = self.metered.begin(common, common.workflow()?, common.run_or_default())?;
        for agent in run.workflow.entries.iter().flat_map(|entry| &entry.agent) {
            launch::check_credentials(agent, &common.upstreams())?;
        }
        let tools = EnclaveTools::new(run.clone(), !self.no_quote);
        let server = mcp::Server::new(vec![Box::new(tools)], Recorder::new(drop));
        let serving = async {
            match http {
                Some((address, token)) => {
                    serve_http(&address, mcp::http::router(server, Some(token))).await
                }
                None => {
                    tracing::warn!(
                        "an agent with a shell on this machine can read the snapshots in {}; \
                         `pinhole run` confines it",
                        run.broker.state.path().display()
                    );
                    mcp::stdio::serve(server).await
                }
            }
        };
        let runtime = gateway::runtime()?;
        let result = runtime.block_on(async {
            tokio::select! {
                result = serving => result,
                Err(fault) = get_ready(run.clone()) => Err(fault),
            }
        });
        // Neither staging nor a read of standard input can be interrupted.
        runtime.shutdown_background();
        std::thread::sleep(PARTING);
        result.map(|()| true)
    }
}

/// Runs beside the server, so that the first tool list does not wait for it.
async fn get_ready(run: Run) -> Result<()> {
    let staging = run.clone();
    tokio::task::spawn_blocking(move || staging.stage_all());
    tokio::task::spawn_blocking(move || run.check_host()).await?
}

async fn serve_http(address: &str, router: axum::Router) -> Result<()> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let local = listener.local_addr()?;
    if !local.ip().is_loopback() {
        tracing::warn!("this is plain HTTP, so put TLS in front of it");
    }
    tracing::info!("serving http://{local}/mcp");
    gateway::accept::serve(listener, router, None, Default::default()).await
}

fn token() -> Result<SecretString> {
    let token = std::env::var("PINHOLE_TOKEN").ok().filter(|token| !token.trim().is_empty());
    Ok(token
        .context("--http needs a secret in PINHOLE_TOKEN, such as `openssl rand -hex 32` prints")?
        .trim()
        .into())
}
