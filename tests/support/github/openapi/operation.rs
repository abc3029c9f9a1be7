//! Finds the operation that a request is for, and checks the request and its response.

use axum::http::{HeaderMap, request, response};
use serde_json::{Map, Value, json};

use super::schema::{EXTRACT, prune, validate};

/// GitHub documents these once for the whole API, and not with each operation: a bad token, a
/// missing permission, a repository out of sight, a rate limit, and a fault of its own.
const GENERAL_STATUSES: [u16; 7] = [401, 403, 404, 429, 500, 502, 503];

pub struct Operation(&'static Value);

/// Gives no operation for GraphQL, whose documents `just github-api` checks.
pub fn check_request(head: &request::Parts, body: &[u8]) -> Result<Option<Operation>, String> {
    check_headers(&head.headers, body)?;
    let line = format!("{} {}", head.method, head.uri.path());
    if line == "POST /graphql" {
        let members = json!({"query": {"type": "string"}, "variables": {"type": "object"}});
        let schema = json!({
            "type": "object", "properties": members, "required": ["query"],
            "additionalProperties": false,
        });
        return validate("its body", &schema, &parse(body)?).map(|()| None);
    }
    let (operation, in_path) = find(&line).ok_or(
        "no such operation is known. If GitHub has it, name it in \
         tests/support/github/openapi/operations.txt, and run `just github-api`",
    )?;
    check_parameters("its path", &operation["path"], in_path)?;
    let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    check_parameters("its query", &operation["query"], query.into_owned().collect())?;
    match (&operation["body"], body) {
        (_, []) if operation["needsBody"] == true => return Err("it needs a body".into()),
        (_, []) => {}
        (Value::Null, _) => return Err("it takes no body".into()),
        (schema, _) => validate("its body", schema, &parse(body)?)?,
    }
    Ok(Some(Operation(operation)))
}

impl Operation {
    /// A mock may leave members out. Those that it adds, such as its own bookkeeping, are removed
    /// from `body`, so that no client can come to rely on them.
    pub fn check_response(&self, head: &response::Parts, body: &mut Vec<u8>) -> Result<(), String> {
        let is_json = header(&head.headers, "content-type").is_some_and(|t| t.contains("json"));
        match self.0["responses"].get(head.status.as_str()) {
            None if GENERAL_STATUSES.contains(&head.status.as_u16()) => Ok(()),
            None => Err(format!("the status {} is not declared", head.status)),
            Some(Value::Null) if head.status.is_success() && !body.is_empty() => {
                Err("no body is declared".into())
            }
            Some(schema) if is_json && !schema.is_null() => {
                let mut value = parse(body)?;
                prune(&[schema], &mut value);
                *body = value.to_string().into();
                validate("its body", schema, &value)
            }
            // Such as a diff, which is asked for by its media type.
            Some(_) => Ok(()),
        }
    }
}

fn check_headers(headers: &HeaderMap, body: &[u8]) -> Result<(), String> {
    let starts = |name, starts: &[&str]| {
        header(headers, name).map(|value| starts.iter().any(|start| value.starts_with(start)))
    };
    let rules = [
        ("user-agent", header(headers, "user-agent").is_some_and(|agent| !agent.is_empty())),
        ("accept", starts("accept", &["application/vnd.github", "application/json"]) == Some(true)),
        ("x-github-api-version", header(headers, "x-github-api-version") == Some("2022-11-28")),
        ("authorization", starts("authorization", &["Bearer ", "token "]) != Some(false)),
        (
            "content-type",
            body.is_empty() || starts("content-type", &["application/json"]) == Some(true),
        ),
    ];
    match rules.into_iter().find(|(_, holds)| !holds) {
        Some((name, _)) => Err(format!("the header {name} is missing or wrong")),
        None => Ok(()),
    }
}

type Parameters = Vec<(String, String)>;

/// Of the operations that fit, the one with the most fixed segments: `issues/comments` is not the
/// issue with the number "comments".
fn find(line: &str) -> Option<(&'static Value, Parameters)> {
    let operations = EXTRACT["operations"].as_object()?.iter();
    let fitting = operations.filter_map(|(name, operation)| {
        let parameters = fit(&segments(name), &segments(line))?;
        Some((segments(name).len() - parameters.len(), operation, parameters))
    });
    fitting.max_by_key(|(fixed, ..)| *fixed).map(|(_, operation, found)| (operation, found))
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').collect()
}

/// In a template, `{name}` stands for one segment, and `{name*}` for any number.
fn fit(template: &[&str], path: &[&str]) -> Option<Parameters> {
    let Some((first, rest)) = template.split_first() else {
        return path.is_empty().then(Vec::new);
    };
    let Some(name) = first.strip_prefix('{') else {
        return fit(rest, path.strip_prefix(&[*first])?);
    };
    let count = if name.ends_with("*}") { path.len().checked_sub(rest.len())? } else { 1 };
    let (taken, left) = path.split_at_checked(count)?;
    // Only the path of a file may be empty, for the repository's top folder.
    if taken.concat().is_empty() && name != "path*}" {
        return None;
    }
    let mut parameters = fit(rest, left)?;
    parameters.push((name.trim_end_matches(['*', '}']).into(), taken.join("/")));
    Some(parameters)
}

fn check_parameters(what: &str, schema: &Value, given: Parameters) -> Result<(), String> {
    let mut values = Map::new();
    for (name, text) in given {
        let declared = schema["properties"].get(&name);
        let declared = declared.ok_or_else(|| format!("{what}: `{name}` is not declared"))?;
        // A URL holds only text, which stands for a number or a Boolean where one is declared.
        let typed = text.parse().ok().filter(|typed| validate(what, declared, typed).is_ok());
        if values.insert(name.clone(), typed.unwrap_or(Value::String(text))).is_some() {
            return Err(format!("{what}: `{name}` is given twice"));
        }
    }
    if schema.is_null() { Ok(()) } else { validate(what, schema, &values.into()) }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn parse(body: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(body).map_err(|error| format!("its body is not JSON: {error}"))
}
