mod cleaning;
mod patches;
mod proposing;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use super::tools::Tools;
use super::{Export, begin};
use crate::event::Recorder;
use crate::gateway::toolbox::Toolbox;
use crate::github::mock;
use crate::store::State;
use crate::values::RunId;
use crate::workflow::Workflow;

const SECRET: &str = "ghp_0123456789";

/// A clone with one commit, beside a state directory.
struct Scene {
    folder: TempDir,
    state: State,
    work: PathBuf,
}

impl Scene {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let state = State::open(Some(&folder.path().join("state"))).unwrap();
        let scene = Self { work: folder.path().join("work"), folder, state };
        scene.write("ci/agent.md", "the workflow");
        files.iter().for_each(|(path, text)| scene.write(path, text));
        for command in ["init -b main", "add --force .", "commit -m First"] {
            scene.git(command);
        }
        scene
    }

    fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.work.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.work.join(path)).unwrap();
    }

    fn git(&self, command: &str) -> String {
        let output = mock::git(&self.work, &command.split(' ').collect::<Vec<_>>(), b"");
        String::from_utf8(output.expect(command)).unwrap()
    }

    fn begin(&self, outputs: &str) -> anyhow::Result<Option<Tools>> {
        let workflow = Workflow::parse("w.md", &format!("safe-outputs: {outputs}"))?;
        let (run, path) = (RunId::default(), self.work.join("ci/agent.md"));
        let (secrets, recorder) = (vec![SECRET.into()], Recorder::new(drop));
        begin(&self.state, &run, &workflow, &self.work, &path, secrets, recorder)
    }

    fn export(&self) -> Export {
        Export::of_run(&self.state, RunId::default()).unwrap()
    }
}

fn call(tools: &Tools, name: &str, arguments: Value) -> Result<String, String> {
    let result = futures::executor::block_on(tools.call(name, rmcp::model::object(arguments)));
    let text = result.content[0].as_text().unwrap().text.clone();
    if result.is_error == Some(true) { Err(text) } else { Ok(text) }
}
