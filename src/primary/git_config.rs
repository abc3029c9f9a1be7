//! Refuses a git configuration that holds a credential, or belongs to a metered repository.
//!
//! This catches the usual accidents, such as the token that `actions/checkout` leaves behind. It
//! relies on credentials having one of the forms in `holds_credential`, and proves no file clean.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use url::Url;

use super::inspect::Hidden;
use crate::bundle::HostView;
use crate::input;

const MAX_BYTES: usize = 1 << 20;
/// git's own limit on includes.
const MAX_DEPTH: usize = 10;

/// Checks a file, and those that it names, if the agent can see them. It reads the text instead of
/// asking git, since the agent could use a token in a comment too.
pub fn check(path: &Path, view: &HostView, hidden: &Hidden) -> Result<()> {
    let mut files = vec![path.to_owned()];
    for _ in 0..MAX_DEPTH {
        let mut named = Vec::new();
        for file in files.iter().filter_map(|file| file.canonicalize().ok()) {
            if file.is_file() && view.shows(&file) {
                named.extend(check_file(&file, hidden)?);
            }
        }
        named.sort();
        named.dedup();
        files = named;
    }
    Ok(())
}

/// As [`check`], for a file that is not mounted itself.
pub fn check_unseen(path: &Path, view: &HostView, hidden: &Hidden) -> Result<()> {
    check_file(path, hidden)?.iter().try_for_each(|named| check(named, view, hidden))
}

/// Checks one file. Returns the files that it includes, or tells git to store credentials in.
fn check_file(path: &Path, hidden: &Hidden) -> Result<Vec<PathBuf>> {
    let (folder, mut named) = (path.parent().unwrap_or(path), Vec::new());
    let mut is_include = false;
    for (number, line) in (1..).zip(input::prose(path, MAX_BYTES)?.lines()) {
        ensure!(
            !holds_credential(line),
            "{}:{number} holds a credential or a header, which the agent could read; remove that line, \
             and in Actions check out with `persist-credentials: false`",
            path.display(),
        );
        if let Some(section) = line.trim_start().strip_prefix('[') {
            is_include = section.to_ascii_lowercase().starts_with("include");
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        let value = value.trim().trim_matches('"');
        match (&*key.trim().to_ascii_lowercase(), value.split_once("--file")) {
            ("path", _) if is_include => named.push(folder.join(value)),
            ("helper", Some((_, file))) => {
                named.push(folder.join("..").join(file.trim_start_matches(['=', ' '])));
            }
            // `.gitmodules` names a submodule even if it is not checked out, so it proves no clone.
            ("url", _) if !path.ends_with(".gitmodules") => ensure!(
                !hidden.is_metered(value),
                "{}:{number} is of a clone of a metered repository, which the agent could read; \
                 keep it elsewhere",
                path.display()
            ),
            _ => {}
        }
    }
    Ok(named)
}

fn holds_credential(line: &str) -> bool {
    // A longer user name in a URL is taken for a token, which git accepts without a password.
    const MAX_USER_BYTES: usize = 19;
    let lower = line.to_ascii_lowercase();
    let has_login = |url: Url| url.password().is_some() || url.username().len() > MAX_USER_BYTES;
    let is_token = |word: &str| {
        ["ghp_", "gho_", "ghs_", "ghu_", "github_pat_"]
            .iter()
            .any(|prefix| word.starts_with(prefix))
            && word.len() >= 20
    };
    let literal_password = lower
        .split("password=")
        .skip(1)
        .any(|rest| rest.starts_with(|c: char| c.is_ascii_alphanumeric()));
    lower.contains("extraheader")
        || literal_password
        || line
            .split([' ', '\t', '"', '\'', '='])
            .any(|word| is_token(word) || Url::parse(word).is_ok_and(has_login))
}

#[cfg(test)]
mod tests {
    use super::holds_credential;

    #[test]
    fn a_credential_is_told_from_an_ordinary_setting() {
        for line in [
            "\textraHeader = AUTHORIZATION: basic eDp5",
            "url = https://x-access-token:t@example.com/a/b",
            "[url \"https://0123456789abcdef0123456789@example.com/\"]",
            "helper = \"!f() { echo password=hunter2; }; f\"",
            "# token = ghp_0123456789abcdefghij",
        ] {
            assert!(holds_credential(line), "{line}");
        }
        for line in [
            "url = git@example.com:a/b.git",
            "url = ssh://git@example.com/a/b",
            "url = https://user@example.com/a/b",
            "helper = \"!f() { echo password=$TOKEN; }; f\"",
            "[branch \"ghs_fix\"]",
        ] {
            assert!(!holds_credential(line), "{line}");
        }
    }
}
