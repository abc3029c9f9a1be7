//! The engine's own tools: `tools.bash`, `tools.edit` and `tools.web-fetch`.

use indexmap::IndexSet;

use crate::values::Engine;
use crate::workflow::scalars::{means_off, words};
use crate::workflow::yaml::{Map, Node, Result};
use crate::workflow::{Section, Unserved};

/// gh-aw adds these to every list of commands that is not empty.
const USUAL: [&str; 13] = [
    "echo", "printf", "ls", "pwd", "cat", "head", "tail", "grep", "wc", "sort", "uniq", "date",
    "yq",
];
/// It adds these too, if the agent may propose commits.
const GIT: [&str; 8] = [
    "git checkout *",
    "git branch *",
    "git switch *",
    "git add *",
    "git rm *",
    "git commit *",
    "git merge *",
    "git status",
];
const COMMITTING: [&str; 2] = ["create-pull-request", "push-to-pull-request-branch"];
static NO_KEYS: Section = Section { path: "", keys: &[] };

#[derive(Debug, PartialEq)]
pub struct Tools {
    pub shell: Shell,
    pub can_edit: bool,
    pub can_fetch: bool,
}

#[derive(Debug, PartialEq)]
pub enum Shell {
    None,
    Only(Vec<ShellCommand>),
    Any,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum ShellCommand {
    /// These words, with any arguments after them.
    Starting(String),
    Exactly(String),
}

impl Tools {
    /// gh-aw gives an engine in its sandbox the shell and the editor unless it is told not to.
    pub(super) fn read(
        root: Map,
        engine: Engine,
        is_sandboxed: bool,
        unserved: &mut Unserved,
    ) -> Result<Self> {
        let tools = root.read("tools", Node::map)?;
        let get = |name| tools.and_then(|tools| tools.get(name));
        let outputs = root.get("safe-outputs").and_then(|node| node.map().ok());
        let commits = outputs.is_some_and(|outputs| {
            COMMITTING.iter().any(|kind| outputs.get(kind).is_some_and(|node| !node.is_false()))
        });
        let mut shell = match get("bash") {
            Some(node) => Shell::read(node, commits, unserved)?,
            None if is_sandboxed => Shell::Any,
            None if commits => Shell::Only(GIT.map(ShellCommand::new).into()),
            None => Shell::None,
        };
        if engine == Engine::Codex && matches!(shell, Shell::Only(_)) {
            unserved.close("tools.bash", "Codex cannot keep to a list, so it gets no shell");
            shell = Shell::None;
        }
        let mut switch = |name| get(name).map(|node| switch(name, node, unserved)).transpose();
        let can_edit = switch("edit")?.unwrap_or(is_sandboxed || commits);
        let asks_to_fetch = switch("web-fetch")?.unwrap_or(false);
        let can_fetch = asks_to_fetch && engine == Engine::Claude;
        if asks_to_fetch && !can_fetch {
            let why = format!("{engine} has no such tool that works behind the gateway");
            unserved.close("tools.web-fetch", &why);
        }
        Ok(Self { shell, can_edit, can_fetch })
    }

    pub(super) fn describe(&self) -> String {
        let shell = match &self.shell {
            Shell::None => "no shell".into(),
            Shell::Any => "any command".into(),
            Shell::Only(commands) => {
                let names = Vec::from_iter(commands.iter().map(ShellCommand::words));
                format!("the commands {}", names.join(", "))
            }
        };
        let edit = if self.can_edit { "editing" } else { "no editing" };
        let fetch = if self.can_fetch { "; fetching pages" } else { "" };
        format!("Its own tools: {shell}; {edit}{fetch}")
    }
}

impl Shell {
    fn read(node: &Node, commits: bool, unserved: &mut Unserved) -> Result<Self> {
        let is_empty = means_off(node) || node.list().is_ok_and(<[_]>::is_empty);
        if is_closed("bash", node, unserved) || is_empty {
            return Ok(Self::None);
        }
        if allows_all(node) {
            return Ok(Self::Any);
        }
        if node.scalar().is_none() && node.map().is_ok() {
            unserved.close("tools.bash", "only a list of commands is understood");
            return Ok(Self::None);
        }
        let mut written = words(node)?;
        // A bracket or comma would end the rule that the command is put in, and could start another.
        let is_unfit = |text: &mut String| {
            !text.contains(char::is_alphanumeric)
                || text.contains(|c: char| "(),".contains(c) || c.is_control())
        };
        for text in written.extract_if(.., is_unfit) {
            unserved.close(&format!("tools.bash.{text}"), "an engine's rules cannot spell it");
        }
        let git = GIT.into_iter().filter(|_| commits);
        let all = written.iter().map(String::as_str).chain(USUAL).chain(git);
        let commands: IndexSet<_> = all.map(ShellCommand::new).collect();
        Ok(Self::Only(commands.into_iter().collect()))
    }
}

impl ShellCommand {
    /// `jq`, `jq*`, `jq *` and `jq:*` all allow any arguments.
    fn new(text: &str) -> Self {
        let is_name = |text: &&str| !text.contains([' ', '*']) && !text.ends_with('/');
        let start = (text.strip_suffix(" *").or(text.strip_suffix(":*")))
            .or(Some(text.strip_suffix('*').unwrap_or(text)).filter(is_name));
        start.map_or_else(|| Self::Exactly(text.into()), |start| Self::Starting(start.into()))
    }

    pub fn words(&self) -> &str {
        let (Self::Starting(words) | Self::Exactly(words)) = self;
        words
    }
}

/// Lists the restrictions that only an engine would keep to.
pub fn sort_for_command(root: Map, unserved: &mut Unserved) -> Result<()> {
    let Some(tools) = root.read("tools", Node::map)? else { return Ok(()) };
    if tools.get("bash").is_some_and(|node| !allows_all(node)) {
        unserved.ignore("tools.bash", "CMD may run any program in its container");
    }
    let edit = tools.get("edit").map(|node| switch("edit", node, &mut Unserved::default()));
    if edit.is_some_and(|is_on| !is_on.unwrap_or(false)) {
        unserved.ignore("tools.edit", "CMD may change any file in the workspace");
    }
    Ok(())
}

fn allows_all(node: &Node) -> bool {
    let has_star = |all: Vec<String>| all.iter().any(|text| text == "*" || text == ":*");
    node.word().is_ok_and(|text| text == "true") || words(node).is_ok_and(has_star)
}

/// A tool is on if its key has no value, an empty map or `true`.
fn switch(name: &str, node: &Node, unserved: &mut Unserved) -> Result<bool> {
    if is_closed(name, node, unserved) {
        return Ok(false);
    }
    let Ok(map) = node.map() else { return node.boolean() };
    Ok(unserved.sort(&format!("tools.{name}"), map, &NO_KEYS))
}

fn is_closed(name: &str, node: &Node, unserved: &mut Unserved) -> bool {
    node.unevaluated().inspect(|why| unserved.close(&format!("tools.{name}"), why)).is_some()
}
