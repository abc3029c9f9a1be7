//! The `list_issues` tool. GitHub lists pull requests among issues, so one result may take several
//! of its pages.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::arguments::Arguments;
use super::route::page_info;
use super::{MAX_PAGES, Reading};
use crate::github::client::Page;
use crate::github::request::Cursor;
use crate::toolsets;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List {
    state: Option<String>,
    labels: Option<Vec<String>>,
    order_by: Option<String>,
    direction: Option<String>,
    since: Option<String>,
}

pub async fn list(reading: &mut Reading<'_>, arguments: &Arguments) -> Result<Value> {
    let (list, shape): (List, _) = (arguments.parse()?, toolsets::shape("issue"));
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
    let wanted = arguments.page_size()?;
    // The agent's cursor is the number of items already taken from a page, a colon, and GitHub's
    // cursor for that page.
    let after = arguments.after().unwrap_or("0:");
    let (mut skip, mut cursor) = (after.split_once(':'))
        .and_then(|(skip, query)| Some((skip.parse().ok()?, Some(Cursor::parse(query)))))
        .context("`after` must be the `endCursor` of an earlier result")?;

    let mut issues = Vec::new();
    'pages: for _ in 0..MAX_PAGES {
        let Some(at) = &cursor else { break };
        let page: Page<Vec<Value>> = reading.reads.client.send(&request.at(at)).await?;
        for (index, item) in page.value.into_iter().enumerate().skip(skip) {
            if issues.len() as u64 == wanted {
                skip = index;
                break 'pages;
            }
            let is_issue = item.get("pull_request").is_none();
            if is_issue && reading.judge(&item, shape.origin).await.is_some() {
                issues.push(item);
            }
        }
        (skip, cursor) = (0, page.next);
    }
    let end = cursor.map(|cursor| format!("{skip}:{}", cursor.to_query()));
    Ok(reading.listing(page_info(end), "issues", &issues, shape))
}

/// The first of `choices` is the default.
fn choice(name: &str, given: Option<String>, choices: &[&'static str]) -> Result<&'static str> {
    let fits =
        |choice: &&str| given.as_ref().is_none_or(|given| given.eq_ignore_ascii_case(choice));
    let found = choices.iter().copied().find(fits);
    found.with_context(|| format!("`{name}` is one of {}", choices.join(", ").to_uppercase()))
}
