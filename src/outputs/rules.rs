//! The checks that every kind of output shares. A proposal meets them when it is made, so that the
//! agent can correct it, and again when it is applied.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::allowed::Allowed;
use super::clean::{Cleaner, Leave};
use super::mentions::Directory;
use super::messages::Footer;
use super::style::{self, Style};
use crate::values::{RepoName, is_ref_name};
use crate::workflow::{Settings, Unserved, looks_secret};

/// GitHub takes 65,536, and the marker needs a few.
pub const MAX_BODY_CHARS: usize = 65_000;
pub const MAX_TITLE_CHARS: usize = 256;

#[derive(Clone)]
pub struct Rules {
    cleaner: Arc<Cleaner>,
    /// For the workflow's own words, which may always link to GitHub.
    pub(super) own_cleaner: Arc<Cleaner>,
    pub(super) style: Arc<Style>,
    /// That of the kind of output in hand.
    pub(super) footer: Footer,
    stage: Stage,
    /// The repository that the workflow runs for.
    pub own_repo: Option<RepoName>,
    /// The event that the workflow runs for, or null.
    pub event: Arc<Value>,
    /// Where the proposal in hand goes, if not to the workflow's own repository.
    pub other_repo: Option<RepoName>,
    /// The number of the issue or pull request that the workflow runs for.
    pub triggering: Option<u64>,
    /// The base and the head of that pull request.
    pub branches: [Option<String>; 2],
}

#[derive(Clone)]
enum Stage {
    /// If the workflow allows any mention, all are stored, since only `apply` can judge them.
    Proposing,
    Applying(Option<Arc<Directory>>),
}

impl Rules {
    /// Adds to `secrets` those in this process's environment.
    pub fn new(
        settings: &Settings,
        allowed: &Allowed,
        mut secrets: Vec<String>,
        event: Value,
    ) -> Result<Self> {
        let variables =
            std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(looks_secret));
        secrets.extend(variables.filter_map(|(_, value)| value.into_string().ok()));
        let network = settings.primary(&mut Unserved::default())?.network;
        let cleaner = |is_own: bool| {
            let (network, style) = (network.clone(), Arc::clone(&allowed.style));
            let allows = move |host: &str| {
                network.allows(host) || style.allows(host) || (is_own && style::is_github(host))
            };
            Arc::new(Cleaner::new(allows, &secrets))
        };
        let triggering =
            ["issue", "pull_request"].iter().find_map(|it| event[it]["number"].as_u64());
        let branches =
            [("base", "GITHUB_BASE_REF"), ("head", "GITHUB_HEAD_REF")].map(|(side, name)| {
                let branch = event["pull_request"][side]["ref"].as_str().map(str::to_owned);
                branch.or(std::env::var(name).ok()).filter(|branch| is_ref_name(branch))
            });
        Ok(Self {
            cleaner: cleaner(false),
            own_cleaner: cleaner(true),
            style: Arc::clone(&allowed.style),
            footer: Footer::default(),
            stage: Stage::Proposing,
            own_repo: settings.repository.clone(),
            event: Arc::new(event),
            other_repo: None,
            triggering,
            branches,
        })
    }

    pub fn for_applying(self, directory: Option<Directory>) -> Self {
        Self { stage: Stage::Applying(directory.map(Arc::new)), ..self }
    }

    /// The rules for one proposal, which goes to `repo`.
    pub fn of_proposal(&self, repo: Option<RepoName>, footer: &Footer) -> Self {
        Self { other_repo: self.unless_own(repo), footer: footer.clone(), ..self.clone() }
    }

    /// `None` is the one way to say that a write goes to the workflow's own repository.
    pub fn unless_own(&self, repo: Option<RepoName>) -> Option<RepoName> {
        repo.filter(|repo| Some(repo) != self.own_repo.as_ref())
    }

    pub fn is_for_pull_request(&self) -> bool {
        self.event["pull_request"].is_object() || self.event["issue"]["pull_request"].is_object()
    }

    /// Cleans Markdown, and refuses what cleaning cannot make safe.
    pub fn body(&self, body: &str) -> Result<String> {
        let mentions = &self.style.mentions;
        let is_final = matches!(self.stage, Stage::Applying(_));
        let limit = |most| if is_final || mentions.max == 0 { most } else { usize::MAX };
        let leave = Leave {
            mention: &|login| self.may_mention(login),
            max_mentions: limit(mentions.max),
            max_bots: limit(mentions.max_bots),
            reference: &|repo| self.may_refer(repo),
            judges_code: self.style.judges_code,
        };
        cleaned("body", body, MAX_BODY_CHARS, |text| self.cleaner.markdown_with(text, &leave))
    }

    fn may_mention(&self, login: &str) -> bool {
        let Stage::Applying(directory) = &self.stage else { return true };
        let (mentions, repo) = (&self.style.mentions, self.other_repo.as_ref());
        mentions.names(login, &self.event)
            || directory.as_ref().is_some_and(|it| it.lists(login, mentions, repo))
    }

    /// `repo` is empty for `#12`, which refers to the repository that the text goes to.
    fn may_refer(&self, repo: &str) -> bool {
        let own = self.own_repo.as_ref().map_or("", RepoName::as_str);
        let here = self.other_repo.as_ref().map_or(own, RepoName::as_str);
        self.style.may_refer(if repo.is_empty() { here } else { repo }, own)
    }

    /// Cleans a title that will be posted after `prefix`, and returns it without that.
    pub fn title(&self, prefix: &str, title: &str) -> Result<String> {
        let room = MAX_TITLE_CHARS.saturating_sub(prefix.chars().count());
        let title = title.strip_prefix(prefix).unwrap_or(title);
        let leave = Leave { reference: &|repo| self.may_refer(repo), ..Leave::NONE };
        let title = cleaned("title", title, room, |text| self.cleaner.title_with(text, &leave))?;
        ensure!(!title.is_empty(), "nothing is left of `title` once it is cleaned");
        // Each can be harmless alone, as `fix: ` and `#12` are, and close an issue when joined.
        let squeezed = |text: &str| Some(self.cleaner.title(text)?.replace(' ', ""));
        ensure!(
            squeezed(&format!("{prefix}{title}"))
                == squeezed(prefix).zip(squeezed(&title)).map(|(a, b)| a + &b),
            "after the prefix `{prefix}`, this title would close an issue or link; start it otherwise"
        );
        Ok(title)
    }

    pub fn count_secrets(&self, content: &[u8]) -> usize {
        self.cleaner.count_secrets(&String::from_utf8_lossy(content))
    }
}

/// The event that the workflow runs for, or null.
pub fn event(settings: &Settings, allowed: &Allowed) -> Result<Value> {
    match settings.event() {
        // A pull request can do without it, since `apply` checks each branch on GitHub.
        Err(_) if !allowed.open.iter().any(|open| open.kind.uses_event) => Ok(Value::Null),
        event => event.cloned(),
    }
}

/// The JSON Schema of what [`Rules::body`] takes.
pub fn body_schema() -> Value {
    json!({"type": "string", "maxLength": MAX_BODY_CHARS, "description": "Markdown"})
}

fn cleaned(
    name: &str,
    text: &str,
    most: usize,
    clean: impl Fn(&str) -> Option<String>,
) -> Result<String> {
    let fits = |text: &str| text.chars().nth(most).is_none();
    ensure!(fits(text), "`{name}` is longer than {most} characters; shorten it");
    let text =
        clean(text).with_context(|| format!("`{name}` is too tangled to clean; simplify it"))?;
    ensure!(
        fits(&text),
        "`{name}` is longer than {most} characters once it is cleaned; shorten it"
    );
    Ok(text)
}
