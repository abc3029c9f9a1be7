//! Pushes a proposal to a new branch, and opens its pull request, or an issue in place of that.

use anyhow::{Result, bail};
use reqwest::StatusCode;
use serde_json::json;
use url::Url;

use super::Form;
use crate::github::{Error, Repository};
use crate::outputs::heading::Text;
use crate::outputs::kinds::branch::Branch;
use crate::outputs::kinds::changes::Checked;
use crate::outputs::kinds::{Post, fallback, quoted};
use crate::outputs::patch::{Policy, Remote};
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Writer};

pub(super) struct PullRequest {
    pub form: Form,
    pub text: Text,
    /// The agent's name for the branch.
    pub name: Option<String>,
    /// `None` leaves it to the patch.
    pub base: Option<String>,
    pub changes: Checked,
    pub rules: Rules,
}

/// Where the changes fit on GitHub.
struct Fit<'a> {
    remote: Remote,
    /// The branch that the pull request is against.
    base: String,
    /// The commit of that branch which the changes go on, and the tree that they give there.
    parent: &'a str,
    tree: String,
}

impl Post for PullRequest {
    fn summary(&self) -> String {
        let instead = if self.is_held_back() { "issue in place of a " } else { "" };
        format!("{instead}{} \"{}\"", self.form.noun(), self.title())
    }

    fn details(&self) -> Vec<String> {
        let body = self.body(&self.text.body).unwrap_or_default();
        let branches = [("branch", &self.name), ("base", &self.base)].into_iter();
        let branches =
            branches.filter_map(|(role, name)| Some(format!("{role} {}", name.as_ref()?)));
        let settings =
            self.form.heading.details().chain(branches).chain(self.form.finish.details());
        let settings = settings.chain(self.form.series.details());
        quoted(&body).chain(settings).chain(self.changes.details()).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        if let Some(skipped) = self.changes.skipped()? {
            return Ok(skipped);
        }
        // Once there is an issue, a pull request as well would be the same proposal twice.
        if (self.is_held_back() || self.form.falls_back)
            && let Some(issue) = fallback::earlier(writer, stamp)?
        {
            return Ok(issue);
        }
        let text = self.resolved(writer)?;
        if self.is_held_back() {
            return self.hold_back(writer, stamp, &text);
        }

        let branch = self.form.branches.head(self.name.as_deref(), &stamp.id);
        let body = self.body(&text)?;
        let (body, mut pushed) = (self.form.series.mark(stamp, &body), None);
        let head = format!("{}:{branch}", writer.repo.owner());
        let list = writer.get("pulls").query("state", "all").query("head", head);
        let posted = writer.post_once(&list, &body, |writer| {
            let Fit { remote, base, parent, tree } = self.fit(writer)?;
            remote.create(parent, &tree, &branch, &self.title())?;
            let (base, draft) = (pushed.insert(base), self.form.is_draft);
            let pull = json!({
                "title": self.title(), "body": body, "head": branch, "base": base, "draft": draft,
            });
            Ok(writer.post("pulls", pull))
        });
        let posted = match (posted, pushed) {
            (Err(error), Some(base)) if self.form.falls_back && is_refusal(&error) => {
                tracing::warn!("opening an issue, since the pull request was refused: {error:#}");
                let page = comparison_page(writer, &base, &branch)?;
                let body = self.rules.with_footer(&format!(
                    "GitHub did not let this be opened as a pull request.\n\n\
                     To see the changes and open their pull request: <{page}?expand=1>\n\n{text}"
                ))?;
                return self.open_issue(writer, stamp, &body);
            }
            (posted, _) => posted?,
        };
        let warning = self.changes.policy().map(|_| stamp.mark(&self.changes.warning()));
        self.form.finish.send(writer, &posted, &self.form.heading.labels, warning)?;
        self.form.series.close_older(writer, stamp, &posted.item)?;
        Ok(posted.into())
    }
}

impl PullRequest {
    fn title(&self) -> String {
        self.form.heading.title(&self.text)
    }

    fn is_held_back(&self) -> bool {
        self.changes.policy() == Some(Policy::FallbackToIssue)
    }

    /// The agent's text, with the numbers of the issues that it named by temporary IDs.
    fn resolved(&self, writer: &Writer) -> Result<String> {
        self.rules.body(&writer.journal.resolve(&self.text.body, &writer.repo))
    }

    /// Pinhole's own lines come first, where no open code fence of the agent's can swallow them.
    pub fn body(&self, text: &str) -> Result<String> {
        let issue = &self.rules.event["issue"];
        let closes = self.form.closes_issue && !self.is_held_back();
        let closed = issue["number"].as_u64().filter(|_| {
            closes && issue["pull_request"].is_null() && self.rules.other_repo.is_none()
        });
        let warning = self.changes.policy().map(|_| self.changes.warning());
        let notices = warning.into_iter().chain(closed.map(|number| format!("Fixes #{number}")));
        let notices: String = notices.map(|notice| notice + "\n\n").collect();
        self.rules.with_footer(&(notices + text))
    }

    /// The base must hold the new commit's parent, or the pull request would carry commits that
    /// nothing here has checked.
    fn fit(&self, writer: &mut Writer) -> Result<Fit<'_>> {
        let remote = Remote::new(&writer.github.client, &writer.repo)?;
        let mut obstacle = None;
        for (parent, base) in self.changes.patch.bases() {
            let base = match self.base.as_deref().or(base) {
                Some(base) => base.to_owned(),
                None => writer.send::<Repository>(&writer.get(""))?.default_branch,
            };
            let branch = Branch::fetch(writer, &base)?;
            if !branch.map_or(Ok(false), |branch| branch.holds(writer, parent))? {
                obstacle.get_or_insert(format!(
                    "the run began at commit {parent}, which branch {base} of {} does not hold; \
                     push it there",
                    writer.repo
                ));
            } else if let Some(tree) = self.changes.tree(&remote, parent)? {
                return Ok(Fit { remote, base, parent, tree });
            } else {
                obstacle = Some(format!(
                    "the changes were made on a merge commit, and do not fit branch {base} alone; \
                     run the agent on a checkout of that branch"
                ));
            }
        }
        bail!(obstacle.unwrap_or_default())
    }

    /// Shows the changes in an issue. Nothing is pushed, since a push can start a build that obeys
    /// the changed files.
    fn hold_back(&self, writer: &mut Writer, stamp: &Stamp, text: &str) -> Result<Applied> {
        let Fit { remote, parent, tree, .. } = self.fit(writer)?;
        let warning = self.changes.warning();
        let above = format!("{warning}\n\nThese changes to {parent} were not pushed.");
        let body = fallback::with_diff(&remote, (parent, &tree), [&above, text], &self.rules)?;
        self.open_issue(writer, stamp, &body)
    }

    fn open_issue(&self, writer: &mut Writer, stamp: &Stamp, body: &str) -> Result<Applied> {
        let Form { heading, fallback_labels, finish, .. } = &self.form;
        let labels = if fallback_labels.is_empty() { &heading.labels } else { fallback_labels };
        let posted = fallback::open(writer, stamp, &self.title(), body, labels)?;
        finish.assign(writer, &posted.item);
        Ok(posted.into())
    }
}

/// The page on which a person can open the pull request.
fn comparison_page(writer: &Writer, base: &str, branch: &str) -> Result<Url> {
    let git_url = writer.github.client.git_url(&writer.repo);
    let mut page: Url = git_url.strip_suffix(".git").unwrap_or(&git_url).parse()?;
    if let Ok(mut path) = page.path_segments_mut() {
        path.extend(format!("compare/{base}...{branch}").split('/'));
    }
    Ok(page)
}

/// Whether GitHub has said no, as it does where Actions may not open pull requests. After any other
/// failure the pull request may exist, or a rerun may still open it.
fn is_refusal(error: &anyhow::Error) -> bool {
    let refusals = [StatusCode::FORBIDDEN, StatusCode::UNPROCESSABLE_ENTITY];
    matches!(error.downcast_ref(), Some(Error::Status { status, .. }) if refusals.contains(status))
}
