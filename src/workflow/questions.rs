//! The `questions:` map: scripts and prompts that the owner has written, and an asker only names.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::scalars::{self, NAME_RULE, is_name, line, members};
use super::yaml::{Node, Result};
use super::{Argument, Entry};
use crate::disclosure::json::excerpt;
use crate::disclosure::{Kind, MAX_REQUEST_BYTES, Schema};
use crate::input;

/// The limit on all the arguments of one request together, as JSON.
const MAX_ARGUMENT_BYTES: usize = 65536;

#[derive(Clone, Debug)]
pub struct Question {
    pub about: String,
    pub kind: Kind,
    /// The script or prompt. It is empty if it lies in a file, and the workflow came from no folder.
    pub text: String,
    /// Where `text` was read from.
    pub file: Option<PathBuf>,
    pub arguments: IndexMap<String, Argument>,
    pub schema: Schema,
}

/// `folder` is the workflow's own. Without it, no file is read.
pub(super) fn read(
    node: &Node,
    entries: &[Entry],
    folder: Option<&Path>,
) -> Result<IndexMap<String, Question>> {
    let question = |(name, node): (&str, &Node)| {
        if !is_name(name) || name == "script" || name == "agent" {
            return Err(node.error(format!("{NAME_RULE}; a question is not `script` or `agent`")));
        }
        Ok((name.to_owned(), Question::read(node, entries, folder)?))
    };
    members(node)?.into_iter().map(question).collect()
}

impl Question {
    fn read(node: &Node, entries: &[Entry], folder: Option<&Path>) -> Result<Self> {
        let map = node.map()?.only(&["about", "script", "prompt", "arguments", "schema"])?;
        let (kind, source) = match (map.get("script"), map.get("prompt")) {
            (Some(source), None) => (Kind::Script, source),
            (None, Some(source)) => (Kind::Agent, source),
            _ => return Err(node.error("a question needs either `script:` or `prompt:`")),
        };
        let entry = entries.iter().find(|entry| entry.kind() == kind);
        let entry = entry
            .ok_or_else(|| source.error(format!("this needs a `{kind}` entry under `enclaves`")))?;
        let (text, file) = read_text(source, kind, folder)?;
        if text.len() > entry.max_task_bytes {
            let (bytes, most) = (text.len(), entry.max_task_bytes);
            return Err(source.error(format!("this is {bytes} bytes, and its entry allows {most}")));
        }
        let argument = |(name, node): (&str, &Node)| match is_name(name) {
            true => Ok((name.to_owned(), Argument::read(node)?)),
            false => Err(node.error(NAME_RULE)),
        };
        let arguments = map.read("arguments", members)?.unwrap_or_default();
        let schema = map.require("schema")?;
        Ok(Self {
            about: map.read("about", line)?.unwrap_or_default(),
            kind,
            text,
            file,
            arguments: arguments.into_iter().map(argument).collect::<Result<_>>()?,
            schema: Schema::parse(scalars::json(schema)?).map_err(|error| schema.error(error))?,
        })
    }

    /// A model obeys whatever text it reads, so a prompt with a string argument is as much the
    /// asker's as one that the asker wrote whole.
    pub fn is_steered_by_asker(&self) -> bool {
        let is_text = |argument| matches!(argument, &Argument::Text { .. });
        self.kind == Kind::Agent && self.arguments.values().any(is_text)
    }

    /// The arguments as the enclave gets them, in the workflow's order, or what to change.
    pub fn check_arguments(
        &self,
        given: &Map<String, Value>,
    ) -> std::result::Result<Value, String> {
        let expected = || Value::from_iter(self.arguments.keys().map(String::as_str));
        if let Some(name) = given.keys().find(|name| !self.arguments.contains_key(*name)) {
            return Err(format!("{} is not an argument; they are {}", excerpt(name), expected()));
        }
        let check = |(name, argument): (&String, &Argument)| {
            let missing =
                || format!("the argument {name:?} is missing; all of {} are needed", expected());
            let checked = argument.check(given.get(name).ok_or_else(missing)?);
            Ok((
                name.clone(),
                checked.map_err(|problem| format!("the argument {name:?}: {problem}"))?,
            ))
        };
        let checked: Value =
            self.arguments.iter().map(check).collect::<std::result::Result<_, String>>()?;
        if checked.to_string().len() > MAX_ARGUMENT_BYTES {
            return Err(format!(
                "the arguments may be at most {MAX_ARGUMENT_BYTES} bytes together"
            ));
        }
        Ok(checked)
    }
}

/// A script is always a file. A prompt is the text itself, unless it is one word or names a file.
fn read_text(
    source: &Node,
    kind: Kind,
    folder: Option<&Path>,
) -> Result<(String, Option<PathBuf>)> {
    let written = source.text()?;
    let file = folder.map(|folder| folder.join(written));
    let is_file = file.as_deref().is_some_and(Path::is_file);
    if kind == Kind::Agent && !is_file && written.contains(char::is_whitespace) {
        return Ok((written.to_owned(), None));
    }
    if written.contains(char::is_control) {
        return Err(
            source.error("`script` names a file, relative to the workflow; put the code there")
        );
    }
    let Some(file) = file else { return Ok((String::new(), None)) };
    let text = input::text(&file, MAX_REQUEST_BYTES)
        .map_err(|error| source.error(format!("{error:#}")))?;
    if text.trim().is_empty() {
        return Err(source.error(format!("{written} is empty")));
    }
    Ok((text, Some(file)))
}
