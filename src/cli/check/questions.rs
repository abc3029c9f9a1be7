//! The named questions of a workflow, with their prices.

use std::io;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::metered::RootArgs;
use crate::cli::options::Common;
use crate::cli::output::{BOLD, Table, say};
use crate::disclosure::{Accounting, Allowance, Kind, Price, Terms};
use crate::launch::{Host, Trial};
use crate::workflow::{Question, Workflow};

/// Gives each script the free check, in a real enclave, and fails if any has a mistake.
pub fn compile(workflow: &Workflow, common: &Common, root: &RootArgs) -> Result<()> {
    let scripts = workflow.questions.iter().filter(|(_, question)| question.kind == Kind::Script);
    let scripts: Vec<_> = scripts.collect();
    if scripts.is_empty() {
        return Ok(());
    }
    let host = Host { recipe: root.recipe(), ..Host::default() };
    let trial = Trial::new(common.state()?, host, common.upstreams()).without_stderr();
    let mut mistakes = Vec::new();
    for (name, question) in scripts {
        let mistake = trial.check_script(workflow.require(Kind::Script)?, &question.text)?;
        mistakes.extend(mistake.map(|it| format!("{}: the question {name}: {it}", workflow.name)));
    }
    anyhow::ensure!(mistakes.is_empty(), mistakes.join("\npinhole: "));
    Ok(())
}

pub fn to_json(workflow: &Workflow, accounting: Accounting) -> Value {
    let question = |(name, question): (&String, &Question)| {
        let arguments = question.arguments.iter().map(|(name, it)| (name, it.to_json()));
        let described = json!({
            "kind": question.kind,
            "about": question.about,
            "arguments": Value::from_iter(arguments),
            "schema": question.schema.written(),
            "bits": price(question, accounting).map(|price| price.bits()),
        });
        (name.clone(), described)
    };
    workflow.questions.iter().map(question).collect()
}

pub fn print(workflow: &Workflow, accounting: Accounting) -> io::Result<()> {
    if workflow.questions.is_empty() {
        return Ok(());
    }
    say!("\n{BOLD}Named questions{BOLD:#}")?;
    let row = |(name, question): (&String, &Question)| {
        let bits =
            price(question, accounting).map_or("unbounded".into(), |it| it.bits().to_string());
        let arguments: Vec<_> = question.arguments.keys().map(String::as_str).collect();
        [name.clone(), question.kind.to_string(), bits, arguments.join(", ")]
    };
    Table::new(["Question", "Enclave", "Bits", "Arguments"], workflow.questions.iter().map(row))
        .print()?;

    for (name, question) in &workflow.questions {
        let price = price(question, accounting);
        let fits = |bits| price.as_ref().is_some_and(|price| Allowance::fresh(bits).admits(price));
        let repos = workflow.require(question.kind).into_iter().flat_map(|entry| &entry.repos);
        let mut too_poor =
            repos.filter(|(_, repo)| repo.budget().is_some_and(|bits| bits > 0 && !fits(bits)));
        if let Some((repo, _)) = too_poor.next() {
            tracing::warn!("{name} costs more than a whole run of {repo} has");
        }
        if !workflow.askable_questions().any(|(askable, _)| askable == name) {
            tracing::warn!(
                "{name} is a prompt with a string argument, so `questions-only` refuses it"
            );
        }
    }
    Ok(())
}

/// Without a deadline or a fallback.
fn price(question: &Question, accounting: Accounting) -> Option<Price> {
    question.schema.count().exact().map(|answers| accounting.price(answers, &Terms::default()))
}
