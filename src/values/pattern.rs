//! Names of repositories with wildcards.

use std::fmt;
use std::str::FromStr;

use super::RepoName;

/// An `owner/name` in lower case, in whose name each `*` stands for any run of characters. One
/// without a `*` matches a single repository.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct RepoPattern(String);

impl RepoPattern {
    pub fn owner(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// The repository that it names, if it has no `*`.
    pub fn exact(&self) -> Option<RepoName> {
        self.0.parse().ok()
    }

    pub fn matches(&self, repo: &RepoName) -> bool {
        fits_stars(&self.0, repo.as_str())
    }
}

/// Whether all of `text` matches `pattern`, in which `*` stands for any text and nothing else is special.
pub fn fits_stars(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = text.strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

impl FromStr for RepoPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains('*') {
            return text.parse().map(|repo: RepoName| Self(repo.to_string()));
        }
        let valid = text.split_once('/').is_some_and(|(owner, name)| {
            format!("{owner}/{}", name.replace('*', "x")).parse::<RepoName>().is_ok()
        });
        let plain = text.to_ascii_lowercase().trim_end_matches(".git").to_owned();
        valid.then_some(Self(plain)).ok_or_else(|| {
            let shown = format!("{text:.64}");
            format!("{shown:?} is not a pattern; only the name may hold a `*`, as in acme/svc-*")
        })
    }
}

impl From<&RepoName> for RepoPattern {
    fn from(repo: &RepoName) -> Self {
        Self(repo.to_string())
    }
}

impl fmt::Display for RepoPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[test]
fn a_star_stands_for_any_part_of_the_name() {
    let matches = |pattern: &str, repo: &str| {
        pattern.parse::<RepoPattern>().unwrap().matches(&repo.parse().unwrap())
    };
    for (pattern, repo) in [("A/*", "a/b"), ("a/s-*", "a/s-"), ("a/*x*y", "a/xxyy"), ("a/b", "A/B")]
    {
        assert!(matches(pattern, repo), "{pattern} {repo}");
    }
    for (pattern, repo) in
        [("a/*", "ab/c"), ("a/b", "a/bc"), ("a/ab*ba", "a/aba"), ("a/*.x", "a/bx")]
    {
        assert!(!matches(pattern, repo), "{pattern} {repo}");
    }
    assert!(matches("a_b/*.git", "a_b/c"));
    assert!(["*/*", "*", "a*/b", "a/b/*"].iter().all(|bad| bad.parse::<RepoPattern>().is_err()));
}
