//! What a workflow's settings need from elsewhere: files at a commit of another repository, and
//! gh-aw's list of ecosystems. A commit never changes, so each file is fetched once and kept.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use crate::github::{Client, Request, Token, file_content};
use crate::store::State;
use crate::values::RepoName;
use crate::workflow::{self, Workflow};
use crate::{input, outputs};

/// Where gh-aw keeps its ecosystems: a repository, a commit and a path.
const ECOSYSTEMS: [&str; 3] = [
    "github/gh-aw",
    "06f3eac5353389b94a00cbe5caa12144f43c6602",
    "pkg/workflow/data/ecosystem_domains.json",
];
/// The most that GitHub gives in one answer.
const MAX_BYTES: usize = 1 << 20;
/// The folder of the state directory that the files are kept in.
const KEPT: &str = "fetched";

/// Each member but the first is the option of that name.
pub struct Sources<'a> {
    pub workflow: &'a Workflow,
    pub ecosystems: Option<&'a Path>,
    pub github_url: Option<&'a Url>,
    pub state: Option<&'a Path>,
}

#[derive(Deserialize)]
struct File {
    encoding: String,
    content: String,
}

impl workflow::Sources for Sources<'_> {
    fn fetch(&self, repo: &RepoName, commit: &str, path: &str) -> Result<Option<String>> {
        if let Some(class) = self.workflow.metered_as(repo) {
            bail!("{repo} is {class}, and the agent would read this file without a charge");
        }
        let name = hex::encode(Sha256::digest(format!("{repo}/{path}@{commit}")));
        let state = self.state.map_or_else(State::default_path, |path| Ok(path.into()))?;
        let kept = |state: &Path| -> PathBuf { state.join(KEPT).join(&name) };
        if !kept(&state).exists() {
            let Some(bytes) = self.download(repo, commit, path)? else { return Ok(None) };
            let state = State::open(self.state)?;
            let mut file = tempfile::NamedTempFile::new_in(state.folder(KEPT)?)?;
            file.write_all(&bytes).and_then(|()| file.as_file().sync_all())?;
            file.persist(kept(state.path()))?;
        }
        input::prose(&kept(&state), MAX_BYTES).map(Some)
    }

    fn own_ecosystems(&self) -> Result<Option<String>> {
        self.ecosystems.map(|path| input::text(path, MAX_BYTES)).transpose()
    }

    fn published_ecosystems(&self) -> Result<String> {
        let [repo, commit, path] = ECOSYSTEMS;
        let repo = repo.parse().map_err(anyhow::Error::msg)?;
        self.fetch(&repo, commit, path)?.context("this GitHub does not have it")
    }

    fn defuse(&self, text: &str) -> String {
        outputs::defuse(text)
    }
}

impl Sources<'_> {
    fn download(&self, repo: &RepoName, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let request = Request::get(repo, &format!("contents/{path}")).query("ref", commit);
        let client = Client::new(self.github_url, Token::Job)?;
        let file = client.fetch_if_found::<File>(&request)?.map(|page| page.value);
        file.map(|file| file_content(&file.encoding, &file.content)).transpose()
    }
}
