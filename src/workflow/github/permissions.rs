//! `permissions`, which in Actions bounds the job's token. The token that Pinhole is given may be
//! able to read more, so the tools are held to the same bound.

use crate::toolsets::Tool;
use crate::workflow::yaml::{Map, Node, Result};
use crate::workflow::{Key, Section, Unserved};

const UNUSED: &str = "no tool of the agent's needs it";
const LEVELS: [(&str, bool); 3] = [("read", true), ("write", true), ("none", false)];
const SHORTHANDS: [(&str, bool); 5] =
    [("read-all", true), ("write-all", true), ("read", true), ("write", true), ("none", false)];

pub static SECTION: Section = Section {
    path: "permissions",
    keys: &[&[
        Key::served("contents", "opens the tools for files, commits, releases and their search"),
        Key::served("issues", "opens the tools for issues and labels"),
        Key::served("pull-requests", "opens the tools for pull requests"),
        Key::served("actions", "opens the tools for workflows, runs and logs"),
        Key::served("checks", "opens a pull request's check runs"),
        Key::served("statuses", "opens a pull request's statuses"),
        Key::served("discussions", "opens the tools for discussions"),
        Key::served("security-events", "opens the tools for scanning alerts and advisories"),
        Key::served("vulnerability-alerts", "opens the tools for Dependabot's alerts"),
        Key::served("secret-scanning-alerts", "`none` withholds the tools for those alerts"),
        Key::served("repository-advisories", "`none` withholds a repository's advisories"),
        Key::served("members", "`none` withholds the tools for teams"),
        Key::served("organization-members", "as `members`"),
        Key::served("all", "the level of each scope that is not named"),
        Key::unrelated("attestations", UNUSED),
        Key::unrelated("code-quality", UNUSED),
        Key::unrelated("copilot-requests", UNUSED),
        Key::unrelated("deployments", UNUSED),
        Key::unrelated("drives", UNUSED),
        Key::unrelated("id-token", UNUSED),
        Key::unrelated("metadata", UNUSED),
        Key::unrelated("models", UNUSED),
        Key::unrelated("packages", UNUSED),
        Key::unrelated("pages", UNUSED),
        Key::unrelated("repository-projects", UNUSED),
        Key::unrelated("artifact-metadata", UNUSED),
        Key::unrelated("administration", UNUSED),
        Key::unrelated("environments", UNUSED),
        Key::unrelated("git-signing", UNUSED),
        Key::unrelated("workflows", UNUSED),
        Key::unrelated("repository-hooks", UNUSED),
        Key::unrelated("single-file", UNUSED),
        Key::unrelated("codespaces", UNUSED),
        Key::unrelated("repository-custom-properties", UNUSED),
        Key::unrelated("team-discussions", UNUSED),
        Key::unrelated("organization-projects", UNUSED),
        Key::unrelated("organization-administration", UNUSED),
        Key::unrelated("organization-hooks", UNUSED),
        Key::unrelated("organization-packages", UNUSED),
        Key::unrelated("organization-self-hosted-runners", UNUSED),
        Key::unrelated("organization-custom-org-roles", UNUSED),
        Key::unrelated("organization-custom-properties", UNUSED),
        Key::unrelated("organization-custom-repository-roles", UNUSED),
        Key::unrelated("organization-announcement-banners", UNUSED),
        Key::unrelated("organization-events", UNUSED),
        Key::unrelated("organization-plan", UNUSED),
        Key::unrelated("organization-user-blocking", UNUSED),
        Key::unrelated("organization-personal-access-token-requests", UNUSED),
        Key::unrelated("organization-personal-access-tokens", UNUSED),
        Key::unrelated("organization-copilot", UNUSED),
        Key::unrelated("organization-codespaces", UNUSED),
        Key::unrelated("email-addresses", UNUSED),
        Key::unrelated("codespaces-lifecycle-admin", UNUSED),
        Key::unrelated("codespaces-metadata", UNUSED),
    ]],
};

#[derive(Default)]
pub enum Permissions {
    #[default]
    Everything,
    /// The scopes that may be read, and those that the workflow names with `none`.
    Only { readable: Vec<&'static str>, refused: Vec<&'static str> },
}

impl Permissions {
    pub(super) fn read(root: Map, has_defaults: bool, unserved: &mut Unserved) -> Result<Self> {
        let only = |readable| Self::Only { readable, refused: Vec::new() };
        let nothing = only(Vec::new());
        let Some(node) = root.get("permissions") else {
            return Ok(if has_defaults { only(vec!["contents"]) } else { Self::Everything });
        };
        if let Some(why) = node.unevaluated() {
            unserved.close("permissions", why);
            return Ok(nothing);
        }
        if node.text().is_ok() {
            return Ok(if node.choice(&SHORTHANDS)? { Self::Everything } else { nothing });
        }
        let Some(map) = unserved.open("permissions", node, &SECTION)? else { return Ok(nothing) };
        let level = |scope| map.read(scope, |node: &Node| node.choice(&LEVELS));
        let unnamed = level("all")?.unwrap_or(false);
        let (mut readable, mut refused) = (Vec::new(), Vec::new());
        for key in SECTION.keys().filter(|key| key.text != UNUSED) {
            match level(key.name)? {
                Some(false) => refused.push(key.name),
                None if !unnamed => {}
                _ => readable.push(key.name),
            }
        }
        Ok(Self::Only { readable, refused })
    }

    pub(super) fn offer(&self, tool: &Tool) -> bool {
        let is_refused = |scope: &String| match self {
            Self::Only { refused, .. } => refused.contains(&scope.as_str()),
            Self::Everything => false,
        };
        self.allow(tool.needs.as_deref()) && !tool.withheld_by.iter().any(is_refused)
    }

    /// Whether what needs this scope, or none, may be read.
    pub fn allow(&self, scope: Option<&str>) -> bool {
        match (self, scope) {
            (Self::Only { readable, .. }, Some(scope)) => readable.contains(&scope),
            _ => true,
        }
    }
}
