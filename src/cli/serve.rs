//! `pinhole serve`: MCP for one run, or the owner's service if the workflow has `service`.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use super::metered::Metered;
use super::options::Common;
use crate::broker::Run;
use crate::enclave_tools::EnclaveTools;
use crate::event::Recorder;
use crate::gateway::accept::{self, Tls};
use crate::gateway::{self, mcp};
use crate::workflow::{Bound, Workflow};
use crate::{launch, service};

/// For a call that the client has left to record the mark at which its turn ends, and as long again
/// for the databases to be flushed.
const PARTING: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Serve /mcp on this address, as in 127.0.0.1:8080, instead of standard I/O; needs a workflow
    /// with `service`, or else a secret in PINHOLE_TOKEN
    #[arg(long, value_name = "ADDR", env = "PINHOLE_HTTP")]
    http: Option<String>,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", env = "PINHOLE_TLS_CERT", requires_all = ["tls_key", "http"])]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", env = "PINHOLE_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// For a service's owner alone: serve /healthz, /readyz and /metrics on this address
    #[arg(long, value_name = "ADDR", env = "PINHOLE_ADMIN")]
    admin: Option<String>,
    /// Do not offer the free tools: enclave_quote, enclave_repos and enclave_rehearse
    #[arg(long, env = "PINHOLE_NO_QUOTE", value_parser = clap::builder::FalseyValueParser::new())]
    no_quote: bool,
    #[command(flatten)]
    metered: Metered,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let load = common.workflow_loader();
        let workflow = load()?;
        let files = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let tls = files.map(|(certificate, key)| Tls::load(certificate, key)).transpose()?;
        match workflow.service {
            Some(_) => self.serve_callers(common, workflow, Box::new(load), tls),
            None => self.serve_one_run(common, workflow, tls),
        }
        .map(|()| true)
    }

    fn serve_callers(
        self,
        common: &Common,
        workflow: Workflow,
        load: service::Load,
        tls: Option<Tls>,
    ) -> Result<()> {
        let address = self
            .http
            .context("a workflow with `service` needs --http, as in --http 127.0.0.1:8080")?;
        ensure!(
            token().is_none(),
            "a service's callers have their own tokens; unset PINHOLE_TOKEN"
        );
        ensure!(common.run.is_none(), "a service gives each caller its own runs; leave out --run");
        let broker = self.metered.broker(common, &workflow)?;
        let options = service::Options {
            address,
            tls,
            admin: self.admin,
            has_free_tools: !self.no_quote,
            load,
        };
        service::serve(broker, workflow, options)
    }

    fn serve_one_run(self, common: &Common, workflow: Workflow, tls: Option<Tls>) -> Result<()> {
        const NO_TOKEN: &str =
            "--http needs a secret in PINHOLE_TOKEN, such as `openssl rand -hex 32` prints";
        ensure!(self.admin.is_none(), "--admin is for a workflow with `service`");
        let http = self
            .http
            .map(|address| token().map(|token| (address, token)).context(NO_TOKEN))
            .transpose()?;
        let run = self.metered.begin(common, workflow, common.run_or_default())?;
        for agent in run.workflow.entries.iter().flat_map(|entry| &entry.agent) {
            launch::check_credentials(agent, &common.upstreams())?;
        }
        run.workflow.bound(false).into_iter().for_each(Bound::announce);
        // Staging goes on beside the server, so that the first tool list does not wait for it.
        let staging = run.clone();
        thread::Builder::new().spawn(move || staging.stage_all())?;
        let tools = EnclaveTools::new(run.clone(), !self.no_quote)?;
        let server = mcp::Server::new(vec![Box::new(tools)], Recorder::new(drop));
        let serving = async {
            match http {
                Some((address, token)) => {
                    let listener = accept::listen_for_mcp(&address, tls.is_some()).await?;
                    let router = mcp::http::router(server, Some(token));
                    accept::serve(listener, router, tls, Default::default()).await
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
                Err(fault) = check(run.clone()) => Err(fault),
            }
        });
        // Neither staging nor a read of standard input can be interrupted.
        runtime.shutdown_background();
        thread::sleep(PARTING);
        // The client can time this exit, so it must not wait for work that an enclave has left.
        let broker = Arc::clone(&run.broker);
        thread::Builder::new().spawn(move || broker.flush())?;
        thread::sleep(PARTING);
        result
    }
}

async fn check(run: Run) -> Result<()> {
    let check = move || {
        run.check_host()?;
        run.check_questions().map(|()| run.keep_ready())
    };
    tokio::task::spawn_blocking(check).await?
}

fn token() -> Option<SecretString> {
    let token = std::env::var("PINHOLE_TOKEN").ok()?;
    Some(token.trim()).filter(|token| !token.is_empty()).map(Into::into)
}
