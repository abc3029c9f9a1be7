//! A request whose path cannot lead elsewhere than it says, such as to another repository.

use reqwest::Method;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::values::RepoName;

const GRAPHQL: &str = "graphql";

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: Method,
    pub(super) body: Option<Value>,
    /// The form of answer to ask for.
    pub(super) accept: &'static str,
    path: String,
    name: Option<String>,
    query: Vec<(String, String)>,
}

/// Where a page of a list starts. Only this is taken from a `Link` header: its URL names the
/// repository by number, so following it could lead to any repository.
#[derive(Clone, Debug, Default)]
pub struct Cursor(Vec<(String, String)>);

impl Request {
    /// `path` lies below `/repos/owner/name`, and is not yet percent-encoded.
    pub fn get(repo: &RepoName, path: &str) -> Self {
        let slash = if path.is_empty() { "" } else { "/" };
        Self::api(format!("repos/{repo}{slash}{path}"))
    }

    pub fn post(repo: &RepoName, path: &str, body: Value) -> Self {
        Self::get(repo, path).posting(body)
    }

    pub fn patch(repo: &RepoName, path: &str, body: Value) -> Self {
        Self { method: Method::PATCH, ..Self::post(repo, path, body) }
    }

    pub fn delete(repo: &RepoName, path: &str) -> Self {
        Self { method: Method::DELETE, ..Self::get(repo, path) }
    }

    pub fn members(org: &str, team: &str) -> Self {
        Self::api(format!("orgs/{org}/teams/{team}/members"))
    }

    pub fn with_body(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// The query is fixed text, so that whatever a user wrote can only be a variable.
    pub fn graphql(query: &'static str, variables: Value) -> Self {
        Self::api(GRAPHQL.into()).posting(json!({"query": query, "variables": variables}))
    }

    /// Adds one last part to the path, in which a `/` stays text, as in a label's name.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    pub(super) fn is_graphql(&self) -> bool {
        self.path == GRAPHQL
    }

    pub(super) fn writes(&self) -> bool {
        let query = self.body.as_ref().and_then(|body| body["query"].as_str());
        let only_asks = self.is_graphql() && query.is_some_and(|it| it.starts_with("query"));
        self.method != Method::GET && !only_asks
    }

    /// `path` lies directly below the API's base URL.
    pub(super) fn api(path: String) -> Self {
        let accept = "application/vnd.github+json";
        Self { method: Method::GET, body: None, accept, path, name: None, query: Vec::new() }
    }

    pub(super) fn posting(self, body: Value) -> Self {
        Self { method: Method::POST, body: Some(body), ..self }
    }

    pub(super) fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.query.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn at(&self, cursor: &Cursor) -> Self {
        Self { query: [&self.query[..], &cursor.0].concat(), ..self.clone() }
    }

    /// `None` if the path has a part, such as `..`, that a server or a proxy might resolve to
    /// another place.
    pub(super) fn url(&self, api: &Url) -> Option<Url> {
        let plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && !part.contains(|c: char| c.is_control() || c == '\\')
        };
        let parts = self.path.split('/').chain(self.name.as_deref());
        if !parts.clone().flat_map(|part| part.split('/')).all(plain) {
            return None;
        }
        let mut url = api.clone();
        // A server of one's own has REST at `/api/v3`, and GraphQL at `/api/graphql`.
        if self.is_graphql() && api.path().trim_end_matches('/').ends_with("/api/v3") {
            url.path_segments_mut().ok()?.pop_if_empty().pop();
        }
        url.path_segments_mut().ok()?.pop_if_empty().extend(parts);
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Some(url)
    }
}

impl Cursor {
    /// Keeps the parameters of a query string that say where a page starts.
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        Self(pairs.filter(|(name, _)| ["page", "after"].contains(&name.as_str())).collect())
    }

    /// The `rel="next"` of a `Link` header.
    pub(super) fn next(link: &str) -> Option<Self> {
        let mut links = link.split('<').filter_map(|link| link.split_once('>'));
        let (url, _) = links.find(|(_, relation)| relation.contains("rel=\"next\""))?;
        Some(Self::parse(url.split_once('?').unwrap_or_default().1))
    }

    pub fn to_query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }
}
