//! Opens and closes discussions, which GitHub serves only through GraphQL.

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::items::is;
use super::kinds::Post;
use super::marks::Marks;
use super::proposal::Stamp;
use super::writer::{Applied, Item, Posted, Writer};

/// The aliases give a discussion the shape of an [`Item`].
const LIST: &str = "query Discussions($owner: String!, $name: String!, $states: [DiscussionState!],
    $after: String) { repository(owner: $owner, name: $name) {
    discussions(first: 50, after: $after, states: $states, orderBy: {field: CREATED_AT, direction: DESC}) {
    pageInfo { hasNextPage endCursor }
    nodes { node_id: id number html_url: url body created_at: createdAt closed stateReason
    category { id name slug } user: author { login type: __typename }
    author_association: authorAssociation } } } }";
const CATEGORIES: &str = "query Categories($owner: String!, $name: String!) {
    repository(owner: $owner, name: $name) { id hasDiscussionsEnabled
    discussionCategories(first: 100) { nodes { id name slug } } } }";
const CREATE: &str = "mutation Create($input: CreateDiscussionInput!) {
    createDiscussion(input: $input) { discussion { node_id: id number html_url: url } } }";
const LABEL: &str = "mutation Label($id: ID!, $labels: [ID!]!) {
    addLabelsToLabelable(input: {labelableId: $id, labelIds: $labels}) { clientMutationId } }";
const CLOSE: &str = "mutation Close($id: ID!, $why: String!) {
    closeDiscussion(input: {discussionId: $id, reason: OUTDATED}) { clientMutationId }
    addDiscussionComment(input: {discussionId: $id, body: $why}) { clientMutationId } }";

const MAX_PAGES: usize = 1000;
/// The most that one new discussion closes, as in gh-aw.
const MAX_REPLACED: usize = 10;

#[derive(Debug, thiserror::Error)]
#[error("the repository has discussions turned off")]
pub struct TurnedOff;

pub struct New<'a> {
    pub title: &'a str,
    /// With its marker.
    pub body: &'a str,
    pub labels: &'a [String],
    pub category: Option<&'a str>,
}

/// The step that closes what has expired.
pub struct Expiry {
    pub marks: Marks,
    /// The same for the issues that stood in for discussions.
    pub issues: Option<Box<dyn Post>>,
}

impl New<'_> {
    pub fn post_once(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Posted> {
        let recent = list(writer, &["OPEN", "CLOSED"], stamp.earliest()?)?;
        if let Some(item) = writer.ours_among(recent, self.body)? {
            return Ok(Posted { item, is_new: false });
        }
        let repository = writer.graphql(CATEGORIES, naming(writer))?["repository"].take();
        let all = repository["discussionCategories"]["nodes"].as_array();
        let all = all.filter(|_| repository["hasDiscussionsEnabled"] == true).ok_or(TurnedOff)?;
        let found = self.category.and_then(|name| all.iter().find(|it| is_category(it, name)));
        let category = found.or(all.first()).ok_or(TurnedOff)?;
        if let Some(name) = self.category.filter(|_| found.is_none()) {
            tracing::warn!("there is no category {name:?}, so the discussion goes to the first");
        }
        let labels = self.label_ids(writer)?;
        let input = json!({
            "repositoryId": repository["id"], "categoryId": category["id"],
            "title": self.title, "body": self.body,
        });
        let mut data = writer.graphql(CREATE, json!({"input": input}))?;
        let item: Item = serde_json::from_value(data["createDiscussion"]["discussion"].take())
            .context("GitHub did not say what became of the discussion")?;
        if !labels.is_empty() {
            // As text, so that a refusal of the labels is not taken for one of the discussion.
            let lacks = |error| {
                anyhow!("{} is posted, but needs its labels by hand: {error:#}", item.html_url)
            };
            writer.graphql(LABEL, json!({"id": item.node_id, "labels": labels})).map_err(lacks)?;
        }
        Ok(Posted { item, is_new: true })
    }

    fn label_ids(&self, writer: &mut Writer) -> Result<Vec<Value>> {
        if self.labels.is_empty() {
            return Ok(Vec::new());
        }
        let mut known: Vec<Value> = writer.github.all(&writer.get("labels"))?;
        known.retain(|label| self.labels.iter().any(|name| is(&label["name"], name)));
        for name in self.labels.iter().filter(|name| !known.iter().any(|it| is(&it["name"], name)))
        {
            tracing::warn!("{} has no label {name:?}, so the discussion goes without", writer.repo);
        }
        Ok(known.iter().map(|label| label["node_id"].clone()).collect())
    }
}

/// Closes the discussions of earlier runs that `new` replaces. One that is closed replaces none.
pub fn close_older(
    writer: &mut Writer,
    stamp: &Stamp,
    new: &Item,
    series: &Marks,
    category: Option<&str>,
) -> Result<()> {
    if new.rest["closed"] == true {
        return Ok(());
    }
    let why = format!("This is replaced by #{}.", new.number.unwrap_or_default());
    let older = own_open(writer)?.into_iter().filter(|(item, marks)| {
        series.is_same_series(marks)
            && item.number < new.number
            && !stamp.is_of_run(item)
            && category.is_none_or(|name| is_category(&item.rest["category"], name))
    });
    older.take(MAX_REPLACED).try_for_each(|(item, _)| close(writer, &item, &why))
}

impl Post for Expiry {
    fn summary(&self) -> String {
        "closing of expired discussions".into()
    }

    fn details(&self) -> Vec<String> {
        Vec::new()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let mut closed = Vec::new();
        if let Some(Applied::Changed(urls)) =
            self.issues.as_ref().map(|it| it.send(writer, stamp)).transpose()?
        {
            closed.push(urls);
        }
        for (item, marks) in own_open(writer)? {
            if self.marks.has_expired(&item, &marks) {
                close(writer, &item, "This has expired.")?;
                closed.push(item.html_url);
            }
        }
        Ok(match closed.is_empty() {
            true => Applied::Skipped("none has expired".into()),
            false => Applied::Changed(closed.join(" ")),
        })
    }
}

/// The open discussions with marks that this account started, but for those that were reopened.
fn own_open(writer: &mut Writer) -> Result<Vec<(Item, Marks)>> {
    let login = writer.login()?;
    // GraphQL names an app's account without its ending.
    let is_own = |user: &Value| match login.strip_suffix("[bot]") {
        Some(app) => user["login"] == app && user["type"] == "Bot",
        None => user["login"] == login,
    };
    let open = list(writer, &["OPEN"], Timestamp::MIN)?.into_iter();
    let own = open.filter(|it| is_own(&it.user) && it.rest["stateReason"] != "REOPENED");
    Ok(own.filter_map(|it| Marks::read(it.body.as_deref()?).map(|marks| (it, marks))).collect())
}

/// Newest first, and at least back to `since`.
fn list(writer: &mut Writer, states: &[&str], since: Timestamp) -> Result<Vec<Item>> {
    let (mut all, mut variables) = (Vec::<Item>::new(), naming(writer));
    variables["states"] = states.into();
    for _ in 0..MAX_PAGES {
        let mut page = writer.graphql(LIST, variables.clone())?["repository"]["discussions"].take();
        let nodes: Vec<Item> = serde_json::from_value(page["nodes"].take())
            .context("GitHub's list of discussions is not as documented")?;
        all.extend(nodes);
        let is_far_enough = all.last().and_then(Item::created_at).is_some_and(|made| made < since);
        if is_far_enough || page["pageInfo"]["hasNextPage"] != true {
            return Ok(all);
        }
        variables["after"] = page["pageInfo"]["endCursor"].take();
    }
    bail!("GitHub's list goes on past {MAX_PAGES} pages")
}

fn close(writer: &mut Writer, discussion: &Item, why: &str) -> Result<()> {
    writer.graphql(CLOSE, json!({"id": discussion.node_id, "why": why})).map(drop)
}

fn naming(writer: &Writer) -> Value {
    let repo = writer.repo.to_string();
    let (owner, name) = repo.split_once('/').unwrap_or_default();
    json!({"owner": owner, "name": name})
}

fn is_category(category: &Value, name: &str) -> bool {
    category["id"] == name || is(&category["name"], name) || is(&category["slug"], name)
}
