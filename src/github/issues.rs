//! The `list_issues` and `issue_read` tools.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Error, Page};
use super::integrity;
use super::reads::Reading;
use super::request::Cursor;

/// The limit on all bodies in one result together. It is also the longest body that GitHub accepts.
const MAX_BODY_CHARS: usize = 65536;
/// The most pages that one call reads while it looks for issues that it may show.
const MAX_PAGES: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    state: Option<String>,
    labels: Option<Vec<String>>,
    order_by: Option<String>,
    direction: Option<String>,
    since: Option<String>,
    per_page: Option<usize>,
    after: Option<String>,
}

#[derive(Deserialize)]
pub struct Read {
    method: Option<Method>,
    issue_number: u64,
    page: Option<u32>,
    #[serde(rename = "perPage")]
    per_page: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Get,
    GetComments,
    GetSubIssues,
    GetLabels,
}

/// An issue or a comment. Only these fields reach the agent, since others can describe another
/// repository.
#[derive(Deserialize, Serialize)]
struct Item {
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
    body: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    body_truncated: bool,
    user: Option<User>,
    author_association: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comments: Option<u64>,
    created_at: String,
    updated_at: String,
    html_url: String,
    #[serde(skip_serializing)]
    repository_url: Option<String>,
    #[serde(skip_serializing)]
    issue_url: Option<String>,
    #[serde(skip_serializing)]
    pull_request: Option<Value>,
}

#[derive(Deserialize, Serialize)]
struct User {
    login: String,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Object { name: String },
}

pub fn describe_list() -> (&'static str, Value) {
    let properties = json!({
        "state": {"type": "string", "enum": ["OPEN", "CLOSED"], "description": "Both if left out"},
        "labels": {"type": "array", "items": {"type": "string"}, "description": "Has them all"},
        "orderBy": {"type": "string", "enum": ["CREATED_AT", "UPDATED_AT", "COMMENTS"]},
        "direction": {"type": "string", "enum": ["ASC", "DESC"]},
        "since": {"type": "string", "description": "Updated after this ISO 8601 time"},
        "perPage": {"type": "integer", "minimum": 1, "maximum": 100},
        "after": {"type": "string", "description": "The `endCursor` of the result before"},
    });
    let schema = json!({"properties": properties, "required": ["owner", "repo"]});
    ("Lists a GitHub repository's issues, newest first.", schema)
}

pub fn describe_read() -> (&'static str, Value) {
    let methods = ["get", "get_comments", "get_sub_issues", "get_labels"];
    let properties = json!({
        "method": {"type": "string", "enum": methods},
        "issue_number": {"type": "integer", "minimum": 1},
        "page": {"type": "integer", "minimum": 1, "description": "Of comments"},
        "perPage": {"type": "integer", "minimum": 1, "maximum": 100},
    });
    let required = ["method", "owner", "repo", "issue_number"];
    let schema = json!({"properties": properties, "required": required});
    ("Reads a GitHub issue, or its comments, sub-issues or labels.", schema)
}

pub async fn list(reading: &mut Reading<'_>, list: List) -> Result<Value> {
    let order = choice("orderBy", list.order_by, &["created_at", "updated_at", "comments"])?;
    let mut request = (reading.request("issues").query("per_page", 100))
        .query("state", choice("state", list.state, &["all", "open", "closed"])?)
        .query("sort", order.trim_end_matches("_at"))
        .query("direction", choice("direction", list.direction, &["desc", "asc"])?);
    if let Some(labels) = list.labels.filter(|labels| !labels.is_empty()) {
        request = request.query("labels", labels.join(","));
    }
    if let Some(since) = list.since.filter(|since| !since.is_empty()) {
        let time = since.parse().or_else(|_| format!("{since}T00:00:00Z").parse());
        let time: jiff::Timestamp = time.ok().context("write `since` as 2026-01-31T12:00:00Z")?;
        request = request.query("since", format!("{time:.0}"));
    }
    let wanted = page_size(list.per_page)?;
    // The agent's cursor is the number of items already taken from a page, a colon, and GitHub's
    // cursor for that page.
    let after = list.after.filter(|after| !after.is_empty()).unwrap_or_else(|| "0:".into());
    let (mut skip, mut cursor) = (after.split_once(':'))
        .and_then(|(skip, query)| Some((skip.parse().ok()?, Some(Cursor::parse(query)))))
        .context("`after` must be the `endCursor` of an earlier result")?;

    let mut issues = Vec::new();
    'pages: for _ in 0..MAX_PAGES {
        let Some(at) = &cursor else { break };
        let page: Page<Vec<Item>> = reading.client.send(&request.at(at)).await?;
        for (index, item) in page.value.into_iter().enumerate().skip(skip) {
            if issues.len() == wanted {
                skip = index;
                break 'pages;
            }
            if item.pull_request.is_none() && item.passes(reading) {
                issues.push(item);
            }
        }
        (skip, cursor) = (0, page.next);
    }
    let end = cursor.map(|cursor| format!("{skip}:{}", cursor.to_query()));
    let paging = json!({"pageInfo": {"hasNextPage": end.is_some(), "endCursor": end}});
    Ok(listing(reading, paging, "issues", issues))
}

pub async fn read(reading: &mut Reading<'_>, read: Read) -> Result<Value> {
    let path = format!("issues/{}", read.issue_number);
    let issue: Item = reading.client.send(&reading.request(&path)).await?.value;
    ensure!(issue.belongs(reading), Error::Moved(None));
    match read.method.unwrap_or(Method::Get) {
        Method::Get => {
            ensure!(issue.passes(reading), integrity::withheld("the issue is", reading.minimum));
            Ok(bounded(vec![issue])[0].take())
        }
        // Only maintainers can set labels, so they may be shown whoever wrote the issue.
        Method::GetLabels => Ok(json!({"labels": issue.labels})),
        Method::GetComments => {
            let number = read.page.unwrap_or(1).max(1);
            let request = (reading.request(&format!("{path}/comments")))
                .query("per_page", page_size(read.per_page)?)
                .query("page", number);
            let mut page: Page<Vec<Item>> = reading.client.send(&request).await?;
            page.value.retain(|comment| comment.passes(reading));
            let paging = json!({"nextPage": page.next.map(|_| u64::from(number) + 1)});
            Ok(listing(reading, paging, "comments", page.value))
        }
        // One page holds all sub-issues, of which there are at most a hundred. The sizes of smaller
        // pages would show how many are in other repositories.
        Method::GetSubIssues => {
            let request = reading.request(&format!("{path}/sub_issues")).query("per_page", 100);
            let mut issues: Vec<Item> = reading.client.send(&request).await?.value;
            issues.retain(|issue| issue.passes(reading));
            Ok(listing(reading, json!({}), "issues", issues))
        }
    }
}

impl Item {
    fn belongs(&self, reading: &Reading) -> bool {
        let of_comment = || Some(self.issue_url.as_ref()?.rsplit_once("/issues/")?.0);
        let url = self.repository_url.as_deref().or_else(of_comment);
        url.is_some_and(|url| reading.repository.is_at(url))
    }

    fn passes(&self, reading: &mut Reading) -> bool {
        let level = integrity::of_author(&reading.repository, self.author_association.as_deref());
        self.belongs(reading) && reading.admits(level)
    }
}

/// The items come last, since agents cut a long result short.
fn listing(reading: &Reading, mut result: Value, name: &str, items: Vec<Item>) -> Value {
    if reading.withheld > 0 {
        let count = reading.withheld.to_string();
        result["filtered"] = integrity::withheld(&count, reading.minimum).into();
    }
    result[name] = bounded(items);
    result
}

/// Cuts the longest bodies, and no others, until all fit.
fn bounded(mut items: Vec<Item>) -> Value {
    let mut by_length: Vec<&mut Item> = items.iter_mut().collect();
    by_length.sort_by_key(|item| item.body.as_ref().map(String::len));
    let (mut room, count) = (MAX_BODY_CHARS, by_length.len());
    for (done, item) in by_length.into_iter().enumerate() {
        let Some(body) = &mut item.body else { continue };
        if let Some((end, _)) = body.char_indices().nth(room / (count - done)) {
            body.truncate(end);
            item.body_truncated = true;
        }
        room -= body.chars().count();
    }
    json!(items)
}

fn page_size(asked: Option<usize>) -> Result<usize> {
    Some(asked.unwrap_or(30))
        .filter(|size| (1..=100).contains(size))
        .context("`perPage` is 1 to 100")
}

/// The first of `choices` is the default.
fn choice(name: &str, given: Option<String>, choices: &[&'static str]) -> Result<&'static str> {
    let fits =
        |choice: &&str| given.as_ref().is_none_or(|given| given.eq_ignore_ascii_case(choice));
    let found = choices.iter().copied().find(fits);
    found.with_context(|| format!("`{name}` is one of {}", choices.join(", ").to_uppercase()))
}
