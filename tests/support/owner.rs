//! A repository's owner with a running service, for tests of the asker's side.

use serde_json::{Value, json};

use super::actions::Actions;
use super::issuer::{AUDIENCE, Issuer};
use super::service::{Service, digest};
use super::{World, request};

pub const REPO: &str = "acme/billing";
/// The token of the caller `laptop`. The other caller is an Actions job.
pub const CALLER_TOKEN: &str = "caller-token-5be0a6c17d4f93e28b70c1d5a9e4f362";

/// Its service is killed when this is dropped.
pub struct Owner {
    service: Service,
    pub world: World,
    /// Gives out the identity tokens that the service accepts.
    pub actions: Actions,
    pub address: String,
    /// The content of the repository's file `NUMBER`, which an asker cannot guess.
    pub number: u32,
}

impl Owner {
    pub fn start() -> Self {
        let (issuer, mut world) = (Issuer::start(), World::empty());
        let number = 100_000 + getrandom::u32().unwrap() % 900_000;
        world.repo(REPO, &[("NUMBER", &number.to_string())]);
        world.write(
            "has_file.py",
            "import json, os\n\
             name = json.load(open('/query/arguments.json'))['name']\n\
             print(json.dumps(name in os.listdir('repo')))",
        );
        let digest = digest(CALLER_TOKEN);
        let issuer_url = &issuer.url;
        world.workflow(&format!(
            r#"
enclaves:
  - script:
    repos: [{{ repo: {REPO}, sensitivity: internal, cap: 64/30d }}]
questions:
  has-file:
    about: Whether the top folder has a file of this name
    script: has_file.py
    arguments: {{ name: {{ type: string, maxLength: 64 }} }}
    schema: {{ type: boolean }}
service:
  callers:
    - {{ name: laptop, token-sha256: "{digest}", repos: [{REPO}], ask: [script, has-file] }}
    - name: job
      oidc: {{ issuer: "{issuer_url}", audience: "{AUDIENCE}", claims: {{ repository_id: "4711" }} }}
      repos: [{REPO}]
      ask: [script, has-file]"#
        ));
        let actions = Actions::start(move |audience| issuer.token(json!({"aud": audience})));
        let service = Service::start(world.pinhole(&["serve"]));
        Self { address: service.address.clone(), service, world, actions, number }
    }

    /// Kills the service, and starts it again on a new port.
    pub fn restart(&mut self) {
        self.service.process.kill().unwrap();
        self.service.process.wait().unwrap();
        self.service = Service::start(self.world.pinhole(&["serve"]));
        self.address = self.service.address.clone();
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// An asker's `mcp-servers` for this service, as a line of front matter.
    pub fn entry(&self) -> String {
        let auth = json!({"type": "github-oidc", "audience": AUDIENCE});
        let server = json!({"url": self.url(), "auth": auth, "allowed": ["*"]});
        format!("mcp-servers: {}", json!({"billing": server}))
    }

    /// How many calls were charged in the latest run.
    pub fn charges(&self) -> usize {
        self.world.report().iter().filter(|row| row["bits"].as_f64() != Some(0.0)).count()
    }
}

/// Asks for [`Owner::number`]. The reply comes at the mark of 10 s, or on a slow host later.
pub fn slow_request() -> Value {
    let schema = json!({"type": "integer", "minimum": 0, "maximum": 999_999});
    request(REPO, schema, "import time; time.sleep(2); print(open('repo/NUMBER').read())")
}
