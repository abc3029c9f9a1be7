//! `target-repo` and `allowed-repos`: the repositories that a kind of output may write to.

use anyhow::{Result, bail, ensure};

use super::reading::texts;
use crate::values::{RepoName, RepoPattern};
use crate::workflow::yaml::{self, Map};

#[derive(Default)]
pub struct Repos {
    /// Where a proposal goes that names none. `None` is the workflow's own repository.
    target: Option<RepoName>,
    allowed: Vec<RepoPattern>,
    /// Whether the agent may name any repository at all.
    is_any: bool,
}

impl Repos {
    pub fn read(own: Map) -> yaml::Result<Self> {
        let mut repos = Self::default();
        // An expression over a variable that is not set leaves no text, and means the default.
        if let Some(node) =
            own.get("target-repo").filter(|it| it.scalar().is_none_or(|it| it != ""))
        {
            match node.text()? {
                "*" => repos.is_any = true,
                name => repos.target = Some(name.parse().map_err(|why| node.error(why))?),
            }
        }
        if let Some(node) = own.get("allowed-repos") {
            let names = texts(node)?;
            // A list narrows `target-repo: "*"`.
            repos.is_any = names.iter().any(|name| name == "*" || name == "*/*")
                || (repos.is_any && names.is_empty());
            let patterns = names.iter().filter(|_| !repos.is_any).map(|name| name.parse());
            repos.allowed = patterns.collect::<Result<_, _>>().map_err(|why| node.error(why))?;
        }
        Ok(repos)
    }

    /// Where a proposal goes that names `asked`. `None` is `own`, the workflow's repository. The
    /// answer depends on the workflow alone, so it tells the agent nothing about a repository.
    pub fn choose(
        &self,
        asked: Option<&RepoName>,
        own: Option<&RepoName>,
    ) -> Result<Option<RepoName>> {
        let Some(asked) = asked else { return Ok(self.target.clone()) };
        let is_allowed = self.is_any
            || self.target.as_ref().or(own) == Some(asked)
            || self.allowed.iter().any(|pattern| pattern.matches(asked));
        ensure!(is_allowed, "the workflow does not allow this write in {asked}");
        Ok(Some(asked.clone()))
    }

    /// Reads the tool's `repo` argument, in which a bare name has the owner of the default.
    pub fn parse(&self, written: &str, own: Option<&RepoName>) -> Result<RepoName> {
        let owner = self.target.as_ref().or(own).filter(|_| !written.contains('/'));
        let owner = owner.map(|repo| format!("{}/", repo.owner())).unwrap_or_default();
        match format!("{owner}{written}").parse() {
            Ok(repo) => Ok(repo),
            Err(why) => bail!("`repo`: {why}"),
        }
    }

    /// Whether the agent may choose a repository that the workflow does not name.
    pub fn has_wildcard(&self) -> bool {
        self.is_any || self.allowed.iter().any(|pattern| pattern.exact().is_none())
    }

    /// What the agent may give as `repo`. `None` if it has no choice.
    pub fn choices(&self) -> Option<String> {
        let names: Vec<_> = self.allowed.iter().map(RepoPattern::to_string).collect();
        let choices = if self.is_any { "any repository".into() } else { names.join(", ") };
        (!choices.is_empty()).then_some(choices)
    }

    /// The end of a line of `check`.
    pub fn describe(&self) -> String {
        let target = self.target.iter().map(|repo| format!(", in {repo}"));
        target.chain(self.choices().map(|choices| format!(", or in {choices}"))).collect()
    }
}
