use anyhow::{Context, Result};

use super::metered::Metered;
use super::options::Common;
use super::output;
use super::remote::RemoteArgs;
use super::request::RequestArgs;
use crate::broker::{Asked, Form};
use crate::stop::Stop;

const EXAMPLES: &str = r#"Examples:
  pinhole call --workflow enclaves.md --repo acme/billing --schema '{"type":"boolean"}' \
    --script question.py
  PINHOLE_TOKEN=pinhole_… pinhole call --remote https://pinhole.acme.example/mcp \
    --repo acme/billing --question depends-on --argument package=paylib --argument below=2"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    request: RequestArgs,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    metered: Metered,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        if let Some(url) = &self.remote.remote {
            if self.metered.cap.is_some() || common.run.is_some() {
                tracing::warn!("a service chooses the run and the cap, so yours have no effect");
            }
            self.request.require_repo()?;
            return self.remote.call(url, self.request.read(None)?);
        }
        let workflow = common.workflow()?;
        self.request.require_repo()?;
        let request = self.request.read(Some(&workflow))?;
        let form = request.as_ref().map_or(Form::Own(workflow.entries[0].kind()), Form::of);
        let run = self.metered.begin(common, workflow, common.run_or_default())?;
        let outcome = run.ask(Asked::Call(form, request), &Stop::new()?)?.pop();
        let outcome = outcome.context("the call was cancelled")?;
        if let Some(refusal) = outcome.refusal {
            tracing::info!("refused: {refusal}");
        }
        output::reply(&outcome.reply)?;
        Ok(outcome.reply.is_ok())
    }
}
