//! A branch on GitHub, and the commits that it holds.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::github::{Comparison, Error, Request};
use crate::outputs::writer::Writer;
use crate::values::{is_commit_id, is_ref_name};

#[derive(Deserialize)]
pub struct Branch {
    pub name: String,
    pub protected: bool,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

impl Branch {
    /// `None` if the repository has no branch of this name.
    pub fn fetch(writer: &mut Writer, name: &str) -> Result<Option<Self>> {
        ensure!(is_ref_name(name), Error::Garbled);
        let request = writer.get(&format!("branches/{name}"));
        let branch: Option<Self> = unless_missing(writer, &request)?;
        let is_sound = |it: &Self| it.name == name && is_commit_id(it.tip());
        ensure!(branch.as_ref().is_none_or(is_sound), Error::Garbled);
        Ok(branch)
    }

    /// Its last commit.
    pub fn tip(&self) -> &str {
        &self.commit.sha
    }

    /// Whether `commit` is in its history. A name is never compared: GitHub would also take one
    /// such as `pull/1/head`, which stands for the commits of a stranger's fork.
    pub fn holds(&self, writer: &mut Writer, commit: &str) -> Result<bool> {
        let request = Comparison::request(&writer.repo, self.tip(), commit);
        Ok(unless_missing::<Comparison>(writer, &request)?.is_some_and(|it| it.is_on_branch()))
    }
}

fn unless_missing<T: DeserializeOwned>(writer: &mut Writer, ask: &Request) -> Result<Option<T>> {
    match writer.send(ask) {
        Err(error) if error.downcast_ref().is_some_and(Error::is_not_found) => Ok(None),
        answer => answer.map(Some),
    }
}
