//! The tools that search. A search names each repository that it covers, and each of those has
//! passed the same check as for any other tool.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;

use super::Reading;
use super::arguments::Arguments;
use super::query::Query;
use super::route::{fetch, present};
use crate::github::{Error, Repository, Request};
use crate::toolsets::{Route, Subject};
use crate::values::RepoName;

/// Each costs a request, and a longer query might not fit in a URL.
const MAX_REPOSITORIES: usize = 30;

pub async fn run(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &mut Arguments,
) -> Result<Value> {
    let mut query = Query::parse(&arguments.require("query")?)?;
    if let Some(qualifier) = &route.qualifier {
        fix_kind(&mut query, qualifier)?;
    }
    match (arguments.text("owner")?, arguments.text("repo")?) {
        (Some(owner), Some(repo)) => query.repos.push(format!("{owner}/{repo}")),
        (Some(owner), None) if query.repos.is_empty() => query.owners.push(owner),
        (None, Some(_)) => anyhow::bail!("`repo` needs `owner`"),
        _ => {}
    }
    // Looking for a repository is of little use among those that are already known.
    let is_site_wide = route.path == "search/repositories"
        && (query.repos.is_empty() && query.owners.is_empty())
        && (reading.reads.access.reaches_every_public() && reading.reads.metered.is_empty());
    let scope = if reading.subject == Subject::Site {
        query.owners.iter().map(|login| Query::login(login)).collect::<Result<_>>()?
    } else if is_site_wide {
        vec!["is:public".into()]
    } else {
        reading.repositories = choose(reading, &query).await?;
        reading.repositories.iter().map(|it| format!("repo:{}", it.full_name)).collect()
    };
    arguments.derive("query", [scope, query.terms].concat().join(" "));

    let mut fetched = fetch(reading, route, arguments).await?;
    let items = fetched.body["items"].as_array().ok_or(Error::Garbled)?;
    if is_site_wide {
        let found = items.iter().filter_map(|item| Repository::deserialize(item).ok());
        reading.repositories = found.filter(|repository| !repository.private).collect();
    } else if reading.subject == Subject::Search {
        let names = reading.repositories.iter().map(|it| it.full_name.as_str());
        fetched.paging["searched"] = names.collect();
    }
    // Should GitHub have searched more than it was asked to, its count is not passed on.
    if !items.iter().any(|item| reading.is_foreign(item)) {
        for name in ["total_count", "incomplete_results"] {
            fetched.paging[name] = fetched.body[name].clone();
        }
    }
    present(reading, route, fetched).await
}

/// Holds a search to its tool's kind of item, since the other kind has a permission of its own.
fn fix_kind(query: &mut Query, qualifier: &str) -> Result<()> {
    let kind = |term: &str| match term.to_ascii_lowercase().replace('"', "").split_once(':') {
        Some(("is" | "type" | "-is" | "-type", kind)) => {
            let kind = kind.replace("pull-request", "pr");
            ["issue", "pr", "user", "org"].contains(&&*kind).then_some(kind)
        }
        _ => None,
    };
    for term in query.terms.extract_if(.., |term| kind(term).is_some()) {
        let agrees = (kind(&term) == kind(qualifier)) != term.starts_with('-');
        ensure!(agrees, "this tool finds only `{qualifier}`; another tool searches for the rest");
    }
    query.terms.push(qualifier.to_owned());
    Ok(())
}

/// The repositories to search. One that the query names must be open. Of an owner's, or of the
/// workflow's if the query names neither, the closed ones are passed over.
async fn choose(reading: &Reading<'_>, query: &Query) -> Result<Vec<Repository>> {
    let reads = reading.reads;
    let named = query.repos.iter().map(|name| reads.reachable(name));
    let named: IndexSet<RepoName> = named.collect::<Result<_>>()?;
    let names = if named.is_empty() { candidates(reading, &query.owners).await? } else { named };
    ensure!(
        names.len() <= MAX_REPOSITORIES,
        "a search covers at most {MAX_REPOSITORIES} repositories; name some with `repo:OWNER/NAME`"
    );
    let open = async |name| match reads.find(name).await? {
        None if !query.repos.is_empty() => Err(reads.refusal()),
        found => Ok(found),
    };
    let opened: Vec<_> =
        try_join_all(names.iter().map(open)).await?.into_iter().flatten().collect();
    ensure!(
        !opened.is_empty(),
        "there is no repository to search; name one with `repo:OWNER/NAME`, among {}",
        reads.names()
    );
    Ok(opened)
}

/// The workflow's repositories, or with `owners` all of theirs that it reaches.
async fn candidates(reading: &Reading<'_>, owners: &[String]) -> Result<IndexSet<RepoName>> {
    let (reads, access) = (reading.reads, &reading.reads.access);
    let is_asked = |owner: &str| {
        owners.is_empty() || owners.iter().any(|asked| asked.eq_ignore_ascii_case(owner))
    };
    let mut names: IndexSet<_> = access.exact_repos().chain(access.own.clone()).collect();
    let wildcards = access.patterns().filter(|pattern| pattern.exact().is_none());
    let mut listed: IndexSet<_> = wildcards.map(|pattern| pattern.owner().to_owned()).collect();
    if access.reaches_every_public() {
        listed.extend(owners.iter().map(|owner| owner.to_ascii_lowercase()));
    }
    for owner in listed.iter().filter(|owner| is_asked(owner)) {
        let is_open = |it: &Repository| {
            let is_public = !owners.is_empty() && access.reaches(&it.full_name, it.private);
            is_public || access.patterns().any(|pattern| pattern.matches(&it.full_name))
        };
        let found = list(reading, owner).await?;
        let found = found.iter().filter(|found| !reads.metered.has(found));
        let found = found.filter_map(|found| Repository::deserialize(found).ok());
        names.extend(found.filter(is_open).map(|repository| repository.full_name));
    }
    names.retain(|name| is_asked(name.owner()) && reads.reachable(name.as_str()).is_ok());
    Ok(names)
}

async fn list(reading: &Reading<'_>, owner: &str) -> Result<Vec<Value>> {
    Query::login(owner)?;
    let request = |kind| Request::api(format!("{kind}/{owner}/repos")).query("per_page", 100);
    match reading.all_pages(&request("orgs"), "").await {
        Err(error) if error.downcast_ref().is_some_and(Error::is_not_found) => {
            reading.all_pages(&request("users"), "").await
        }
        listed => listed,
    }
}
