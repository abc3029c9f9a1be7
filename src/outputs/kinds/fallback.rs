//! The issue that is opened in place of a pull request or a push.

use anyhow::Result;
use serde_json::json;

use crate::github::Request;
use crate::outputs::patch::Remote;
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Item, Posted, Writer};

/// The largest diff that is shown in an issue.
const MAX_SHOWN_BYTES: usize = 50_000;
const NOT_SHOWN: &str = "They are too large to show here. `pinhole apply --dry-run` prints them.";

/// The issue that an earlier `apply` opened for this proposal.
pub fn earlier(writer: &mut Writer, stamp: &Stamp) -> Result<Option<Applied>> {
    let mut items: Vec<Item> = writer.github.all(&issues(writer, stamp)?)?;
    items.retain(|item| item.pull_request.is_none());
    let issue = writer.ours_among(items, &stamp.mark(""))?;
    Ok(issue.map(|issue| Applied::AlreadyPosted(issue.html_url)))
}

pub fn open(
    writer: &mut Writer,
    stamp: &Stamp,
    title: &str,
    body: &str,
    labels: &[String],
) -> Result<Posted> {
    let (list, body) = (issues(writer, stamp)?, stamp.mark(body));
    let issue = json!({"title": title, "body": body, "labels": labels});
    writer.post_once(&list, &body, |writer| Ok(writer.post("issues", issue)))
}

/// A body that shows what `tree` changes in `parent`, between the texts `above` and `below`.
///
/// The proposal's own patch is not shown. It quotes lines of the commit that it was made on, which
/// may never have been published.
pub fn with_diff(
    remote: &Remote,
    (parent, tree): (&str, &str),
    [above, below]: [&str; 2],
    rules: &Rules,
) -> Result<String> {
    let body = |shown: &str| rules.with_footer(format!("{above}\n\n{shown}\n\n{below}").trim_end());
    let whole = remote.diff(parent, tree, MAX_SHOWN_BYTES)?.and_then(|diff| {
        let longest = diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest + 1));
        body(&rules.body(&format!("{fence}diff\n{diff}{fence}")).ok()?).ok()
    });
    whole.map_or_else(|| body(NOT_SHOWN), Ok)
}

fn issues(writer: &Writer, stamp: &Stamp) -> Result<Request> {
    Ok(writer.get("issues").query("state", "all").query("since", stamp.earliest()?))
}
