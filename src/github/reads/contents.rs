//! The tools that read files and their changes.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::route::{fetch, present};
use super::{Reading, revision};
use crate::github::{Error, file_content};
use crate::toolsets::{self, Route};

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_ENTRIES: usize = 1000;

#[derive(Deserialize)]
pub struct Get {
    path: Option<String>,
    r#ref: Option<String>,
    sha: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Contents {
    Directory(Vec<Entry>),
    Single(Entry),
}

/// GitHub's `download_url` is left out: for a private repository it holds a token.
#[derive(Deserialize, Serialize)]
struct Entry {
    r#type: String,
    path: String,
    size: u64,
    sha: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing)]
    encoding: Option<String>,
    #[serde(skip_serializing)]
    content: Option<String>,
}

pub async fn file_or_folder(reading: &mut Reading<'_>, get: Get) -> Result<Value> {
    let path = format!("contents/{}", get.path.unwrap_or_default().trim_matches('/'));
    let mut request = reading.request(path.trim_end_matches('/'));
    if let Some(name) = [get.sha, get.r#ref].into_iter().flatten().find(|name| !name.is_empty()) {
        let revision = revision::resolve(reading, Some(&name)).await?;
        revision.check_files(reading)?;
        request = request.query("ref", revision.name);
    }
    match reading.reads.client.send(&request).await?.value {
        Contents::Directory(mut entries) => {
            entries.truncate(MAX_ENTRIES);
            Ok(json!({"truncated": entries.len() == MAX_ENTRIES, "entries": entries}))
        }
        Contents::Single(entry) if entry.r#type == "file" => file(&entry),
        Contents::Single(entry) => Ok(json!(entry)),
    }
}

fn file(entry: &Entry) -> Result<Value> {
    let [encoding, content] =
        [&entry.encoding, &entry.content].map(|it| it.as_deref().unwrap_or_default());
    let bytes = file_content(encoding, content)?;
    let text = Some(String::from_utf8_lossy(&bytes)).filter(|text| !text.contains('\0'));
    let text = text.context("the file is not text")?;
    let mut result = json!(entry);
    result["truncated"] = (text.len() > MAX_TEXT_BYTES).into();
    result["content"] = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into();
    Ok(result)
}

pub async fn tree(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &Arguments,
) -> Result<Value> {
    let prefix = arguments.text("path_filter")?.unwrap_or_default();
    let tree = fetch(reading, route, arguments).await?.body;
    let all = tree["tree"].as_array().ok_or(Error::Garbled)?.iter();
    let is_asked =
        |entry: &&Value| entry["path"].as_str().is_some_and(|it| it.starts_with(&prefix));
    let mut asked = all.filter(is_asked).cloned();
    let entries: Vec<_> = asked.by_ref().take(MAX_ENTRIES).collect();
    let is_cut = tree["truncated"] == true || asked.next().is_some();
    let result = json!({"sha": tree["sha"], "truncated": is_cut});
    Ok(reading.listing(result, "tree", &entries, toolsets::shape("tree_entry")))
}

pub async fn commit(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &Arguments,
) -> Result<Value> {
    let mut fetched = fetch(reading, route, arguments).await?;
    if arguments.get("include_diff")? == Some(false.into()) {
        fetched.body.as_object_mut().ok_or(Error::Garbled)?.shift_remove("files");
        fetched.paging = json!({});
    }
    present(reading, route, fetched).await
}

/// A tag with a message is an object of its own, to which its ref points.
pub async fn tag(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &Arguments,
) -> Result<Value> {
    let mut fetched = fetch(reading, route, arguments).await?;
    let object = &fetched.body["object"];
    if let Some(id) = object["sha"].as_str().filter(|_| object["type"] == "tag") {
        fetched.body = reading.get(&format!("git/tags/{id}")).await?;
    }
    present(reading, route, fetched).await
}

pub async fn diff(reading: &Reading<'_>, route: &Route, arguments: &Arguments) -> Result<Value> {
    let request = reading.request(&arguments.fill(&route.path)?);
    let request = request.accepting("application/vnd.github.diff");
    let diff = reading.reads.client.beginning(&request, MAX_TEXT_BYTES).await?;
    Ok(json!({"truncated": diff.is_cut, "diff": diff.text}))
}
