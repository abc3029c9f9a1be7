//! `pinhole token`: a new bearer token for one caller of a service. It is printed and kept nowhere.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::output;
use crate::workflow::{NAME_RULE, is_name};

/// Lets a secret scanner, or a person, tell what a leaked token is for.
const PREFIX: &str = "pinhole_";

#[derive(clap::Args)]
pub struct Args {
    /// The caller's name in the workflow
    #[arg(default_value = "caller", value_parser = name)]
    name: String,
    /// Print `name`, `token` and `tokenSha256` as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let token = format!("{PREFIX}{}", hex::encode(secret));
        let (name, sha256) = (self.name, hex::encode(Sha256::digest(&token)));
        if self.json {
            output::data(serde_json::json!({"name": name, "token": token, "tokenSha256": sha256}))?;
            return Ok(true);
        }
        // The quotes keep YAML from reading a name or a digest as a number.
        output::data(format_args!(
            "\
Give this to the caller. It is stored nowhere, and cannot be shown again:

    PINHOLE_TOKEN={token}

Add this under `callers:` in the workflow, and remove any [] from that line.
Fill in the two lists. Then start the service, or send it SIGHUP if it is running:

    - name: \"{name}\"
      token-sha256: \"{sha256}\"
      repos: []    # names or patterns
      ask: []      # named questions, `script` or `agent`"
        ))?;
        Ok(true)
    }
}

fn name(written: &str) -> Result<String, &'static str> {
    is_name(written).then(|| written.to_owned()).ok_or(NAME_RULE)
}
