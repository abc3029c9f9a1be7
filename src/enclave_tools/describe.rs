//! The tools' descriptions, which must let a model get its one call right the first time.
//!
//! They come from the workflow and the root file system, and never from a snapshot. What matters
//! most comes first, since some clients cut a description at 2,048 characters.

use std::collections::HashMap;

use indexmap::IndexMap;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::ToolName;
use super::input::input;
use crate::broker::{MAX_REHEARSALS, Run};
use crate::disclosure::{Accounting, Allowance, Kind, Terms};
use crate::rootfs::Inventory;
use crate::values::RepoName;
use crate::workflow::{Entry, Question, Repo};

/// Where `enclave_repos` has the rest: how many lines of repositories, and how many names on each.
const MOST_LISTED: usize = 6;

/// It follows the list of repositories.
const LEFT_OUT: &str = "Unless noted there, a snapshot has only committed files, all of one date: no \
    .git, submodules or LFS content.";

pub struct Manual<'a> {
    pub run: &'a Run,
    pub listed: &'a [ToolName],
    pub inventories: &'a HashMap<Kind, Inventory>,
}

impl Manual<'_> {
    pub fn describe(&self, tool: ToolName) -> Tool {
        let about = match tool {
            ToolName::Run(kind) => {
                self.run.workflow.require(kind).map(|entry| self.own(entry)).unwrap_or_default()
            }
            ToolName::Ask => self.ask(),
            ToolName::Sweep => "Puts one named question to several repositories, as one call. Each \
                repository is charged as by enclave_ask. You get `rows` of repo, status and result, \
                all at once."
                .into(),
            ToolName::Quote => format!(
                "Free. Says whether an enclave call with this schema and script{} would be admitted, \
                 its price in bits, the bits and calls that remain, and what to change.",
                match self.listed.contains(&ToolName::Ask) {
                    true => ", or else this question and arguments,",
                    false => "",
                }
            ),
            ToolName::Repos => "Free. Lists the repositories that you may ask about, each with its \
                sensitivity, what it is about, and the bits left (null if unmetered)."
                .into(),
            ToolName::Rehearse => format!(
                "Free, {MAX_REHEARSALS} times a run. Runs your script exactly as enclave_run_script \
                 would, but on `files` that you make up, with no .git. You get status, result or \
                 cause, stdout and stderr. Use it before each real call, with files that give each answer."
            ),
        };
        let described = Tool::new(tool.as_str(), about, input(self.run, tool));
        match tool.is_free() {
            true => described.annotate(ToolAnnotations::new().read_only(true)),
            false => described,
        }
    }

    fn own(&self, entry: &Entry) -> String {
        let (seconds, bytes) = (entry.limits.timeout.as_secs(), entry.max_task_bytes);
        let what = match entry.kind() {
            Kind::Script => format!(
                "Runs your Python script (up to {bytes} bytes and {seconds} s, no network) on a \
                 read-only snapshot of a private repository at /query/repo. It starts in /query, and \
                 must print exactly one JSON value that fits `schema`, so use json.dumps, and exit with 0."
            ),
            Kind::Agent => format!(
                "Gives your prompt (up to {bytes} bytes) to a coding agent, which has {seconds} s to \
                 read a snapshot of a private repository in its working directory, /query/repo, and \
                 answers with one value of `schema`."
            ),
        };
        let root = self.inventories.get(&entry.kind()).map(|root| {
            let programs = root.programs.join(", ");
            let programs = if programs.is_empty() { "no others" } else { &programs };
            format!(" There is {}. Programs: {programs}.", root.libraries())
        });
        let price = match self.accounting() {
            Accounting::Standard => "ceil(log2(answers)) + 5 bits, so 6 for a Boolean.",
            Accounting::Exact => {
                "log2((answers + 1) × 12) bits. `deadlineMs` removes the × 12, and `fallback` the + 1: \
                 with both, a Boolean costs 1 bit."
            }
        };
        let advice = match entry.kind() {
            Kind::Script if self.listed.contains(&ToolName::Rehearse) => {
                " Try the script with enclave_rehearse first, which is free."
            }
            _ if self.listed.contains(&ToolName::Quote) => {
                " Check with enclave_quote first, which is free."
            }
            _ => "",
        };
        let example = self.example(entry).map(|example| format!("Example: {example}\n"));
        format!(
            "{what}{}\n{}\nPrice: {price} This run has {} calls.{advice}\n{}{}\n{LEFT_OUT}",
            root.unwrap_or_default(),
            self.replies(entry.kind().name()),
            entry.max_invocations,
            example.unwrap_or_default(),
            self.budgets(entry.repos.iter()),
        )
    }

    fn ask(&self) -> String {
        let workflow = &self.run.workflow;
        let line = |(name, question): (&String, &Question)| {
            let (answers, terms) = (question.schema.count(), Terms::default());
            let price = answers.exact().map(|answers| self.accounting().price(answers, &terms));
            let price = price.map(|price| format!(", {} bits", price.bits())).unwrap_or_default();
            let schema = question.schema.written();
            let answers = schema.get("values").unwrap_or(schema);
            let waits =
                self.run.caller.as_ref().is_some_and(|it| it.needs_approval(workflow, name));
            let waits = if waits { ", needs the owner's approval" } else { "" };
            format!("- {name}{price}{waits}: {} → {answers}\n", question.about)
        };
        format!(
            "Asks a private repository one of its owner's questions. {}\n{}{}\n{LEFT_OUT}",
            self.replies(""),
            String::from_iter(workflow.askable_questions().map(line)),
            self.budgets(workflow.repos().into_iter()),
        )
    }

    /// `ask` is `script` or `agent` for the asker's own.
    fn replies(&self, ask: &str) -> String {
        let mut text = String::from(
            r#"You get {"status":"ok","result":…} or {"status":"error"}. An enclave that fails gives no reason, and costs as much as an answer."#,
        );
        if let Some(caller) = &self.run.caller {
            text += " If you lose a reply, the same request gets it again for nothing.";
            if caller.needs_approval(&self.run.workflow, ask) {
                text += " The owner must approve each request; send it again afterwards.";
            }
        }
        text
    }

    /// Repositories with the same terms share a line.
    fn budgets<'a>(&self, repos: impl Iterator<Item = (&'a RepoName, &'a Repo)>) -> String {
        let most = if self.listed.contains(&ToolName::Repos) { MOST_LISTED } else { usize::MAX };
        let (mut groups, mut count) = (IndexMap::<_, Vec<_>>::new(), 0);
        for (name, repo) in repos {
            groups.entry(self.terms(repo)).or_default().push(name.as_str());
            count += 1;
        }
        let mut text = String::from("Repositories, with their budget for the whole run:");
        for (terms, names) in groups.iter().take(most) {
            let names = &names[..names.len().min(most)];
            text += &format!("\n- {} {terms}", names.join(", "));
            count -= names.len();
        }
        if count > 0 {
            text += &format!("\n- {count} more, which enclave_repos lists");
        }
        text
    }

    fn terms(&self, repo: &Repo) -> String {
        let budget = match repo.budget() {
            None if repo.sensitivity.allows_strings() => {
                r#"unmetered, and {"type":"string"} is allowed"#.into()
            }
            None => "unmetered".into(),
            Some(0) => "0 bits, so no call is admitted".into(),
            Some(bits @ ..=16) => {
                let most =
                    self.accounting().most_answers(&Allowance::fresh(bits), &Terms::default());
                format!("{bits} bits, which one plain call with {most} answers uses up")
            }
            Some(bits) => format!("{bits} bits"),
        };
        let own_cap = self.run.caller.as_ref().and_then(|caller| caller.cap.as_ref());
        let is_capped = repo.cap.as_ref().or(own_cap).or(self.run.broker.pricing.cap.as_ref());
        let (contents, mut notes) = (&repo.contents, String::new());
        for (applies, note) in [
            (
                is_capped.is_some() && repo.budget() > Some(0),
                "; a cap over all runs may leave less",
            ),
            (contents.history, "; has .git, for git log and blame"),
            (contents.lfs, "; has LFS content"),
            (!contents.submodules.is_empty(), "; has submodules"),
        ] {
            notes.extend(applies.then_some(note));
        }
        let about = repo.about.as_ref().map(|about| format!(". {about}")).unwrap_or_default();
        format!("({}): {budget}{notes}{about}", repo.sensitivity)
    }

    /// The cheapest useful call.
    fn example(&self, entry: &Entry) -> Option<Value> {
        let (repo, _) = entry.repos.iter().find(|(_, repo)| !repo.is_sealed())?;
        let mut example = json!({"privateRepo": repo, "schema": {"type": "boolean"}});
        let (task, seconds) = match entry.kind() {
            Kind::Script => {
                ("import json, os\nprint(json.dumps(os.path.exists('/query/repo/README.md')))", 2)
            }
            Kind::Agent => ("Does this repository have automated tests?", 60),
        };
        example[entry.kind().task_key()] = json!(task);
        if self.accounting() == Accounting::Exact {
            example["deadlineMs"] = json!(entry.limits.timeout.as_secs().min(seconds) * 1000);
            example["fallback"] = json!(false);
        }
        Some(example)
    }

    fn accounting(&self) -> Accounting {
        self.run.broker.pricing.accounting
    }
}
