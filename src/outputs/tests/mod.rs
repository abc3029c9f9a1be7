mod checkouts;
mod cleaning;
mod differential;
mod frame;
mod items;
mod patches;
mod proposing;
mod pulls;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::patch::Patch;
use super::tools::Tools;
use super::{Export, begin};
use crate::event::Recorder;
use crate::gateway::toolbox::Toolbox;
use crate::github::mock;
use crate::store::State;
use crate::values::RunId;
use crate::workflow::Settings;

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
        String::from_utf8_lossy(&output.expect(command)).into()
    }

    fn begin(&self, outputs: &str) -> anyhow::Result<Option<Tools>> {
        let settings = Settings::example(&format!("safe-outputs: {outputs}"), false)?;
        let (run, path) = (RunId::default(), self.work.join("ci/agent.md"));
        let (secrets, recorder) = (vec![SECRET.into()], Recorder::new(drop));
        begin(&self.state, &run, &settings, &self.work, &path, secrets, recorder)
    }

    fn export(&self) -> Export {
        Export::of_run(&self.state, RunId::default(), false).unwrap()
    }

    fn start(&self) -> Tools {
        self.begin("{create-pull-request: {max: 100}}").unwrap().unwrap()
    }

    /// The patch, or the refusal.
    fn propose(&self, tools: &Tools) -> Result<Vec<u8>, String> {
        call(tools, "create_pull_request", json!({"title": "A change", "body": ""}))?;
        let mut content: Value = self.export().proposals.pop().unwrap().content.read().unwrap();
        Ok(serde_json::from_value::<Patch>(content["patch"].take()).unwrap().diff)
    }

    /// Asserts that the proposal is git's own patch from `start` to what `git add --all` makes.
    #[track_caller]
    fn agrees_with_git(&self, tools: &Tools, start: &str) {
        let ours = self.propose(tools).unwrap();
        self.git("add --all");
        let theirs = self.git(&format!("diff --cached --binary --find-renames {}", start.trim()));
        assert_eq!(String::from_utf8_lossy(&ours), theirs);
    }

    #[track_caller]
    fn refuses(&self, tools: &Tools, why: &str) {
        let refusal = self.propose(tools).map(|it| it.escape_ascii().to_string()).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }

    fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit -m More");
        self.git("rev-parse HEAD").trim().into()
    }
}

fn call(tools: &Tools, name: &str, arguments: Value) -> Result<String, String> {
    let result = futures::executor::block_on(tools.call(name, rmcp::model::object(arguments)));
    let text = result.content[0].as_text().unwrap().text.clone();
    if result.is_error == Some(true) { Err(text) } else { Ok(text) }
}
