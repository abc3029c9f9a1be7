//! A review of a pull request: remarks on its lines, and a verdict, which are posted as one.

use std::any::Any;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::github::Error;
use crate::outputs::kinds::{Post, quoted};
use crate::outputs::proposal::Stamp;
use crate::outputs::rules::Rules;
use crate::outputs::target::{Number, Target};
use crate::outputs::writer::{Applied, Posted, Writer};

pub const EVENTS: [&str; 3] = ["APPROVE", "REQUEST_CHANGES", "COMMENT"];
const MAX_PATH_BYTES: usize = 1024;

/// Each part has the target of its own kind, whose filters hold for that part.
pub struct Review {
    pub number: u64,
    pub commit: Option<String>,
    /// The body, if there is no verdict.
    pub footer: String,
    pub remarks: Vec<(Target, Remark)>,
    pub verdict: Option<Verdict>,
}

#[derive(Clone)]
pub struct Verdict {
    pub target: Target,
    pub event: &'static str,
    /// With the footer.
    pub body: String,
    /// Whether the agent wrote none of the body.
    pub is_silent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    path: String,
    line: Number,
    start_line: Option<Number>,
    pub side: Option<Side>,
    body: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    Left,
    Right,
}

impl Remark {
    pub fn check(&mut self, rules: &Rules) -> Result<()> {
        super::clean(&mut self.body, rules)?;
        super::check_whole(&self.body)?;
        let Number(last) = self.line;
        self.start_line.take_if(|first| first.0 == last);
        ensure!(self.start_line.is_none_or(|first| first.0 < last), "`start_line` is after `line`");
        // The path may be shown in the review's body, as code.
        let place = self.place();
        ensure!(
            (1..=MAX_PATH_BYTES).contains(&self.path.len())
                && !self.path.contains(|it: char| it.is_control() || it == '`')
                && rules.body(&place)? == place,
            "`path` must be the path of a file in the diff"
        );
        Ok(())
    }

    fn place(&self) -> String {
        let first = self.start_line.map(|Number(first)| format!("{first} to ")).unwrap_or_default();
        let side = if self.side == Some(Side::Left) { " of the old file" } else { "" };
        format!("On `{}`, line {first}{}{side}:", self.path, self.line.0)
    }

    /// Whether its lines lie in one hunk of the diff. A hunk starts as `@@ -7,3 +7,4 @@` does.
    fn is_in(&self, files: &[Value]) -> bool {
        let (Number(first), Number(last)) = (self.start_line.unwrap_or(self.line), self.line);
        let file = files.iter().find(|file| file["filename"] == self.path);
        let patch = file.and_then(|file| file["patch"].as_str()).unwrap_or_default();
        let hunk = |line: &str| {
            let mut ranges = line.strip_prefix("@@ ")?.split(' ');
            let range = ranges.nth(usize::from(self.side != Some(Side::Left)))?.get(1..)?;
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            let start: u64 = start.parse().ok()?;
            Some(start..start.checked_add(count.parse().ok()?)?)
        };
        patch.lines().filter_map(hunk).any(|hunk| hunk.contains(&first) && hunk.contains(&last))
    }

    fn to_github(&self) -> Value {
        let Self { path, line, side, body, .. } = self;
        let mut comment = json!({"path": path, "line": line, "side": side, "body": body});
        if let Some(first) = self.start_line {
            (comment["start_line"], comment["start_side"]) = (json!(first), json!(side));
        }
        comment
    }
}

impl Post for Review {
    fn summary(&self) -> String {
        let event = self.verdict.as_ref().map_or("COMMENT", |verdict| verdict.event);
        format!("review of #{} ({event}; comments: {})", self.number, self.remarks.len())
    }

    fn details(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.verdict.iter().flat_map(|it| quoted(&it.body)));
        for (_, remark) in &self.remarks {
            lines.extend([remark.place()].into_iter().chain(quoted(&remark.body)));
        }
        lines
    }

    fn absorb(&mut self, later: &dyn Any) -> bool {
        let fits = |it: &&Self| {
            it.number == self.number && (self.verdict.is_none() || it.verdict.is_none())
        };
        let Some(later) = later.downcast_ref::<Self>().filter(fits) else { return false };
        self.remarks.extend_from_slice(&later.remarks);
        self.verdict = self.verdict.take().or(later.verdict.clone());
        // The verdict's commit comes first, since it decides what is approved.
        if later.commit.is_some() && (later.verdict.is_some() || self.commit.is_none()) {
            self.commit.clone_from(&later.commit);
        }
        true
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let (item, mut why) = (writer.send(&writer.get(&format!("issues/{}", self.number)))?, None);
        let mut passes =
            |target: &Target| target.filter(&item).map_err(|it| why = Some(it)).is_ok();
        let verdict = self.verdict.as_ref().filter(|verdict| passes(&verdict.target));
        let remarks = self.remarks.iter().filter(|(target, _)| passes(target));
        let remarks: Vec<_> = remarks.map(|(_, remark)| remark).collect();
        if remarks.is_empty() && verdict.is_none_or(|it| it.is_silent && it.event == "COMMENT") {
            return Ok(Applied::Skipped(
                why.unwrap_or("it has neither a body nor comments".into()),
            ));
        }
        why.inspect(|why| tracing::warn!("a part of the review is left out: {why}"));

        let mut files = Vec::new();
        if !remarks.is_empty() {
            files = writer.github.all(&writer.get(&format!("pulls/{}/files", self.number)))?;
        }
        let mut posted = self.post(verdict, &remarks, &files, writer, stamp);
        // The diff that GitHub lists is of the newest commit, which need not be the one reviewed.
        if posted.as_ref().is_err_and(is_unprocessable) && remarks.iter().any(|it| it.is_in(&files))
        {
            posted = self.post(verdict, &remarks, &[], writer, stamp);
        }
        Ok(posted?.into())
    }
}

impl Review {
    /// GitHub refuses a whole review for one comment outside the diff, so those go into its body.
    fn post(
        &self,
        verdict: Option<&Verdict>,
        remarks: &[&Remark],
        files: &[Value],
        writer: &mut Writer,
        stamp: &Stamp,
    ) -> Result<Posted> {
        let (inside, outside): (Vec<&Remark>, Vec<_>) =
            remarks.iter().partition(|it| it.is_in(files));
        let outside = outside.iter().map(|remark| format!("{}\n\n{}", remark.place(), remark.body));
        let own = verdict.map_or(&self.footer, |verdict| &verdict.body);
        let parts: Vec<_> =
            [own.clone()].into_iter().chain(outside).filter(|part| !part.is_empty()).collect();
        let body = stamp.mark(&parts.join("\n\n---\n\n"));
        let mut review = json!({
            "event": verdict.map_or("COMMENT", |verdict| verdict.event),
            "body": body,
            "comments": Value::from_iter(inside.iter().map(|remark| remark.to_github())),
        });
        if let Some(commit) = &self.commit {
            review["commit_id"] = commit.as_str().into();
        }
        let path = format!("pulls/{}/reviews", self.number);
        writer.post_once(&writer.get(&path), &body, |writer| Ok(writer.post(&path, review)))
    }
}

fn is_unprocessable(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Status { status, .. }) if *status == 422)
}
