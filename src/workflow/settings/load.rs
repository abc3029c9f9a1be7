//! Makes [`Settings`] from a workflow.
//!
//! Reading takes four steps: gather the imports, evaluate the expressions in each file, merge the
//! files, and take out what a key at the top closes. `apply` takes the same steps from a [`Record`].

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::files::Files;
use super::imports::{Document, Imports};
use super::prompt::Prompt;
use super::values::{self, Values};
use super::{Record, Settings, Sources, ecosystems, markdown, merge, top_level};
use crate::workflow::expression::{Contexts, Unknown};
use crate::workflow::{Unserved, Workflow, yaml};

/// Where the imports and the values of expressions come from.
pub(super) enum Origin<'a> {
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

    pub(super) fn new(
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
