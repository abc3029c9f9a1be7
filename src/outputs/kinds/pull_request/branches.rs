//! The two branches of a pull request: how its own is named, and which it may be against.

use anyhow::{Result, bail, ensure};

use crate::outputs::patch::{Glob, Patch};
use crate::outputs::proposal::Id;
use crate::outputs::reading::{Reading, texts};
use crate::outputs::rules::Rules;
use crate::values::{is_commit_id, is_ref_name};
use crate::workflow::yaml::{self, Node};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone)]
pub struct Branches {
    base: Option<String>,
    allowed_bases: Vec<Glob>,
    /// If it is empty, all are allowed.
    allowed_names: Vec<Glob>,
    prefix: String,
    preserves_name: bool,
    has_defaults: bool,
}

impl Branches {
    pub fn read(reading: &mut Reading) -> yaml::Result<Self> {
        let own = reading.own;
        let globs = |node: &Node| {
            // For branches, gh-aw lets a lone star stand for names with a slash too.
            let glob = |text: &String| Glob::new(if text == "*" { "**" } else { text });
            let globs = texts(node)?.iter().map(glob).collect::<Result<Vec<_>, _>>();
            globs.map_err(|_| node.error("a pattern here is too long"))
        };
        let mut allowed_bases = own.read("allowed-base-branches", globs)?.unwrap_or_default();
        match own.read("stacked", Node::boolean)? {
            Some(true) => reading.close("stacked", "no pull request builds on another of its run"),
            Some(false) => allowed_bases.clear(),
            None => {}
        }
        // An expression over a member that this event lacks leaves no text.
        let text = |key| own.get(key).filter(|node| node.scalar().is_none_or(|it| it != ""));
        let text = |key| text(key).map(|node| Ok(node.text()?.to_owned())).transpose();
        Ok(Self {
            base: text("base-branch")?,
            allowed_bases,
            allowed_names: own.read("allowed-branches", globs)?.unwrap_or_default(),
            prefix: text("branch-prefix")?.unwrap_or_default(),
            preserves_name: own.read("preserve-branch-name", Node::boolean)?.unwrap_or(false),
            has_defaults: reading.settings.has_defaults,
        })
    }

    /// Whether the workflow names this branch as one that a pull request may be against.
    pub fn is_base(&self, branch: &str) -> bool {
        self.base.as_deref() == Some(branch) || matches(&self.allowed_bases, branch)
    }

    /// What the tool's `branch` is for, if the agent names the branch.
    pub fn describe_name(&self) -> Option<String> {
        match &self.allowed_names[..] {
            [] => self.preserves_name.then(|| "A name for the new branch".into()),
            globs => {
                Some(format!("Required: a name for the new branch, like {}", Glob::list(globs)))
            }
        }
    }

    /// What the tool's `base` is for, if the agent has a choice.
    pub fn describe_base(&self) -> Option<String> {
        let choices = Some(Glob::list(&self.allowed_bases)).filter(|it| !it.is_empty());
        choices
            .map(|it| format!("The branch that it is against, and that your work starts at: {it}"))
    }

    /// The agent's name for the branch, if the workflow has a use for it. A branch's name can
    /// decide which jobs a push starts, so by default the agent has no say.
    pub fn name(&self, asked: Option<String>, rules: &Rules) -> Result<Option<String>> {
        let asked = asked.filter(|_| self.describe_name().is_some());
        ensure!(
            self.allowed_names.is_empty()
                || asked.as_ref().is_some_and(|name| matches(&self.allowed_names, name)),
            "`branch` must be one of the `allowed-branches`: {}",
            Glob::list(&self.allowed_names)
        );
        ensure!(
            asked
                .as_ref()
                .is_none_or(|name| is_plain(name) && rules.count_secrets(name.as_bytes()) == 0),
            "`branch` must be a name of up to {MAX_NAME_BYTES} letters, digits and `._-/` that git \
             takes, and hold no secret"
        );
        let whole = format!("{}{}", self.prefix, asked.as_deref().unwrap_or("pinhole"));
        ensure!(is_ref_name(&whole), "`branch-prefix` cannot start the name of a branch");
        Ok(asked)
    }

    /// The branch that is pushed. `name` has passed [`Self::name`].
    pub fn head(&self, name: Option<&str>, id: &Id) -> String {
        match name {
            None => format!("{}pinhole/{id}", self.prefix),
            Some(name) if self.preserves_name => format!("{}{name}", self.prefix),
            Some(name) => format!("{}{name}-{id}", self.prefix),
        }
    }

    /// The base that the agent or the workflow chose. `None` leaves it to the patch.
    pub fn base(&self, asked: Option<&str>, patch: &Patch) -> Result<Option<String>> {
        ensure!(self.base.as_deref().is_none_or(is_ref_name), "`base-branch` is not a branch");
        let usual = self.base.as_deref().or(patch.branch.as_deref());
        match asked.filter(|&asked| Some(asked) != usual) {
            Some(asked) if is_ref_name(asked) && self.is_base(asked) => Ok(Some(asked.into())),
            Some(_) if !self.allowed_bases.is_empty() => bail!(
                "`base` must be one of the `allowed-base-branches`: {}",
                Glob::list(&self.allowed_bases)
            ),
            Some(_) if self.has_defaults => {
                bail!("the workflow chooses the base; leave out `base`")
            }
            _ => Ok(self.base.clone()),
        }
    }
}

fn matches(globs: &[Glob], branch: &str) -> bool {
    globs.iter().any(|glob| glob.matches(branch))
}

/// Whether git takes it, and nobody could mistake it for an option, a commit or another ref.
fn is_plain(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
        && is_ref_name(name)
        && !name.split('/').any(|part| part.ends_with(".lock") || part.ends_with('.'))
        && !(name.starts_with('-') || name.starts_with("refs/"))
        && !(name == "HEAD" || is_commit_id(name))
}
