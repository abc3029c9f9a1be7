//! `call --remote`: the asker's side of a service. It reads no workflow and no state.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use url::Url;

use super::options::http_url;
use super::output;
use crate::disclosure::Reply;
use crate::gateway::identity::Identity;
use crate::gateway::remote::{Credential, Outcome, Remote};
use crate::{gateway, http};

#[derive(clap::Args)]
#[group(skip)]
pub struct RemoteArgs {
    /// Ask the service at this /mcp address, with PINHOLE_TOKEN or else the Actions identity token
    #[arg(long, value_name = "URL", value_parser = http_url)]
    pub remote: Option<Url>,
    /// The audience of the Actions identity token [default: the service's URL without its path]
    #[arg(long, requires = "remote")]
    audience: Option<String>,
}

impl RemoteArgs {
    /// Prints the reply as a local call does. `request` is an error if it was not JSON.
    pub fn call(&self, url: &Url, request: Result<Value, String>) -> Result<bool> {
        let origin = url.origin().ascii_serialization();
        let remote = Remote::new(url.clone(), self.credential(&origin)?)?;
        if url.scheme() == "http" && !http::is_loopback(url) {
            tracing::warn!("{origin} is plain HTTP, so the network can read the token");
        }
        let refused =
            |problem| Outcome { reply: Reply::Error.to_json(), explanation: Some(problem) };
        let arguments = request.as_ref().map(|it| it["arguments"].clone()).unwrap_or_default();
        let Outcome { reply, explanation } = match request {
            Ok(Value::Object(request)) => {
                let tool = match (request.get("question"), request.get("prompt")) {
                    (Some(_), _) => "enclave_ask",
                    (None, Some(_)) => "enclave_run_agent",
                    (None, None) => "enclave_run_script",
                };
                gateway::runtime()?.block_on(remote.call(tool, request)).context(origin)?
            }
            Ok(_) => refused("a request is a JSON object".into()),
            Err(problem) => refused(problem),
        };
        if let Some(explanation) = explanation {
            let hint = hint(&arguments, &explanation).unwrap_or_default();
            tracing::info!("refused: {explanation}{hint}");
        }
        output::reply(&reply)?;
        Ok(reply["status"] == "ok")
    }

    fn credential(&self, origin: &str) -> Result<Credential> {
        let token = std::env::var("PINHOLE_TOKEN").unwrap_or_default();
        match token.trim() {
            "" => Identity::of_this_job(self.audience.as_deref().unwrap_or(origin))
                .map(|identity| Credential::Actions(identity.into()))
                .context("--remote needs a caller's token in PINHOLE_TOKEN, or an identity token"),
            token => {
                ensure!(!token.contains(char::is_control), "PINHOLE_TOKEN is not one line of text");
                Ok(Credential::Token(token.into()))
            }
        }
    }
}

/// Without the workflow, `--argument days=30` is sent as a string, whatever the question takes.
fn hint(arguments: &Value, explanation: &str) -> Option<String> {
    let is_refused = |key| explanation.starts_with(&format!("the argument {key:?}: its value"));
    let (key, value) = arguments.as_object()?.iter().find(|(key, _)| is_refused(*key))?;
    let meant: Value = value.as_str()?.parse().ok()?;
    Some(format!("; it was sent as a string, so write --argument {key}:={meant}"))
}
