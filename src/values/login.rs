//! The names of GitHub's accounts and teams.

/// Whether `name` has only the characters that such a name can have. An app's ends in `[bot]`.
pub fn is_login(name: &str) -> bool {
    let name = name.strip_suffix("[bot]").unwrap_or(name);
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
