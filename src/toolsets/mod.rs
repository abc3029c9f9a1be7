//! The tools with which an agent reads GitHub, as data. They have the names and arguments of
//! GitHub's own MCP server, which groups them in *toolsets*.
//!
//! Each TOML file here describes some tools, and `shapes.toml` says what of GitHub's answers an
//! agent sees. A workflow chooses among the tools, and `github::Reads` carries them out.

#![forbid(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

const FILES: [&str; 8] = [
    include_str!("issues.toml"),
    include_str!("repos.toml"),
    include_str!("pull_requests.toml"),
    include_str!("search.toml"),
    include_str!("actions.toml"),
    include_str!("discussions.toml"),
    include_str!("security.toml"),
    include_str!("context.toml"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    /// Earlier names, which `allowed` still accepts.
    #[serde(default)]
    pub aliases: Vec<String>,
    pub toolsets: Vec<String>,
    pub about: String,
    #[serde(default)]
    pub subject: Subject,
    /// The key of `permissions` that it needs.
    pub needs: Option<String>,
    /// Keys of `permissions` that it does not need, but that withhold it if they are `none`.
    #[serde(default)]
    pub withheld_by: Vec<String>,
    /// Whether what it reads counts as private even where the repository is public.
    #[serde(default)]
    pub private: bool,
    /// A JSON Schema for each argument, but for those that follow from `subject` and the routes.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    #[serde(default)]
    pub required: Vec<String>,
    #[serde(rename = "route")]
    pub routes: Vec<Route>,
}

/// What a tool reads, which decides how access to it is checked.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The repository that `owner` and `repo` name.
    #[default]
    Repository,
    /// The repositories that `query` asks for.
    Search,
    /// The organisation that `owner` or `org` names.
    Organisation,
    /// Nothing that belongs to a repository.
    Site,
}

/// One way to answer a call. The first route that fits the arguments is taken.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// The value of the argument `method` that chooses this route.
    pub method: Option<String>,
    /// An argument without which this route is passed over.
    pub given: Option<String>,
    /// A key of `permissions` that it needs besides the tool's.
    pub needs: Option<String>,
    /// What is fetched and checked first.
    pub parent: Option<Parent>,
    /// The argument that names a branch, tag or commit, which is checked first.
    pub revision: Option<String>,
    /// Below the repository, if that is the subject. `{name}` stands for an argument, and `{name*}`
    /// for one that may hold slashes.
    #[serde(default)]
    pub path: String,
    /// An argument that ends the path, and in which a slash is mere text.
    pub named: Option<String>,
    /// A GraphQL query, in place of `path`.
    pub document: Option<String>,
    /// GitHub's parameters or variables, each with the argument that gives its value.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// A qualifier that is added to the query of a search.
    pub qualifier: Option<String>,
    #[serde(default)]
    pub paging: Paging,
    /// Where in GitHub's answer the item or the list is, as a JSON pointer.
    #[serde(default)]
    pub at: String,
    /// The name of the list in the result. Without it, the result is a single item.
    pub list: Option<String>,
    /// A table of `shapes.toml`.
    pub shape: Option<String>,
    pub code: Option<Code>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parent {
    Issue,
    Pull,
    Run,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Paging {
    #[default]
    None,
    /// By the arguments `page` and `perPage`.
    Number,
    /// By the arguments `after` and `perPage`.
    Cursor,
    /// The largest page that GitHub gives, and no other.
    Whole,
}

/// A route that takes more than one request, or that reworks the answer.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Alert,
    Alerts,
    Commit,
    Diff,
    File,
    Issues,
    Job,
    Logs,
    Tag,
    Tree,
}

/// A kind of item in GitHub's answers.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub origin: Origin,
    /// The dotted paths of the members that an agent sees, with spaces between them.
    pub fields: String,
}

/// Who can have written an item, which decides its integrity.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user that it names.
    Author,
    /// As `Author`, unless it is on the default branch.
    Commit,
    /// Whoever wrote the route's parent or revision.
    Parent,
    /// As `Parent`, but `lockdown` goes by the commit's own author.
    ProposedCommit,
    /// Someone who may write to the repository.
    Maintainer,
    /// As `Maintainer`, but `lockdown` goes by who started the run.
    Run,
    /// Anyone, and nothing says who.
    Anyone,
    /// It is on the default branch, or a mere name, and so is shown at every level.
    Settled,
}

pub fn tools() -> &'static [Tool] {
    #[derive(Deserialize)]
    struct File {
        tool: Vec<Tool>,
    }
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        let read = |text| toml::from_str::<File>(text).expect("the tools are tested").tool;
        FILES.into_iter().flat_map(read).collect()
    });
    &TOOLS
}

pub fn shape(name: &str) -> &'static Shape {
    static SHAPES: LazyLock<HashMap<String, Shape>> = LazyLock::new(|| {
        toml::from_str(include_str!("shapes.toml")).expect("the shapes are tested")
    });
    &SHAPES[name]
}
