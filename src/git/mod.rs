//! The one place that starts `git`.
//!
//! Guarantees that git runs no hook or file monitor, asks nothing at the terminal, fetches nothing
//! unless it is told to, and opens no repository but the one that it is given. So neither the
//! current directory nor a hook that started Pinhole can steer it. Relies on the `git` on `PATH`
//! and, under [`as_operator`], on the operator's own configuration.

#![forbid(unsafe_code)]

mod run;
mod scratch;

use std::path::Path;
use std::process::{Command, Stdio};

use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub use run::{records, run, run_untimed, stream};
pub use scratch::Scratch;

/// As a git directory, this keeps git from looking for one.
pub const NO_REPOSITORY: &str = "/dev/null";

const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.attributesFile=/dev/null",
    "maintenance.auto=false",
    // What git writes here is either thrown away, or flushed later with the rest of a snapshot.
    "core.fsync=none",
    // Gives up on a server that has sent nothing for a minute.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

/// These name parts of another repository. git sets some of them for its hooks.
const OTHER_REPOSITORY: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// git with nobody's configuration and no repository, outside the current directory.
pub fn command() -> Command {
    let is_dropped = |name: &str| {
        name.starts_with("GIT_") && !name.starts_with("GIT_SSL_") && name != "GIT_EXEC_PATH"
    };
    let mut git = hardened(Path::new(NO_REPOSITORY), is_dropped);
    git.current_dir("/").envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_ASKPASS", ""),
    ]);
    git
}

/// git with the operator's proxies, certificates, keys and credentials, for reaching a source.
pub fn as_operator(git_dir: impl AsRef<Path>) -> Command {
    hardened(git_dir.as_ref(), |name| OTHER_REPOSITORY.contains(&name))
}

fn hardened(git_dir: &Path, is_dropped: impl Fn(&str) -> bool) -> Command {
    let mut git = Command::new("git");
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_dropped(&name.to_string_lossy())) {
        git.env_remove(name);
    }
    git.env("GIT_DIR", git_dir).stdin(Stdio::null()).envs([
        ("GIT_ATTR_NOSYSTEM", "1"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("GIT_NO_REPLACE_OBJECTS", "1"),
        ("GIT_TERMINAL_PROMPT", "0"),
    ]);
    git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    git
}

/// Has git give `token` to the origin of `server` when that asks, and to no other, even after a
/// redirect. The token travels in the environment, never in an argument or a file.
pub fn offer_token(git: &mut Command, server: &Url, token: &SecretString) {
    const HELPER: &str =
        r#"!f() { printf 'username=x-access-token\npassword=%s\n' "$PINHOLE_GIT_TOKEN"; }; f"#;
    let helper = format!("credential.{}.helper={HELPER}", server.origin().ascii_serialization());
    // The empty value drops the operator's own helpers, which would store the token.
    git.args(["-c", "credential.helper=", "-c", &helper]);
    git.env("PINHOLE_GIT_TOKEN", token.expose_secret());
}

/// The password that the operator's credential helpers keep for `server`.
pub fn stored_password(server: &Url) -> Option<String> {
    let mut git = as_operator(NO_REPOSITORY);
    git.current_dir("/").env("GIT_ASKPASS", "");
    git.args(["-c", "credential.interactive=false", "credential", "fill"]);
    let question = format!("url={}\n", server.origin().ascii_serialization());
    let answer = String::from_utf8(run(&mut git, question.as_bytes()).ok()?).ok()?;
    answer.lines().find_map(|line| line.strip_prefix("password=")).map(str::to_owned)
}
