//! The operator's git settings that decide what a commit holds, as they were before the agent began.
//!
//! Only values from a fixed list are passed on to git, so none can name a program.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::git_dir::{GitDir, text};
use crate::git;

/// These say how a checkout's files differ from the commit's, so the clone's own values count.
const SWITCHES: [&str; 5] =
    ["core.autocrlf", "core.eol", "core.safecrlf", "core.filemode", "core.symlinks"];
const TRUE: [&str; 4] = ["true", "yes", "on", "1"];
const OTHER_VALUES: [&str; 9] =
    ["false", "no", "off", "0", "input", "warn", "lf", "crlf", "native"];

pub struct Settings {
    /// Each is `KEY=VALUE`.
    pub switches: Vec<String>,
    /// Ignore rules, which keep files such as `.env` out of a pull request.
    pub excludes: Vec<u8>,
    pub attributes: Vec<u8>,
    /// The clone's `info/attributes`, which outranks all others.
    pub clone_attributes: String,
    /// The filters without which a file would be committed wrongly, such as one that encrypts.
    pub filters: HashSet<String>,
    pub is_sparse: bool,
}

impl Settings {
    pub fn read(git_dir: &GitDir) -> Result<Self> {
        let own = list(operator().args(["config", "-z", "--list"]), b"");
        let own = own.context("cannot read your git configuration")?;
        let local = text(&git_dir.common, "config") + "\n" + &text(&git_dir.own, "config.worktree");
        let local = parse(local.as_bytes()).context("cannot read the clone's configuration")?;
        let value = |key: &str| Some(local.get(key).or(own.get(key))?.to_ascii_lowercase());
        let is_on = |key: &str| value(key).is_some_and(|value| TRUE.contains(&&*value));
        let switch = |key: &&str| {
            let is_known = |value: &String| TRUE.iter().chain(&OTHER_VALUES).any(|v| v == value);
            Some(format!("{key}={}", value(key).filter(is_known)?))
        };
        let filter = |key: &String| {
            let (name, setting) = key.strip_prefix("filter.")?.rsplit_once('.')?;
            let cleans = matches!(setting, "clean" | "process") && own.contains_key(key);
            (cleans || (setting == "required" && is_on(key))).then(|| name.to_owned())
        };
        let excludes = operators_file(&own, "core.excludesfile", "ignore").unwrap_or_default();
        Ok(Self {
            switches: SWITCHES.iter().filter_map(switch).collect(),
            excludes: [excludes, text(&git_dir.common, "info/exclude").into()].join(&b'\n'),
            attributes: operators_file(&own, "core.attributesfile", "attributes")
                .unwrap_or_default(),
            clone_attributes: text(&git_dir.common, "info/attributes"),
            filters: own.keys().chain(local.keys()).filter_map(filter).collect(),
            is_sparse: is_on("core.sparsecheckout"),
        })
    }
}

/// The last value of each key in a configuration file's text. No include is followed.
pub fn parse(text: &[u8]) -> Result<HashMap<String, String>> {
    list(git::command().args(["config", "-z", "--list", "--no-includes", "--file", "-"]), text)
}

fn list(git: &mut Command, input: &[u8]) -> Result<HashMap<String, String>> {
    let listing = git::run(git, input)?;
    let setting = |record| {
        let record = String::from_utf8_lossy(record);
        let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
        (key.to_owned(), value.to_owned())
    };
    Ok(git::records(&listing).map(setting).collect())
}

fn operator() -> Command {
    let mut git = git::as_operator(git::NO_REPOSITORY);
    git.current_dir("/");
    git
}

/// The file that `key` names, or else the one called `default` in git's folder of settings.
fn operators_file(own: &HashMap<String, String>, key: &str, default: &str) -> Option<Vec<u8>> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let mut path = None;
    if own.contains_key(key) {
        // The listing has scopes, since every git that Pinhole starts overrides `attributesFile`.
        let arguments = ["config", "-z", "--show-scope", "--path", "--get-all", key];
        let listing = git::run(operator().args(arguments), b"").ok()?;
        let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
        let last = fields.chunks_exact(2).rfind(|pair| pair[0] != b"command");
        path = last.map(|pair| PathBuf::from(OsStr::from_bytes(pair[1])));
    }
    let home = || Some(PathBuf::from(variable("HOME")?).join(".config"));
    let folder = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(home);
    fs::read(path.or(folder.map(|folder| folder.join("git").join(default)))?).ok()
}
