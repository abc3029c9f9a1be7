//! The keys of gh-aw's that say what the primary agent may do. They are read apart from `enclaves`,
//! so that a mistake in them stops no call.
//!
//! Reading takes four steps: gather the imports, evaluate the expressions in each file, merge the
//! files, and take out what a key at the top closes. `apply` takes the same steps from a [`Record`].

pub(super) mod ecosystems;
mod files;
mod imports;
mod markdown;
mod merge;
mod parameters;
mod prompt;
mod record;
#[cfg(test)]
mod tests;
mod top_level;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

pub use self::record::{Record, Sources};

use self::files::Files;
use self::imports::{Document, Imports};
use self::prompt::Prompt;
use self::values::Values;
use super::expression::{self, Contexts, Unknown, to_text};
use super::yaml::{self, Map, Node};
use super::{Primary, Section, Unserved, Workflow};
use crate::values::RepoName;

pub static SECTIONS: [&Section; 4] =
    [&top_level::TOP, &imports::LIST, &imports::ITEM, &top_level::TOOLS];

/// A workflow's front matter, with its imports merged in and its expressions evaluated.
pub struct Settings {
    /// What errors call the workflow.
    file: String,
    root: Node,
    contexts: Contexts,
    /// What reading the imports and the top-level keys has found.
    unserved: Unserved,
    /// Why gh-aw's list of ecosystems could not be had.
    pub(super) ecosystem_fault: Option<String>,
    /// Why the prompt could not be made, though nothing is wrong with the workflow.
    prompt_fault: Option<String>,
    /// The workflow's `name`, or else its ID.
    pub name: String,
    /// The name of the workflow's file without its extension, which gh-aw calls the workflow's ID.
    pub id: String,
    /// Whether gh-aw's defaults hold for absent keys, as they do when `run` starts the engine.
    pub has_defaults: bool,
    /// False if a top-level key or an unread import closes everything.
    pub is_open: bool,
    /// The repository that the workflow runs for.
    pub repository: Option<RepoName>,
    /// The front matter as it was read.
    pub text: String,
    pub record: Record,
    /// The local files that the workflow imports.
    pub imported: Vec<PathBuf>,
}

/// Where the imports and the values of expressions come from.
enum Origin<'a> {
    Live { path: &'a Path, sources: &'a dyn Sources, has_defaults: bool },
    Recorded(Record),
}

impl Settings {
    /// `path` is the workflow's file. With `has_defaults`, the prompt is made too.
    pub fn load(
        workflow: &Workflow,
        path: &Path,
        sources: &dyn Sources,
        has_defaults: bool,
    ) -> Result<Self> {
        Self::new(workflow, Origin::Live { path, sources, has_defaults }, environment())
    }

    /// The settings as they were when a run began.
    pub fn recorded(workflow: &Workflow, record: Record) -> Result<Self> {
        Self::new(workflow, Origin::Recorded(record), environment())
    }

    /// Settings that stand alone, for the repository `acme/app`.
    #[cfg(test)]
    pub fn example(text: &str, has_defaults: bool) -> Result<Self> {
        let prompt = has_defaults.then(|| "Do the task.".into());
        let ecosystems =
            [("defaults".into(), Vec::new())].into_iter().filter(|_| has_defaults).collect();
        let record = Record { file: "w.md".into(), prompt, ecosystems, ..Record::default() };
        let settings = Self::recorded(&Workflow::parse("w.md", text)?, record)?;
        Ok(Self { repository: "acme/app".parse().ok(), ..settings })
    }

    fn new(
        workflow: &Workflow,
        origin: Origin,
        variables: BTreeMap<String, String>,
    ) -> Result<Self> {
        let (mut record, mut files, sources, has_defaults) = match origin {
            Origin::Live { path, sources, has_defaults } => {
                let files = Files::beside(path, sources)?;
                let (file, included) = (files.own.path.clone(), markdown::includes(&workflow.body));
                (Record { file, included, ..Record::default() }, files, Some(sources), has_defaults)
            }
            Origin::Recorded(record) => {
                let files = Files::recorded(record.file.clone(), record.imports.clone());
                let has_defaults = record.prompt.is_some();
                (record, files, None, has_defaults)
            }
        };
        let (file, mut unserved) = (workflow.name.clone(), Unserved::default());
        let located = |error: yaml::Misread| error.in_file(&file);
        let own = (yaml::parse(&workflow.text).map_err(located)?, workflow.body.clone());
        let id = Path::new(&record.file).file_stem().unwrap_or_default().display().to_string();
        let name = own.0.at_path("name").and_then(|name| name.word().ok()).unwrap_or(id.clone());

        let Imports { documents, is_complete, .. } =
            Imports::gather(&file, own, &record.included, &mut files, &mut unserved)?;
        let mut contexts = Contexts::new(variables);
        contexts.workflow = name.clone();
        values::declare(&mut contexts, &documents).map_err(located)?;
        let mut values =
            Values { contexts: sources.and(Some(&contexts)), known: &mut record.values };
        let roots =
            Vec::from_iter(documents.iter().map(|document| values.evaluate(&document.root)));
        let mut root = merge::merge(&roots, has_defaults).map_err(located)?;
        let is_open = is_complete & has_own_enclaves(&documents, &mut unserved);
        let is_open = top_level::sort(&mut root, is_open, &mut unserved).map_err(located)?;
        top_level::pass_down_credentials(&mut root, has_defaults);

        let (names, mut ecosystem_fault) = (ecosystems::named(&root), None);
        if let Some(sources) = sources.filter(|_| !names.is_empty()) {
            let read = |json: String| ecosystems::read(&json, &names);
            let own = sources.own_ecosystems().and_then(|json| json.map(read).transpose());
            let lists = own.context("--ecosystems")?.map(Ok);
            match lists.unwrap_or_else(|| sources.published_ecosystems().and_then(read)) {
                Ok(lists) => record.ecosystems = lists,
                Err(fault) => {
                    let fix = "name a copy of gh-aw's list of ecosystems with --ecosystems";
                    ecosystem_fault =
                        Some(format!("{fix}, since it cannot be fetched ({fault:#})"));
                }
            }
        }
        let mut prompt_fault = None;
        if let Some(sources) = sources.filter(|_| has_defaults) {
            match Prompt::render(&documents, &mut files, &contexts, sources) {
                Err(fault) if fault.is::<Unknown>() => prompt_fault = Some(format!("{fault:#}")),
                prompt => record.prompt = Some(prompt?),
            }
        }
        record.imports = files.texts;
        Ok(Self {
            repository: contexts.variable("GITHUB_REPOSITORY").and_then(|repo| repo.parse().ok()),
            text: workflow.text.clone(),
            imported: files.paths,
            file,
            root,
            contexts,
            unserved,
            ecosystem_fault,
            prompt_fault,
            name,
            id,
            has_defaults,
            is_open,
            record,
        })
    }

    /// Reads top-level keys. An error names the file and the place.
    pub fn read<T>(&self, read: impl FnOnce(Map) -> yaml::Result<T>) -> Result<T> {
        self.root.map().and_then(read).map_err(|error| error.in_file(&self.file))
    }

    pub fn primary(&self, unserved: &mut Unserved) -> Result<Primary> {
        self.unserved.0.iter().for_each(|row| unserved.add(&row.key, row.effect, &row.reason));
        self.read(|root| Primary::read(root, self, unserved))
    }

    /// Whether the file says nothing, or has what looks like a misspelt `enclaves`.
    pub fn lacks_enclaves_by_mistake(&self) -> bool {
        let keys = self.root.map().into_iter().flat_map(Map::entries).map(|(key, _)| key);
        let distances = keys.map(|key| strsim::levenshtein(&key.to_lowercase(), "enclaves"));
        distances.min().is_none_or(|distance| distance <= 2)
    }

    /// The Markdown of the imports and of the workflow, with expressions and conditions evaluated.
    pub fn prompt(&self) -> Result<String> {
        let fault = self.prompt_fault.as_deref().unwrap_or("a run with a command has no prompt");
        self.record.prompt.clone().context(fault.to_owned())
    }

    /// The workflow's `env` without `excluded-env`. One without a value is left out, and listed.
    pub fn variables(&self, unserved: &mut Unserved) -> Vec<(String, String)> {
        let is_excluded = self.exclusions(unserved);
        let variable = |(name, value): (&String, &expression::Result<_>)| {
            let value = value
                .as_ref()
                .inspect_err(|why| unserved.close(&format!("env.{name}"), &why.to_string()));
            Some((name.clone(), to_text(value.ok()?)))
        };
        self.contexts
            .env
            .iter()
            .filter(|(name, _)| !is_excluded(name))
            .filter_map(variable)
            .collect()
    }

    /// Tells whether `excluded-env` keeps a variable from the engine. If it cannot be read, it keeps all.
    pub(super) fn exclusions(&self, unserved: &mut Unserved) -> impl Fn(&str) -> bool + use<> {
        let items = self.root.at_path("excluded-env").map(Node::items).unwrap_or_default();
        let texts = items.iter().map(Node::word).collect::<yaml::Result<Vec<_>>>();
        // An expression may give the list as one text.
        let names = texts.ok().map(|texts| {
            let names = texts.iter().flat_map(|text| text.split(|c| "[],\" \n".contains(c)));
            names.map(str::to_owned).collect::<HashSet<_>>()
        });
        if names.is_none() {
            unserved.close("excluded-env", "it cannot be read, which closes env and engine.env");
        }
        move |name| names.as_ref().is_none_or(|names| names.contains(name))
    }

    /// Evaluates the expressions in a value that may name secrets: a `github-token`, or how to reach
    /// one of `mcp-servers`. Returns the text, and adds each secret in it to `secrets`.
    pub fn reveal(&self, node: &Node, secrets: &mut Vec<String>) -> yaml::Result<String> {
        if node.is_evaluated() {
            return node.word();
        }
        self.reveal_text(&node.word()?, secrets).map_err(|why| node.error(why))
    }

    /// As [`Self::reveal`], for the text of such a value.
    pub fn reveal_text(&self, text: &str, secrets: &mut Vec<String>) -> Result<String> {
        let mut look_up =
            |context: &str, name: &str| self.contexts.look_up_secret(context, name, secrets);
        let value = expression::fill(text, |source| expression::evaluate(source, &mut look_up));
        value.map(|value| to_text(&value)).map_err(|why| anyhow!(why))
    }

    /// One of the `vars` that gh-aw reads unasked. It is empty if it is not set.
    pub(super) fn optional_var(&self, name: &str) -> expression::Result<String> {
        let has_vars = self.contexts.variable("PINHOLE_VARS").is_some_and(|json| !json.is_empty());
        let value = self.contexts.look_up("vars", name).map(|value| to_text(&value));
        if has_vars { value } else { Ok(value.unwrap_or_default()) }
    }

    /// Why such a value could not be evaluated even with all of its secrets set.
    pub(super) fn obstacle(&self, text: &str) -> Option<Unknown> {
        let mut look_up = |context: &str, name: &str| match self.contexts.is_secret(context, name) {
            true => Ok("secret".into()),
            false => self.contexts.look_up(context, name),
        };
        expression::fill(text, |source| expression::evaluate(source, &mut look_up)).err()
    }
}

fn environment() -> BTreeMap<String, String> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(text).collect()
}

/// Calls are charged under the workflow's own file alone. A sensitivity in an import would not
/// hold, and the agent might then read that repository some other way.
fn has_own_enclaves(documents: &[Document], unserved: &mut Unserved) -> bool {
    let mut is_alone = true;
    for key in ["enclaves", "questions", "service"] {
        for document in documents[1..].iter().filter(|it| it.root.at_path(key).is_some()) {
            let why =
                format!("it is read only in the workflow itself, and {} has it", document.place);
            unserved.close(&format!("imports.{key}"), &why);
            is_alone = false;
        }
    }
    is_alone
}
