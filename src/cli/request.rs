//! A request as the command line gives it: a file, standard input, or options.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::broker::{Form, read_request};
use crate::disclosure::{Accounting, MAX_REQUEST_BYTES, Request, json};
use crate::input;
use crate::workflow::{Argument, Question, Workflow};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("asked").args(["schema", "question"]))]
pub struct RequestArgs {
    /// A whole request as JSON [default: standard input, unless there is --question or --schema]
    #[arg(conflicts_with_all = ["asked", "task"])]
    file: Option<PathBuf>,
    /// The repository to ask
    #[arg(long, value_name = "OWNER/NAME", requires = "asked")]
    pub repo: Option<String>,
    /// One of the workflow's named questions, in place of --schema and a script
    #[arg(long, value_name = "NAME", conflicts_with = "task")]
    question: Option<String>,
    /// An argument of --question, or KEY:=JSON for one that is no string; repeatable
    #[arg(long, value_name = "KEY=VALUE", requires = "question")]
    argument: Vec<String>,
    /// The answers that are allowed: a file, or JSON such as '{"type":"boolean"}'
    #[arg(long, requires = "task")]
    schema: Option<String>,
    /// Python that prints the answer: a file, or the source itself
    #[arg(long, group = "task", requires = "schema")]
    script: Option<String>,
    /// The question in words, for a model in an agent enclave
    #[arg(long, group = "task", requires = "schema")]
    prompt: Option<String>,
    /// With --accounting exact: the milliseconds after which the verdict is final
    #[arg(long, value_name = "MS", requires = "asked")]
    deadline_ms: Option<u64>,
    /// With --accounting exact: the answer that replaces the error
    #[arg(long, value_name = "JSON", requires = "asked", allow_hyphen_values = true)]
    fallback: Option<String>,
}

impl RequestArgs {
    /// The inner error is a request that was read but is not JSON, which a broker refuses. Where
    /// the `workflow` says that an argument is no string, `KEY=VALUE` is read as `KEY:=JSON`.
    pub fn read(&self, workflow: Option<&Workflow>) -> Result<Result<Value, String>> {
        if !self.is_in_options() {
            let given = self.file.is_some() || !std::io::stdin().is_terminal();
            ensure!(
                given,
                "ask with --question, or with --schema and --script, or give a request in JSON as a \
                 file or on standard input"
            );
            let text =
                input::text(self.file.as_deref().unwrap_or(Path::new("-")), MAX_REQUEST_BYTES)?;
            return Ok(json::parse(text.as_bytes())
                .map_err(|error| format!("the request is not valid JSON: {error}")));
        }
        let question = self.question.as_ref();
        let arguments = question.map(|name| {
            read_arguments(&self.argument, workflow.and_then(|it| it.questions.get(name)))
        });
        let fallback = self.fallback.as_ref().map(|text| json::parse(text.as_bytes()));
        let members = [
            ("privateRepo", self.repo.as_deref().map(Value::from)),
            ("question", question.map(|name| json!(name))),
            ("arguments", arguments.transpose()?),
            ("schema", self.schema.as_deref().map(read_schema).transpose()?),
            ("script", self.script.as_deref().map(read_script).transpose()?.map(Value::from)),
            ("prompt", self.prompt.as_deref().map(Value::from)),
            ("deadlineMs", self.deadline_ms.map(Value::from)),
            ("fallback", fallback.transpose().context("--fallback is not valid JSON")?),
        ];
        Ok(Ok(members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()))
    }

    /// For a command that does not choose the repository itself.
    pub fn require_repo(&self) -> Result<()> {
        ensure!(!self.is_in_options() || self.repo.is_some(), "name the repository with --repo");
        Ok(())
    }

    /// For the operator's own commands, to which an invalid request is bad usage.
    /// `repo` stands in where the command chooses the repository itself.
    pub fn parse(
        &self,
        workflow: Option<&Workflow>,
        repo: Option<&str>,
        accounting: Accounting,
    ) -> Result<Request> {
        if repo.is_none() {
            self.require_repo()?;
        }
        let request = self.read(workflow)?.and_then(|mut request| {
            if let (Some(repo), Some(members)) = (repo, request.as_object_mut())
                && members.insert("privateRepo".into(), json!(repo)).is_some()
            {
                tracing::warn!("the repository that the request names is not used here");
            }
            match (Form::of(&request), workflow) {
                (Form::Own(kind), _) => Request::parse(&request, kind, accounting),
                (form, Some(workflow)) => read_request(workflow, form, &request, accounting),
                (_, None) => Err("a named question needs --workflow".into()),
            }
        });
        request.map_err(|problem| anyhow!(problem))
    }

    fn is_in_options(&self) -> bool {
        self.schema.is_some() || self.question.is_some()
    }
}

fn read_arguments(written: &[String], question: Option<&Question>) -> Result<Value> {
    let mut arguments = serde_json::Map::new();
    for pair in written {
        let (key, text) =
            pair.split_once('=').context("--argument takes KEY=VALUE, as in package=paylib")?;
        let as_json = json::parse(text.as_bytes());
        let (key, value) =
            match (key.strip_suffix(':'), question.and_then(|it| it.arguments.get(key))) {
                (Some(key), _) => {
                    (key, as_json.with_context(|| format!("{key} is not valid JSON"))?)
                }
                (None, Some(finite @ Argument::Finite(_)))
                    if finite.check(&json!(text)).is_err() =>
                {
                    (key, as_json.unwrap_or(json!(text)))
                }
                (None, _) => (key, json!(text)),
            };
        ensure!(arguments.insert(key.into(), value).is_none(), "--argument {key} is given twice");
    }
    Ok(arguments.into())
}

/// A file, `-`, or inline JSON.
pub fn read_schema(argument: &str) -> Result<Value> {
    let inline = argument.trim_start().starts_with(['{', '[']);
    let text = if inline {
        argument.to_owned()
    } else {
        let text = input::text(Path::new(argument), MAX_REQUEST_BYTES);
        text.context(r#"a schema is a file, or JSON such as '{"type":"boolean"}'"#)?
    };
    json::parse(text.as_bytes()).context("the schema is not valid JSON")
}

/// A file, `-`, or the source itself.
fn read_script(argument: &str) -> Result<String> {
    let path = Path::new(argument);
    if !path.is_file() && !looks_like_a_file_name(argument) {
        return Ok(argument.to_owned());
    }
    input::text(path, MAX_REQUEST_BYTES)
        .context(r#"a script is a file, or Python such as 'print("true")'"#)
}

/// A mistyped name such as `qestion.py` is valid Python, so running it would fail only after the
/// charge. This tells names from scripts by the fact that a script must call something to answer.
fn looks_like_a_file_name(argument: &str) -> bool {
    const STATEMENTS: [&str; 10] =
        ["assert", "def", "del", "for", "from", "if", "import", "pass", "raise", "while"];
    let line = argument.trim();
    if line.contains(['\n', '\r']) {
        return false;
    }
    if line == "-" || ["/", "./", "../", "~/"].iter().any(|start| line.starts_with(start)) {
        return true;
    }
    let extension = line.rsplit_once('.').map_or("", |(_, end)| end).to_ascii_lowercase();
    if line.contains('(') {
        // A copy is often named like `question (1).py`, and a comment may end in a file's name.
        return ["py", "txt"].contains(&&*extension) && !line.contains('#');
    }
    let is_statement = line.contains(['=', ';', '#'])
        || line.split_whitespace().next().is_some_and(|word| STATEMENTS.contains(&word));
    extension == "py" || (line.contains(char::is_alphabetic) && !is_statement)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_file_is_never_run_as_python() {
        for name in [
            "qestion.py",
            "qestion.py\n",
            "question",
            "question.txt",
            "Question.PY",
            "question (1).py",
            "question(1).TXT",
            "bob's question.py",
            "for later.py",
            "my questions/ask",
            "2026/ask",
            "../old (2)/ask",
            "~/ask",
            r"questions\ask.python",
            "вопрос",
        ] {
            let error = format!("{:#}", read_script(name).unwrap_err());
            assert!(error.contains(&format!("cannot read {name}")), "{error}");
        }
    }

    #[test]
    fn source_is_taken_as_it_is() {
        for source in [
            "print('true')",
            "print(1/1)",
            "print(1) # as in setup.py",
            "open('/query/out','w').write('true')",
            "import os; print(len(os.listdir('repo'))); os.sep",
            "if True:\n    import repo.py",
            "import repo.ask",
            "raise SystemExit",
            "while True: pass",
            "pass",
            "x = y",
            "1/0",
            "",
        ] {
            assert_eq!(read_script(source).unwrap(), source);
        }
    }
}
