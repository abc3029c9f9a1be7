//! The `get_file_contents` tool, which reads a file or lists a folder.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::Error;
use super::integrity;
use super::reads::Reading;
use super::repository::{Comparison, is_commit_id, is_ref_name};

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

pub fn describe() -> (&'static str, Value) {
    let properties = json!({
        "path": {"type": "string", "description": "A file or directory; the root if left out"},
        "ref": {"type": "string", "description": "A branch, a tag or refs/pull/NUMBER/head"},
        "sha": {"type": "string", "description": "A commit of the default branch, in full"},
    });
    let schema = json!({"properties": properties, "required": ["owner", "repo"]});
    ("Reads a text file, or lists a directory, of a GitHub repository.", schema)
}

pub async fn get(reading: &mut Reading<'_>, get: Get) -> Result<Value> {
    let path = format!("contents/{}", get.path.unwrap_or_default().trim_matches('/'));
    let mut request = reading.request(path.trim_end_matches('/'));
    if let Some(name) = [get.sha, get.r#ref].into_iter().flatten().find(|name| !name.is_empty()) {
        request = request.query("ref", resolve(reading, &name).await?);
    }
    match reading.client.send(&request).await?.value {
        Contents::Directory(mut entries) => {
            entries.truncate(MAX_ENTRIES);
            Ok(json!({"truncated": entries.len() == MAX_ENTRIES, "entries": entries}))
        }
        Contents::Single(entry) if entry.r#type == "file" => file(&entry),
        Contents::Single(entry) => Ok(json!(entry)),
    }
}

/// Checks that a branch, tag or commit may be read. Returns its full name, which GitHub cannot
/// resolve to anything else.
async fn resolve(reading: &mut Reading<'_>, name: &str) -> Result<String> {
    let repository = &reading.repository;
    if is_commit_id(name) {
        let request = Comparison::request(&repository.full_name, &repository.default_branch, name);
        // Every failure gets the same message. Different ones would tell the agent whether a fork
        // has the commit.
        let comparison = reading.client.send::<Comparison>(&request).await;
        ensure!(
            comparison.is_ok_and(|page| page.value.is_on_branch()),
            "that commit was not found on the default branch; name a branch or tag in `ref`"
        );
        return Ok(name.to_owned());
    }
    ensure!(is_ref_name(name), "`ref` is not the name of a branch or tag");
    let candidates = match name.strip_prefix("refs/").unwrap_or(name) {
        "HEAD" => vec![format!("heads/{}", repository.default_branch)],
        full if ["heads/", "tags/", "pull/"].iter().any(|kind| full.starts_with(kind)) => {
            vec![full.to_owned()]
        }
        _ => vec![format!("heads/{name}"), format!("tags/{name}")],
    };
    for candidate in candidates {
        let request = reading.request(&format!("git/ref/{candidate}"));
        match reading.client.send::<IgnoredAny>(&request).await {
            Err(error) if error.is_not_found() => continue,
            found => found?,
        };
        let full = format!("refs/{candidate}");
        let admitted = reading.admits(integrity::of_ref(&reading.repository, &full));
        ensure!(admitted, integrity::withheld("the files at that ref are", reading.minimum));
        return Ok(full);
    }
    bail!("no such branch or tag; give a commit with all 40 digits")
}

fn file(entry: &Entry) -> Result<Value> {
    ensure!(entry.encoding.as_deref() == Some("base64"), "the file is larger than 1 MB");
    let encoded = entry.content.as_deref().unwrap_or_default().replace('\n', "");
    let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| Error::Garbled)?;
    let text = Some(String::from_utf8_lossy(&bytes)).filter(|text| !text.contains('\0'));
    let text = text.context("the file is not text")?;
    let mut result = json!(entry);
    result["truncated"] = (text.len() > MAX_TEXT_BYTES).into();
    result["content"] = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into();
    Ok(result)
}
