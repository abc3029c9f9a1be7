//! Repository names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A valid `owner/name`, in lower case. It is safe as two segments of a path or a URL.
///
/// A `.git` at the end is dropped, as GitHub drops it, so that it cannot make a second budget.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RepoName(String);

impl RepoName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn owner(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }
}

impl FromStr for RepoName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let made_of = |part: &str, most: usize, marks: &str| {
            (1..=most).contains(&part.len())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let lower = text.to_ascii_lowercase();
        let plain = lower.trim_end_matches(".git");
        let valid = plain.split_once('/').is_some_and(|(owner, name)| {
            let owner_is_valid = made_of(owner, 39, "-_") && !owner.starts_with(['-', '_']);
            owner_is_valid && made_of(name, 100, "._-") && name != "." && !name.contains("..")
        });
        if !valid {
            let shown = format!("{text:.64}");
            return Err(format!("{shown:?} is not a repository; write it as owner/name"));
        }
        Ok(Self(plain.to_owned()))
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

#[test]
fn each_repository_has_one_spelling() {
    let read = |text: &str| text.parse().map(|RepoName(name)| name).ok();
    for text in ["acme/billing", "Acme/Billing", "acme/billing.git", "acme/billing.GIT.git"] {
        assert_eq!(read(text).unwrap(), "acme/billing");
    }
    for text in ["jdoe_corp/notes", "acme/.github", "acme/a.git.b", "acme/git"] {
        assert_eq!(read(text).unwrap(), text);
    }
    for text in ["_a/b", "-a/b", "a/.git", "a/..git", "a/b/", "a.git/b", "a", "a/b c"] {
        assert_eq!(read(text), None, "{text}");
    }
}
