//! What an `apply` has done so far, for its later steps.
//!
//! An agent cannot know the number of an issue that it has only proposed. So it may give the issue
//! a temporary ID, such as `#aw_plan`, and use that in later proposals.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::target::Number;
use crate::values::RepoName;

#[derive(Default)]
pub struct Journal {
    issues: HashMap<TemporaryId, (RepoName, u64)>,
    /// The metered repositories written to. Their numbers are used nowhere else.
    pub metered: Vec<RepoName>,
    /// The tool and the URL of each write that has been made.
    pub made: Vec<(&'static str, String)>,
    pub has_failed: bool,
}

/// In lower case, and without `#`.
#[derive(Clone, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TemporaryId(String);

/// An issue as a tool takes it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, or a temporary ID such as #aw_plan")]
pub enum Reference {
    Number(Number),
    Temporary(TemporaryId),
}

impl Journal {
    pub fn name(&mut self, id: &TemporaryId, repo: &RepoName, number: u64) {
        self.issues.insert(id.clone(), (repo.clone(), number));
    }

    /// The number of an issue of `repo`.
    pub fn number(&self, reference: &Reference, repo: &RepoName) -> Result<u64> {
        match reference {
            Reference::Number(Number(number)) => Ok(*number),
            Reference::Temporary(id) => {
                let issue = self.issues.get(id).filter(|(home, _)| home == repo);
                let missing =
                    || format!("no earlier proposal made the issue {reference} in {repo}");
                issue.map(|(_, number)| *number).with_context(missing)
            }
        }
    }

    /// Puts numbers for the temporary IDs in a text that goes to `repo`. Others stay as they are.
    pub fn resolve(&self, text: &str, repo: &RepoName) -> String {
        let mut parts = text.split('#');
        let mut resolved = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let rest = part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            let id = TemporaryId::try_from(part[..part.len() - rest.len()].to_owned()).ok();
            resolved += &match id.and_then(|id| self.issues.get(&id)) {
                Some((home, number)) if home == repo => format!("#{number}{rest}"),
                Some((home, number)) if !self.metered.contains(home) => {
                    format!("{home}#{number}{rest}")
                }
                _ => format!("#{part}"),
            };
        }
        resolved
    }
}

impl TryFrom<String> for TemporaryId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let id = text.strip_prefix('#').unwrap_or(&text).to_ascii_lowercase();
        let is_valid = id.strip_prefix("aw_").is_some_and(|name| {
            (3..=12).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        });
        is_valid.then_some(Self(id)).ok_or("a temporary ID is #aw_ and 3 to 12 letters or digits")
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(Number(number)) => write!(f, "#{number}"),
            Self::Temporary(TemporaryId(id)) => write!(f, "#{id}"),
        }
    }
}
