//! The engine's prompt: the Markdown of the imports and then of the workflow, with its directives
//! followed and its expressions evaluated.
//!
//! Guarantees that only the authors' text is searched for either, and that no secret gets in.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::Sources;
use super::files::{Files, Place};
use super::imports::{Document, Target, first_found, places};
use super::markdown::{self, Part};
use crate::workflow::expression::{self, Contexts, Piece, pieces, to_text};
use crate::workflow::front_matter;

const MAX_BYTES: usize = 4 << 20;
/// Bounds the work of files that import one another many times over and add no text.
const MAX_IMPORTS: usize = 1000;

pub struct Prompt<'a, 'b> {
    documents: &'a [Document],
    files: &'a mut Files<'b>,
    contexts: &'a Contexts,
    sources: &'a dyn Sources,
    /// The files that are being added, the outermost first.
    open: Vec<Place>,
    imports: usize,
    text: String,
}

/// An `{{#if}}` that has not ended.
struct Branch {
    is_shown: bool,
    /// Whether this or an earlier branch was chosen, so that no later one is.
    is_decided: bool,
}

impl<'a, 'b> Prompt<'a, 'b> {
    pub fn render(
        documents: &'a [Document],
        files: &'a mut Files<'b>,
        contexts: &'a Contexts,
        sources: &'a dyn Sources,
    ) -> Result<String> {
        let (open, imports, text) = Default::default();
        let mut prompt = Self { documents, files, contexts, sources, open, imports, text };
        for document in documents[1..].iter().filter(|it| !it.is_included).chain(&documents[..1]) {
            prompt.add(&document.place, document.body.trim())?;
            prompt.text += "\n\n";
        }
        Ok(prompt.text.trim().to_owned())
    }

    fn add(&mut self, place: &Place, markdown: &str) -> Result<()> {
        ensure!(!self.open.contains(place), "{place} imports itself, in a cycle");
        self.imports += 1;
        ensure!(self.imports <= MAX_IMPORTS, "the prompt has over {MAX_IMPORTS} imports");
        self.open.push(place.clone());
        let added = self.add_parts(place, markdown);
        self.open.pop();
        added.with_context(|| format!("in the Markdown of {place}"))
    }

    fn add_parts(&mut self, place: &Place, markdown: &str) -> Result<()> {
        let mut branches: Vec<Branch> = Vec::new();
        for part in markdown::parts(markdown) {
            // A branch is shown only if the one around it is.
            let is_shown = branches.last().is_none_or(|branch| branch.is_shown);
            let unopened = || anyhow!("an `{{{{#if}}}}` is missing");
            match part {
                Part::If(condition) => {
                    let holds = is_shown && self.holds(condition)?;
                    branches.push(Branch { is_shown: holds, is_decided: holds || !is_shown });
                }
                Part::ElseIf(_) | Part::Else => {
                    let branch = branches.last_mut().ok_or_else(unopened)?;
                    let condition =
                        if let Part::ElseIf(condition) = part { condition } else { "true" };
                    branch.is_shown = !branch.is_decided && self.holds(condition)?;
                    branch.is_decided |= branch.is_shown;
                }
                Part::End => _ = branches.pop().ok_or_else(unopened)?,
                _ if !is_shown => {}
                Part::Text(text) => self.add_text(text)?,
                Part::Import(target) => self.add_import(place, &target)?,
                Part::RuntimeImport(target) => self
                    .add_file(&target)
                    .with_context(|| format!("cannot import {}", target.escape_debug()))?,
            }
        }
        ensure!(branches.is_empty(), "an `{{{{/if}}}}` is missing");
        Ok(())
    }

    fn add_text(&mut self, text: &str) -> Result<()> {
        for piece in pieces(text) {
            let text = match piece {
                Piece::Text(text) => text.to_owned(),
                Piece::Expression(source) => to_text(&self.value_of(source)?),
            };
            self.text += &text;
            ensure!(
                self.text.len() <= MAX_BYTES,
                "the prompt is larger than {} MiB",
                MAX_BYTES >> 20
            );
        }
        Ok(())
    }

    /// The file is among the documents already, unless it is optional and missing.
    fn add_import(&mut self, from: &Place, target: &str) -> Result<()> {
        let places = places(Target::of(target).path, from, self.files)?;
        let included = |place| self.documents.iter().find(|it| it.place == place && it.is_included);
        let document = places.into_iter().find_map(included);
        document.map_or(Ok(()), |document| self.add(&document.place, document.body.trim()))
    }

    /// `target` is a path from `.github`, and may end in a range of lines such as `:10-20`.
    fn add_file(&mut self, target: &str) -> Result<()> {
        let Target { path, is_optional, .. } = Target::of(target);
        if path.contains("://") {
            bail!("Pinhole fetches no URL for a prompt; copy the file into .github");
        }
        let range = |(path, lines): (_, &str)| {
            let (first, last) = lines.split_once('-')?;
            Some((path, Some((first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))))
        };
        let (path, lines) = path.rsplit_once(':').and_then(range).unwrap_or((path, None));
        let path = path.trim_start_matches('/');
        let is_whole = path.starts_with(".github/") || path.starts_with(".agents/");
        let folders =
            if is_whole || !self.files.is_in_github() { &["/"][..] } else { &["/.github/", "./"] };
        let places = folders.iter().map(|folder| self.files.own.join(&format!("{folder}{path}")));
        let Some((place, mut text)) = first_found(places.collect::<Result<_>>()?, self.files)?
        else {
            ensure!(is_optional, "there is no such file");
            return Ok(());
        };
        if let Some((first, last)) = lines {
            let all: Vec<_> = text.lines().collect();
            let chosen = first.checked_sub(1).and_then(|start| all.get(start..last));
            text = chosen.with_context(|| format!("it has {} lines", all.len()))?.join("\n");
        }
        self.add(&place, front_matter::body(&text).trim())
    }

    fn holds(&self, condition: &str) -> Result<bool> {
        let source = match pieces(condition)[..] {
            [Piece::Expression(source)] => source,
            [] => return Ok(false),
            _ => condition,
        };
        let text = to_text(&self.value_of(source)?).trim().to_lowercase();
        Ok(!["", "false", "0", "null", "undefined"].contains(&text.as_str()))
    }

    fn value_of(&self, source: &str) -> Result<Value> {
        let value = expression::evaluate(source, &mut |context, name| match (context, name) {
            // gh-aw's own step, and its older name.
            ("steps", "sanitized") | ("needs", "activation") => self.defused_event(),
            _ => self.contexts.look_up_for_prompt(context, name),
        });
        value.with_context(|| {
            format!("`{:.100}` cannot be evaluated", source.escape_debug().to_string())
        })
    }

    /// The text that started the run: a comment or review, or else the title and body of an item.
    fn defused_event(&self) -> expression::Result<Value> {
        let event = self.contexts.event()?;
        let parts = ["comment", "review", "issue", "pull_request", "discussion", "release"];
        let item = parts.iter().find_map(|part| event.get(part)).unwrap_or(&Value::Null);
        let [title, body] =
            ["title", "body"].map(|part| self.sources.defuse(&to_text(&item[part])));
        let text = format!("{title}\n\n{body}");
        Ok(json!({"outputs": {"text": text.trim(), "title": title, "body": body}}))
    }
}
