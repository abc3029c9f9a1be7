//! Repository names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A valid `owner/name`, in lower case. It is safe as two segments of a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RepoName(String);

impl RepoName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RepoName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let made_of = |part: &str, most: usize, marks: &str| {
            (1..=most).contains(&part.len())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let valid = text.split_once('/').is_some_and(|(owner, name)| {
            let owner_is_valid = made_of(owner, 39, "-") && !owner.starts_with('-');
            owner_is_valid && made_of(name, 100, "._-") && name != "." && !name.contains("..")
        });
        if !valid {
            let shown = format!("{text:.64}");
            return Err(format!("{shown:?} is not a repository; write it as owner/name"));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for RepoName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
