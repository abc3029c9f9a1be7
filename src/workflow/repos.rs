//! The `repos:` list of an entry.

use indexmap::IndexMap;

use super::Entry;
use super::scalars::{boolean, line, parsed, parsed_list};
use super::yaml::{Map, Node, Result};
use crate::disclosure::Sensitivity;
use crate::values::{Cap, Contents, RepoName, RepoPattern};

const MAX_BITS: u64 = 1024;
const KEYS: [&str; 8] =
    ["repo", "sensitivity", "about", "bits", "cap", "history", "lfs", "submodules"];

/// What the workflow says about one repository.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repo {
    pub sensitivity: Sensitivity,
    /// One line that the asker may read.
    pub about: Option<String>,
    /// In place of the sensitivity's own budget.
    pub bits: Option<u32>,
    pub cap: Option<Cap>,
    pub contents: Contents,
    /// The pattern that these rules were written for, unless the workflow has the exact name.
    pub pattern: Option<RepoPattern>,
    /// GitHub's ID for it when the workflow was loaded, where that is known.
    pub id: Option<u64>,
}

/// An entry's exact names, and its patterns.
pub(super) type Listed = (IndexMap<RepoName, Repo>, Vec<(RepoPattern, Repo)>);

impl From<Sensitivity> for Repo {
    fn from(sensitivity: Sensitivity) -> Self {
        Self { sensitivity, ..Self::default() }
    }
}

impl Repo {
    /// Bits per run; `None` is unmetered.
    pub fn budget(&self) -> Option<u32> {
        self.bits.or(self.sensitivity.budget())
    }

    pub fn is_sealed(&self) -> bool {
        self.sensitivity == Sensitivity::Sealed
    }

    fn read(map: Map) -> Result<Self> {
        let classes = Sensitivity::ALL.map(|class| (class.name(), class));
        let sensitivity = map.require("sensitivity")?.choice(&classes)?;
        if let Some(key) = map.key("bits").filter(|_| sensitivity.budget().unwrap_or(0) == 0) {
            return Err(key.error("`bits` is for an internal or confidential repository"));
        }
        if let Some(key) = map.key("cap").filter(|_| !sensitivity.is_metered()) {
            return Err(
                key.error(format!("a {sensitivity} repository is unmetered, so it has no `cap`"))
            );
        }
        Ok(Self {
            sensitivity,
            about: map.read("about", line)?,
            bits: map.read("bits", |node| Ok(node.number(MAX_BITS)? as u32))?,
            cap: map.read("cap", parsed)?,
            contents: Contents {
                history: map.read("history", boolean)?.unwrap_or_default(),
                lfs: map.read("lfs", boolean)?.unwrap_or_default(),
                submodules: map.read("submodules", parsed_list)?.unwrap_or_default(),
            },
            ..Self::default()
        })
    }

    /// A repository in both entries has one budget and one snapshot. Its `about`, `bits` and `cap`
    /// need to be written only once.
    fn merge(&mut self, earlier: &mut Self, name: &RepoName, map: Map) -> Result<()> {
        if self.sensitivity != earlier.sensitivity {
            let message =
                format!("{name} is `{}` above; give it one sensitivity", earlier.sensitivity);
            return Err(map.require("sensitivity")?.error(message));
        }
        earlier.about = earlier.about.take().or(self.about.clone());
        earlier.bits = earlier.bits.or(self.bits);
        earlier.cap = earlier.cap.take().or(self.cap.clone());
        let differs = [
            ("`about`", self.about.is_some() && self.about != earlier.about),
            ("`bits`", self.bits.is_some() && self.bits != earlier.bits),
            ("`cap`", self.cap.is_some() && self.cap != earlier.cap),
            ("`history`, `lfs` or `submodules`", self.contents != earlier.contents),
        ];
        if let Some((keys, _)) = differs.iter().find(|(_, differs)| *differs) {
            return Err(map
                .node
                .error(format!("{name} has a different {keys} above; make them agree")));
        }
        self.clone_from(earlier);
        Ok(())
    }
}

pub(super) fn read(list: &Node, earlier: &mut [Entry]) -> Result<Listed> {
    let (mut repos, mut patterns) = Listed::default();
    for item in list.list()? {
        let shape = |_| item.error("expected `repo: OWNER/NAME`, with a `sensitivity` below it");
        let item = item.map().map_err(shape)?.only(&KEYS)?;
        let (written, mut repo) = (item.require("repo")?, Repo::read(item)?);
        let pattern: RepoPattern = parsed(written)?;
        let is_new = match pattern.exact() {
            Some(name) => {
                for other in earlier.iter_mut().filter_map(|entry| entry.repos.get_mut(&name)) {
                    repo.merge(other, &name, item)?;
                }
                repos.insert(name, repo).is_none()
            }
            None => {
                let is_new = patterns.iter().all(|(other, _)| *other != pattern);
                patterns.push((pattern.clone(), Repo { pattern: Some(pattern.clone()), ..repo }));
                is_new
            }
        };
        if !is_new {
            return Err(written.error(format!("{pattern} is listed twice; remove one")));
        }
    }
    if repos.is_empty() && patterns.is_empty() {
        return Err(list.error("`repos` is empty; list at least one repository"));
    }
    Ok((repos, patterns))
}
