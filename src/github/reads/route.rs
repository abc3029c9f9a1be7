//! Answers a call as its route describes: check the parent, ask for one page, judge each item.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::arguments::{Arguments, plain};
use super::{Reading, alerts, contents, issues, logs, revision, search, shape};
use crate::github::request::Cursor;
use crate::github::{Error, Request};
use crate::toolsets::{self, Code, Origin, Paging, Parent, Route, Subject};

/// One answer of GitHub's, not yet judged.
pub struct Fetched {
    pub body: Value,
    /// The members of the result that say how to get the next page.
    pub paging: Value,
}

pub async fn answer(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &mut Arguments,
) -> Result<Value> {
    if let Some(name) = &route.revision {
        let revision = revision::resolve(reading, arguments.text(name)?.as_deref()).await?;
        if route.code == Some(Code::Tree) {
            revision.check_files(reading)?;
        }
        arguments.derive(name, revision.object);
    }
    if let Some(parent) = route.parent {
        let parent = check_parent(reading, parent, route, arguments).await?;
        if route.path.is_empty() {
            return present(reading, route, Fetched { body: parent, paging: json!({}) }).await;
        }
    }
    match route.code {
        Some(Code::Alert) => alerts::one(reading, route, arguments).await,
        Some(Code::Alerts) => alerts::list(reading, route, arguments).await,
        Some(Code::Commit) => contents::commit(reading, route, arguments).await,
        Some(Code::Diff) => contents::diff(reading, route, arguments).await,
        Some(Code::File) => contents::file_or_folder(reading, arguments.parse()?).await,
        Some(Code::Issues) => issues::list(reading, arguments).await,
        Some(Code::Job) => logs::job(reading, route, arguments).await,
        Some(Code::Logs) => logs::read(reading, arguments).await,
        Some(Code::Tag) => contents::tag(reading, route, arguments).await,
        Some(Code::Tree) => contents::tree(reading, route, arguments).await,
        None if route.parameters.contains_key("q") => search::run(reading, route, arguments).await,
        None => {
            let fetched = fetch(reading, route, arguments).await?;
            present(reading, route, fetched).await
        }
    }
}

/// Fetches what the route's items belong to, and checks that this may be read.
async fn check_parent(
    reading: &mut Reading<'_>,
    parent: Parent,
    route: &Route,
    arguments: &mut Arguments,
) -> Result<Value> {
    let (path, origin, what) = match parent {
        Parent::Issue => ("issues/{issue_number}", Origin::Author, "the issue is"),
        Parent::Pull => ("pulls/{pullNumber}", Origin::Author, "the pull request is"),
        Parent::Run => ("actions/runs/{resource_id}", Origin::Run, "the run is"),
    };
    let item = reading.get(&arguments.fill(path)?).await?;
    let of_items = route.shape.as_deref().map(|name| toolsets::shape(name).origin);
    if matches!(of_items, Some(Origin::Author | Origin::Settled)) {
        // Comments have authors of their own, and only maintainers can set labels. So these may be
        // shown whoever wrote the parent.
        reading.check_not_foreign(&item)?;
    } else {
        reading.inherited = reading.demand(&item, origin, what).await?;
    }
    if let Some(head) = item["head"]["sha"].as_str() {
        arguments.derive("head", head);
    }
    Ok(item)
}

pub async fn fetch(
    reading: &Reading<'_>,
    route: &'static Route,
    arguments: &Arguments,
) -> Result<Fetched> {
    if let Some(document) = &route.document {
        return fetch_graph(reading, document, route, arguments).await;
    }
    let path = arguments.fill(&route.path)?;
    let is_of_repository = reading.subject == Subject::Repository;
    let mut request = if is_of_repository { reading.request(&path) } else { Request::api(path) };
    if let Some(name) = &route.named {
        request = request.named(&arguments.require(name)?);
    }
    for (parameter, name) in &route.parameters {
        // GitHub takes some parameters for true whatever their value.
        if let Some(value) = arguments.get(name)?.filter(|value| value != false) {
            request = request.query(parameter, plain(&value));
        }
    }
    request = match route.paging {
        Paging::None => request,
        Paging::Whole => request.query("per_page", 100),
        Paging::Number => {
            request.query("per_page", arguments.page_size()?).query("page", arguments.page()?)
        }
        Paging::Cursor => {
            let cursor = Cursor::parse(arguments.after().unwrap_or_default());
            request.query("per_page", arguments.page_size()?).at(&cursor)
        }
    };
    let page = reading.reads.client.send(&request).await?;
    let paging = match route.paging {
        Paging::None | Paging::Whole => json!({}),
        Paging::Number => json!({"nextPage": page.next.and(Some(arguments.page()? + 1))}),
        Paging::Cursor => page_info(page.next.map(|cursor| cursor.to_query())),
    };
    Ok(Fetched { body: page.value, paging })
}

async fn fetch_graph(
    reading: &Reading<'_>,
    document: &'static str,
    route: &Route,
    arguments: &Arguments,
) -> Result<Fetched> {
    let mut variables = json!({});
    for (variable, name) in &route.parameters {
        if let Some(value) = arguments.get(name)? {
            variables[variable] = value;
        }
    }
    if reading.subject == Subject::Repository {
        let (owner, repo) = reading.repository().full_name.as_str().split_once('/').unzip();
        (variables["owner"], variables["repo"]) = (owner.into(), repo.into());
    }
    if route.paging == Paging::Cursor {
        variables["first"] = arguments.page_size()?.into();
        variables["after"] = arguments.after().into();
    }
    let request = Request::graphql(document, variables);
    let mut body = reading.reads.client.send::<Value>(&request).await?.value["data"].take();
    let paging = match body.pointer(&format!("{}/pageInfo", route.at)) {
        Some(info) => {
            let end = info["endCursor"].as_str().filter(|_| info["hasNextPage"] == true);
            page_info(end.map(str::to_owned))
        }
        None => json!({}),
    };
    unwrap_nodes(&mut body);
    Ok(Fetched { body, paging })
}

/// Makes each of GraphQL's lists a plain one, as in the REST API.
fn unwrap_nodes(value: &mut Value) {
    if let Some(nodes) = value.get_mut("nodes") {
        *value = nodes.take();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(unwrap_nodes),
        Value::Object(members) => members.values_mut().for_each(unwrap_nodes),
        _ => {}
    }
}

pub fn page_info(end_cursor: Option<String>) -> Value {
    json!({"pageInfo": {"hasNextPage": end_cursor.is_some(), "endCursor": end_cursor}})
}

/// The result that the agent gets for what was fetched.
pub async fn present(reading: &mut Reading<'_>, route: &Route, fetched: Fetched) -> Result<Value> {
    let Fetched { mut body, paging } = fetched;
    let name = route.shape.as_deref().context("the route has no shape")?;
    let shape = toolsets::shape(name);
    let found = body.pointer_mut(&route.at).map(Value::take).unwrap_or_default();
    match (&route.list, found) {
        (Some(list), Value::Array(items)) => {
            let mut shown = Vec::new();
            for item in items.into_iter().filter(|item| !item.is_null()) {
                if reading.judge(&item, shape.origin).await.is_some() {
                    shown.push(item);
                }
            }
            Ok(reading.listing(paging, list, &shown, shape))
        }
        (None, item @ Value::Object(_)) => {
            let what = format!("the {} is", name.replace('_', " "));
            reading.demand(&item, shape.origin, &what).await?;
            let members = [paging, shape::shaped(&item, shape)].map(rmcp::model::object);
            Ok(members.into_iter().flatten().collect())
        }
        _ => Err(Error::Garbled.into()),
    }
}
