//! An issue that gathers posts from run to run: the first opens it, and the later ones comment.

use anyhow::Result;
use serde_json::json;

use super::marks::Marks;
use super::proposal::Stamp;
use super::writer::{Item, Posted, Writer};

/// Where a post belongs, among the issues of its series.
pub enum Found {
    /// An earlier `apply` has posted it, as an issue or as a comment.
    Posted(Box<Item>),
    /// It is to be a comment on this issue.
    Host(u64),
    Nothing,
}

/// The issue for one purpose, such as the reports of a missing tool.
#[derive(Clone)]
pub struct Tracking {
    pub marks: Marks,
    pub title: String,
    pub labels: Vec<String>,
}

impl Writer {
    /// Closed issues are searched too, since one may have been closed since an earlier `apply`.
    pub(super) fn find_in_series(
        &mut self,
        marks: &Marks,
        stamp: &Stamp,
        is_host: impl Fn(&Item) -> bool,
    ) -> Result<Found> {
        let is_of_series =
            |(item, its): &(Item, Marks)| item.pull_request.is_none() && marks.is_same_series(its);
        let marker = stamp.mark("");
        let recent = self.marked_issues("all", Some(stamp.earliest()?))?;
        for (issue, _) in recent.into_iter().filter(is_of_series) {
            let comments = self.marked_comments(issue.number.unwrap_or_default())?;
            let mut posts = comments.into_iter().map(|(comment, _)| comment).chain([issue]);
            let is_it = |it: &Item| it.body.iter().any(|body| body.starts_with(marker.trim_end()));
            if let Some(post) = posts.find(is_it) {
                return Ok(Found::Posted(post.into()));
            }
        }
        let mut open = self.marked_issues("open", None)?.into_iter().filter(is_of_series);
        let host = open.find(|(issue, _)| is_host(issue)).and_then(|(issue, _)| issue.number);
        Ok(host.map_or(Found::Nothing, Found::Host))
    }

    /// `body` starts with the stamp's marker.
    pub(super) fn comment_once(&mut self, item: u64, stamp: &Stamp, body: &str) -> Result<Posted> {
        let path = format!("issues/{item}/comments");
        let list = self.get(&path).query("since", stamp.earliest()?);
        self.post_once(&list, body, |writer| Ok(writer.post(&path, json!({"body": body}))))
    }
}

impl Tracking {
    /// Opens the issue with the first of `bodies`, or comments on it with the second.
    pub fn add(&self, writer: &mut Writer, stamp: &Stamp, bodies: [&str; 2]) -> Result<Posted> {
        match writer.find_in_series(&self.marks, stamp, |_| true)? {
            Found::Posted(item) => Ok(Posted { item: *item, is_new: false }),
            Found::Host(host) => {
                writer.comment_once(host, stamp, &self.marks.mark(stamp, bodies[1]))
            }
            Found::Nothing => self.open(writer, stamp, bodies[0]),
        }
    }

    pub fn open(&self, writer: &mut Writer, stamp: &Stamp, body: &str) -> Result<Posted> {
        let (body, login) = (self.marks.mark(stamp, body), writer.login()?);
        let list = writer.get("issues").query("state", "open").query("creator", login);
        let issue = json!({"title": self.title, "body": body, "labels": self.labels});
        writer.post_once(&list, &body, |writer| Ok(writer.post("issues", issue)))
    }
}
