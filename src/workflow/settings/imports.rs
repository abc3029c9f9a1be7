//! Gathers the files under `imports`, and theirs in turn, in the order in which gh-aw merges them.

use std::collections::VecDeque;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::files::{Files, Place};
use super::{markdown, parameters};
use crate::workflow::scalars::json;
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section, Unserved, front_matter};

/// A file counts each time that it is named.
const MAX_IMPORTS: usize = 1000;
/// In all files together. Finding a key takes a pass over its map, so this bounds the time to merge.
const MAX_KEYS: usize = 10_000;

pub static LIST: Section = Section {
    path: "imports",
    keys: &[&[
        Key::served("aw", "the list of files, where `imports` is a map"),
        Key::not_offered("apm-packages", "Pinhole installs no agent packages"),
    ]],
};

pub static ITEM: Section = Section {
    path: "imports",
    keys: &[&[
        Key::served("path", "a local file, or `owner/name/path@commit`"),
        Key::served("uses", "the same as `path`"),
        Key::served("inputs", "the values for the file's `import-schema`"),
        Key::served("with", "the same as `inputs`"),
        Key::ignored("checkout", "Pinhole checks nothing out"),
    ]],
};

/// The workflow, or a file that it imports, with its inputs filled in.
pub struct Document {
    pub place: Place,
    pub root: Node,
    pub body: String,
    /// Whether a line of the Markdown imports it, and so says where its text goes.
    pub is_included: bool,
    inputs: Value,
    /// The documents that it imports, by their index.
    imports: Vec<usize>,
}

/// One import, as it is written.
struct Import {
    /// The index of the document that it is written in.
    from: usize,
    /// What an error points at.
    node: Node,
    /// `path#section`, with a final `?` if the file may be missing.
    target: String,
    inputs: Option<Node>,
    is_included: bool,
}

pub struct Imports {
    /// The workflow comes first, then what it imports, then what those import.
    pub documents: Vec<Document>,
    /// False if a file was left unread, since that may hold any restriction.
    pub is_complete: bool,
    waiting: VecDeque<Import>,
    queued: usize,
    keys: usize,
}

impl Imports {
    /// `included` is what the workflow's own Markdown imports. `file` names the workflow in errors.
    pub fn gather(
        file: &str,
        (root, body): (Node, String),
        included: &[String],
        files: &mut Files,
        unserved: &mut Unserved,
    ) -> Result<Self> {
        let (place, inputs) = (files.own.clone(), Value::Null);
        let own = Document { place, root, body, is_included: false, inputs, imports: Vec::new() };
        let (waiting, queued, keys) = Default::default();
        let mut all = Self { documents: vec![own], is_complete: true, waiting, queued, keys };
        all.queue(included, unserved).map_err(|error| error.in_file(file))?;
        while let Some(import) = all.waiting.pop_front() {
            let is_new = all.read(&import, files, unserved).map_err(|error| {
                let message = format!("cannot import {}: {error:#}", import.target.escape_debug());
                import.node.error(message).in_file(file)
            })?;
            if let Some(document) = all.documents.last().filter(|_| is_new) {
                let included = markdown::includes(&document.body);
                all.queue(&included, unserved).map_err(|error| error.in_file(file))?;
            }
        }
        Ok(all)
    }

    /// Queues the imports of the latest document.
    fn queue(&mut self, included: &[String], unserved: &mut Unserved) -> yaml::Result<()> {
        let from = self.documents.len() - 1;
        let root = &self.documents[from].root;
        let size = |key: &&str| root.at_path(key).map_or(0, Node::count_keys);
        let read_apart = ["enclaves", "questions", "service"].iter().filter(|_| from == 0);
        self.keys += root.count_keys() - read_apart.map(size).sum::<usize>();
        if self.keys > MAX_KEYS {
            return Err(root.error(format!("a workflow and its imports may have {MAX_KEYS} keys")));
        }
        let mut list = root.at_path("imports");
        if let Some(map) = list.and_then(|node| node.map().ok()) {
            self.is_complete &= unserved.sort("imports", map, &LIST);
            list = map.get("aw");
        }
        let items = list.map(Node::items).unwrap_or_default();
        self.queued += items.len() + included.len();
        if self.queued > MAX_IMPORTS {
            return Err(root.error(format!("a workflow may have {MAX_IMPORTS} imports")));
        }
        for item in items {
            let (mut node, mut inputs) = (item, None);
            if let Ok(map) = item.map() {
                self.is_complete &= unserved.sort("imports", map, &ITEM);
                node = map.get("uses").map_or_else(|| map.require("path"), Ok)?;
                inputs = map.get("with").or(map.get("inputs")).cloned();
            }
            let (node, target) = (node.clone(), node.text()?.to_owned());
            self.waiting.push_back(Import { from, node, target, inputs, is_included: false });
        }
        for target in included {
            let (node, target) = (root.with_value(&Value::Null), target.clone());
            self.waiting.push_back(Import { from, node, target, inputs: None, is_included: true });
        }
        Ok(())
    }

    /// Returns whether that added a document.
    fn read(
        &mut self,
        import: &Import,
        files: &mut Files,
        unserved: &mut Unserved,
    ) -> Result<bool> {
        let Target { path, section, is_optional } = Target::of(&import.target);
        let places = places(path, &self.documents[import.from].place, files)?;
        if places.is_empty() {
            let why = "only a file that is local or at a whole commit ID is read";
            unserved.close("imports", &format!("{why}, and {path} may hold any restriction"));
            self.is_complete = false;
            return Ok(false);
        }
        let Some((place, text)) = first_found(places, files)? else {
            ensure!(is_optional, "there is no such file");
            return Ok(false);
        };
        let inputs = import.inputs.as_ref().map(json).transpose()?;
        let inputs = inputs.filter(|it| *it != serde_json::json!({})).unwrap_or_default();
        let known = self.documents.iter().position(|document| document.place == place);
        let index = known.unwrap_or(self.documents.len());
        self.documents[import.from].imports.push(index);
        if known.is_some() {
            ensure!(!self.reaches(index, import.from), "that makes a cycle of imports");
            ensure!(
                self.documents[index].inputs == inputs,
                "it is also imported with other inputs"
            );
            return Ok(false);
        }
        let (root, body) = parse(&place, &text)?;
        let (root, body) = parameters::fill(&root, body, &inputs)?;
        let body = match section {
            Some(name) => markdown::section(&body, name).context("it has no such section")?,
            None => body,
        };
        let (is_included, imports) = (import.is_included, Vec::new());
        self.documents.push(Document { place, root, body, is_included, inputs, imports });
        Ok(true)
    }

    fn reaches(&self, start: usize, goal: usize) -> bool {
        let mut seen = indexmap::IndexSet::from([start]);
        let mut next = 0;
        while let Some(&index) = seen.get_index(next) {
            seen.extend(&self.documents[index].imports);
            next += 1;
        }
        seen.contains(&goal)
    }
}

pub struct Target<'a> {
    pub path: &'a str,
    pub section: Option<&'a str>,
    pub is_optional: bool,
}

impl<'a> Target<'a> {
    pub fn of(written: &'a str) -> Self {
        let rest = written.strip_suffix('?').unwrap_or(written);
        let (path, section) = rest.split_once('#').map_or((rest, None), |(a, b)| (a, Some(b)));
        Self { path, section, is_optional: rest != written }
    }
}

/// Where an import that is written in `from` may be, the likeliest first. Nowhere, if it could
/// change from one run to the next.
pub fn places(path: &str, from: &Place, files: &Files) -> Result<Vec<Place>> {
    let is_local = ["./", "../", "/", ".github/", "shared/"].iter().any(|it| path.starts_with(it));
    Ok(if path.contains("${{") {
        Vec::new()
    } else if path.contains('@') && path.contains('/') && !is_local {
        Place::pinned(path)?.into_iter().collect()
    } else if path.starts_with(".github/") || path.starts_with(".agents/") {
        vec![from.join(&format!("/{path}"))?]
    } else if from.is_remote() || path.starts_with("./") || !path.contains('/') {
        vec![from.join(path)?]
    } else {
        // gh-aw starts such a path from the workflow's folder, even in a file that is elsewhere.
        let beside = from.join(path)?;
        files.own.join(path).into_iter().chain([beside]).collect()
    })
}

pub fn first_found(places: Vec<Place>, files: &mut Files) -> Result<Option<(Place, String)>> {
    let mut found =
        places.into_iter().map(|place| Ok(files.read(&place)?.map(|text| (place, text))));
    found.find_map(Result::transpose).transpose()
}

/// The settings and the Markdown of an imported file.
fn parse<'a>(place: &Place, text: &'a str) -> Result<(Node, &'a str)> {
    let name = place.to_string();
    if place.path.ends_with(".lock.yml") {
        bail!("that is gh-aw's compiled form; import the .md file");
    }
    let (mut settings, body) =
        front_matter::split_import(&name, front_matter::is_yaml(&place.path), text)?;
    // The front matter of a custom agent has Copilot's keys, which gh-aw does not read either.
    if place.path.starts_with(".github/agents/") {
        settings = "";
    }
    let mut root = yaml::parse(settings).map_err(|error| anyhow!("{name}:{error}"))?;
    root.set_file(&name.into());
    root.map()?;
    Ok((root, body))
}
