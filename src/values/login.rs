//! The names of GitHub's accounts and teams.

/// Whether an account or a team could have this name. An app's ends in `[bot]`, in any case.
pub fn is_login(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix("[bot]").unwrap_or(&name);
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
