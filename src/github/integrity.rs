//! Integrity is how far something on GitHub is trusted, judged by who could have written it. The
//! workflow's `min-integrity` hides from an agent whatever is below a level.

use super::repository::Repository;
use crate::workflow::Integrity;

/// The integrity of an issue or a comment, given its `author_association`.
pub fn of_author(repository: &Repository, association: Option<&str>) -> Integrity {
    match association {
        _ if repository.private => Integrity::Approved,
        Some("OWNER" | "MEMBER" | "COLLABORATOR") => Integrity::Approved,
        Some("CONTRIBUTOR" | "FIRST_TIME_CONTRIBUTOR" | "NONE") => Integrity::Unapproved,
        _ => Integrity::None,
    }
}

/// The integrity of the files at an existing ref, given by its full name.
pub fn of_ref(repository: &Repository, name: &str) -> Integrity {
    if name.strip_prefix("refs/heads/") == Some(&repository.default_branch) {
        Integrity::Merged
    } else if name.starts_with("refs/pull/") {
        // Anyone who can see a repository can open a pull request.
        of_author(repository, None)
    } else {
        Integrity::Approved
    }
}

/// What an agent is told, so that it does not take a filtered result for the whole.
pub fn withheld(what: &str, minimum: Integrity) -> String {
    format!("{what} withheld: below the workflow's min-integrity, {}", serde_json::json!(minimum))
}
