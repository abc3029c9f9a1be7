//! `protected-files`: the files that steer builds, agents and reviews, and what becomes of a patch
//! that touches one.

use super::glob::Glob;
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section, Unserved};

pub static SECTION: Section = Section {
    path: "safe-outputs.*.protected-files",
    keys: &[&[
        Key::served("policy", "what becomes of a patch that touches a protected file"),
        Key::served("exclude", "names, paths and top-level dot folders that are not protected"),
    ]],
};

/// The names that gh-aw protects in any folder, in groups that are separated by spaces. It adds
/// only the instructions of the workflow's own engine, but a later run may have another.
const NAMES: [&str; 11] = [
    "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml",
    "bun.lockb bunfig.toml deno.json deno.jsonc deno.lock",
    "go.mod go.sum",
    "requirements.txt Pipfile Pipfile.lock pyproject.toml setup.py setup.cfg uv.lock",
    "Gemfile Gemfile.lock",
    "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.properties",
    "mix.exs mix.lock",
    "stack.yaml stack.yaml.lock",
    "global.json NuGet.Config Directory.Packages.props",
    "CODEOWNERS DESIGN.md README.md CONTRIBUTING.md SECURITY.md CODE_OF_CONDUCT.md",
    "AGENTS.md CLAUDE.md GEMINI.md",
];

/// The one top-level dot folder that is not protected. It holds release notes.
const CHANGESETS: &str = ".changeset/";

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    Allowed,
    Blocked,
    /// An issue is opened in place of the pull request or the push.
    FallbackToIssue,
    /// The pull request is opened with a warning.
    RequestReview,
}

#[derive(Clone)]
pub struct Protection {
    pub policy: Policy,
    /// The entries of `exclude` that are a file's name, or a folder with its slash.
    names: Vec<String>,
    /// Those that are a path from the top.
    paths: Vec<Glob>,
}

impl Protection {
    pub fn new(policy: Policy) -> Self {
        Self { policy, names: Vec::new(), paths: Vec::new() }
    }

    /// Reads the key at `path`. A policy that is not known blocks every protected file.
    pub fn read(
        path: &str,
        node: &Node,
        default: Policy,
        unserved: &mut Unserved,
    ) -> yaml::Result<Self> {
        let Ok(map) = node.map() else {
            return Ok(Self::new(policy(path, node, unserved)));
        };
        let named = map.get("policy").map(|it| policy(&format!("{path}.policy"), it, unserved));
        let mut protection = Self::new(named.unwrap_or(default));
        for entry in map.read("exclude", Node::list)?.unwrap_or_default() {
            let text = entry.text()?;
            if text.contains('/') && !text.ends_with('/') {
                let glob = Glob::new(text.trim_start_matches('/'));
                protection.paths.push(glob.map_err(|_| entry.error("this path is too long"))?);
            } else {
                protection.names.push(text.into());
            }
        }
        Ok(protection)
    }

    /// Names are compared without regard to case, as some file systems compare them.
    pub fn covers(&self, path: &str) -> bool {
        if self.policy == Policy::Allowed || self.paths.iter().any(|glob| glob.matches(path)) {
            return false;
        }
        let name = path.rsplit('/').next().unwrap_or(path);
        let mut names = NAMES.iter().flat_map(|group| group.split(' '));
        let by_name = names.any(|it| it.eq_ignore_ascii_case(name) && !self.excludes(it));
        let folder = path.find('/').map(|slash| &path[..=slash]);
        by_name || folder.is_some_and(|it| it.starts_with('.') && !self.excludes(it))
    }

    /// Whether `exclude` has an entry that starts with `folder` and stands for `path`.
    pub fn names(&self, folder: &str, path: &str) -> bool {
        self.excludes(folder)
            || self.paths.iter().any(|glob| glob.text.starts_with(folder) && glob.matches(path))
    }

    /// Whether `exclude` has any entry that starts with `folder`.
    pub fn mentions(&self, folder: &str) -> bool {
        self.excludes(folder) || self.paths.iter().any(|glob| glob.text.starts_with(folder))
    }

    fn excludes(&self, name: &str) -> bool {
        name == CHANGESETS || self.names.iter().any(|it| it == name)
    }
}

fn policy(path: &str, node: &Node, unserved: &mut Unserved) -> Policy {
    match node.text().unwrap_or_default() {
        "allowed" => Policy::Allowed,
        "blocked" => Policy::Blocked,
        "fallback-to-issue" => Policy::FallbackToIssue,
        "request-review" | "request_review" => Policy::RequestReview,
        _ => {
            unserved.close(path, "Pinhole does not know this policy, so it takes `blocked`");
            Policy::Blocked
        }
    }
}
