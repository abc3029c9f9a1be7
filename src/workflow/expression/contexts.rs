//! What the names in an expression stand for. A *context* is the first of them, such as `github`.
//!
//! Actions reads a name that it does not have as null. Pinhole does so only where it has all of the
//! context, since a value that merely was not handed over may be a restriction.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Result, Unknown, member, other};
use crate::input;

/// The largest payload that GitHub delivers.
const MAX_EVENT_BYTES: usize = 25 << 20;

/// The members of `github` that Actions also puts in a variable, such as `GITHUB_ACTOR`.
const GITHUB: &str = "actor actor_id api_url base_ref event_name graphql_url head_ref job ref \
    ref_name ref_type repository repository_id repository_owner repository_owner_id run_attempt \
    run_id run_number server_url sha triggering_actor workflow_ref workflow_sha workspace";

pub struct Contexts {
    /// The process's environment.
    variables: BTreeMap<String, String>,
    event: Result<Value>,
    /// The workflow's name.
    pub workflow: String,
    /// The workflow's `on`, which declares its inputs.
    pub triggers: Value,
    /// The workflow's `env`.
    pub env: BTreeMap<String, Result<Value>>,
}

impl Contexts {
    pub fn new(variables: BTreeMap<String, String>) -> Self {
        let path = variables.get("GITHUB_EVENT_PATH").filter(|path| !path.is_empty());
        let read = |path: &String| -> anyhow::Result<Value> {
            Ok(serde_json::from_str(&input::text(path.as_ref(), MAX_EVENT_BYTES)?)?)
        };
        let event = path.ok_or_else(|| other("GITHUB_EVENT_PATH is not set")).and_then(|path| {
            read(path).map_err(|error| other(format!("GITHUB_EVENT_PATH: {error:#}")))
        });
        let (workflow, triggers, env) = Default::default();
        Self { variables, event, workflow, triggers, env }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub fn event(&self) -> Result<&Value> {
        self.event.as_ref().map_err(Unknown::clone)
    }

    /// Gives no secret.
    pub fn look_up(&self, context: &str, name: &str) -> Result<Value> {
        if self.is_secret(context, name) {
            return Err(other("a secret cannot be used here"));
        }
        if let Some(all) = self.handed_over(context)? {
            return Ok(member(&all, name).cloned().unwrap_or_default());
        }
        let variable = || self.variable(name).map(Value::from);
        let hand_over = || not_handed_over(context);
        match context {
            "github" => self.github(&name.to_ascii_lowercase()),
            "inputs" => self.input(name).ok_or_else(hand_over),
            "vars" => variable().ok_or_else(hand_over),
            "needs" | "steps" => Err(hand_over()),
            "env" => self.own_env(name).cloned().unwrap_or_else(|| {
                variable().ok_or_else(|| other(format!("the variable {name} is not set")))
            }),
            _ => Err(other(format!("Pinhole does not have the `{context}` context"))),
        }
    }

    /// As [`Self::look_up`], without falling back on this process's variables. Any of those may be a
    /// secret, whatever its name, and the prompt goes to the model and into the run's export.
    pub fn look_up_for_prompt(&self, context: &str, name: &str) -> Result<Value> {
        match context {
            "env" if self.own_env(name).is_none() => {
                Err(other(format!("the workflow's `env` does not have {name}")))
            }
            "vars" if self.handed_over(context)?.is_none() => Err(not_handed_over(context)),
            _ => self.look_up(context, name),
        }
    }

    /// As [`Self::look_up`], but a secret is read from the variable of its name, and added to `seen`.
    pub fn look_up_secret(
        &self,
        context: &str,
        name: &str,
        seen: &mut Vec<String>,
    ) -> Result<Value> {
        if !self.is_secret(context, name) {
            let value = self.look_up(context, name)?;
            // A step or a job may hand a token on, as one that signs in as a GitHub App does.
            let outputs = value["outputs"].as_object().into_iter().flatten();
            let named = outputs.map(|(name, value)| (&**name, value)).chain([(name, &value)]);
            let tokens = named.filter(|(name, _)| looks_secret(name));
            seen.extend(tokens.filter_map(|(_, value)| value.as_str()).map(str::to_owned));
            return Ok(value);
        }
        let name = if context == "github" { "GITHUB_TOKEN" } else { name };
        let secret = self.variable(name).ok_or_else(|| Unknown::MissingSecret(name.into()))?;
        seen.push(secret.to_owned());
        Ok(secret.into())
    }

    /// `env` and `vars` fall back on this process's variables, among which are its own keys.
    pub fn is_secret(&self, context: &str, name: &str) -> bool {
        let looks_secret = looks_secret(name);
        match context {
            "secrets" => true,
            "github" => name.eq_ignore_ascii_case("token"),
            "env" => looks_secret && !matches!(self.own_env(name), Some(Ok(_))),
            "vars" => looks_secret && self.variable("PINHOLE_VARS").is_none_or(str::is_empty),
            _ => false,
        }
    }

    fn own_env(&self, name: &str) -> Option<&Result<Value>> {
        self.env.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// A whole context that the job has put in a variable, as with `PINHOLE_VARS: ${{ toJSON(vars) }}`.
    fn handed_over(&self, context: &str) -> Result<Option<Value>> {
        let variable = format!("PINHOLE_{}", context.to_ascii_uppercase());
        let is_taken = ["vars", "inputs", "needs", "steps"].contains(&context);
        let Some(json) = self.variable(&variable).filter(|json| is_taken && !json.is_empty())
        else {
            return Ok(None);
        };
        let all = serde_json::from_str(json).ok().filter(Value::is_object);
        all.map(Some).ok_or_else(|| other(format!("{variable} is not a JSON object")))
    }

    fn github(&self, name: &str) -> Result<Value> {
        let variable = format!("GITHUB_{}", name.to_ascii_uppercase());
        let owner = self.variable("GITHUB_REPOSITORY").and_then(|repo| repo.split_once('/'));
        match (name, owner) {
            ("event", _) => self.event().cloned(),
            ("workflow", _) => Ok(self.workflow.clone().into()),
            ("repository_owner" | "owner", Some((owner, _))) => Ok(owner.into()),
            _ if GITHUB.split_whitespace().any(|known| known == name) => {
                let value = self.variable(&variable).map(Value::from);
                value.ok_or_else(|| other(format!("{variable} is not set")))
            }
            _ => Err(other(format!("Pinhole does not have `github.{name}`"))),
        }
    }

    /// An event has the inputs of a workflow that was started by hand, all as text. It does not have
    /// those of a workflow that another one called.
    fn input(&self, name: &str) -> Option<Value> {
        let given = &self.event().ok()?["inputs"];
        let declared = |trigger: &str| member(&self.triggers[trigger]["inputs"], name);
        let by_hand = declared("workflow_dispatch");
        let is_boolean = by_hand.is_some_and(|input| input["type"] == "boolean");
        match member(given, name) {
            // The event is then the caller's, whose input of this name may have another value.
            _ if by_hand.is_none() && declared("workflow_call").is_some() => None,
            Some(Value::String(text)) if is_boolean => Some((text == "true").into()),
            Some(value) => Some(value.clone()),
            None if declared("workflow_call").is_some() => None,
            None if given.is_object() => {
                Some(by_hand.map_or(Value::Null, |it| it["default"].clone()))
            }
            None => by_hand.map(|_| Value::Null),
        }
    }
}

/// Whether a variable or an output of this name is taken to hold a secret.
pub fn looks_secret(name: &str) -> bool {
    let last_word = name.rsplit(['_', '-']).next().unwrap_or_default().to_ascii_uppercase();
    ["TOKEN", "KEY", "SECRET", "PASSWORD", "PAT"].contains(&last_word.as_str())
}

fn not_handed_over(context: &str) -> Unknown {
    let variable = context.to_ascii_uppercase();
    other(format!("set PINHOLE_{variable} to the JSON of the `{context}` context"))
}
