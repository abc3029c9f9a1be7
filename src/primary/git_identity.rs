//! The name and address under which the primary agent commits.
//!
//! Guarantees that nothing else of the operator's git configuration reaches the agent.

use std::collections::BTreeMap;
use std::path::Path;

use super::environment::{Variables, variable};
use crate::bundle::{HOME, HostView};
use crate::git;

const KEYS: &str = r"^(user|author|committer)\.(name|email)$";
const VARIABLES: [&str; 4] =
    ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];

/// Gives the agent the identity that the operator has in the workspace, or else a made-up one.
pub fn pass_on(view: &mut HostView, variables: &mut Variables) {
    let email = variable("EMAIL").unwrap_or("agent@pinhole.invalid".into());
    let mut settings = BTreeMap::from([
        ("user.name".to_owned(), "Agent".to_owned()),
        ("user.email".into(), email),
    ]);
    settings.extend(configured(&view.workspace));
    let text = settings.iter().filter_map(|(key, value)| {
        let (section, name) = key.split_once('.')?;
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Some(format!("[{section}]\n\t{name} = \"{value}\"\n"))
    });
    view.files.entry(Path::new(HOME).join(".gitconfig")).or_default().extend(text);
    variables.extend(VARIABLES.iter().filter_map(|&name| Some((name.into(), variable(name)?))));
}

/// The operator's settings, with the one that counts last. git is told of the repository for the
/// sake of `includeIf`. The repository's own settings are left out, since they apply inside anyway.
fn configured(workspace: &Path) -> Vec<(String, String)> {
    let mut git = git::as_operator(workspace.join(".git"));
    git.current_dir("/").args(["config", "--null", "--show-scope", "--get-regexp", KEYS]);
    let listing = git::run(&mut git, b"").unwrap_or_default();
    let records = Vec::from_iter(git::records(&listing).map(String::from_utf8_lossy));
    let pairs = records.as_chunks().0.iter();
    pairs
        .filter(|[scope, _]| ["system", "global", "command"].contains(&&**scope))
        .filter_map(|[_, setting]| setting.split_once('\n'))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}
