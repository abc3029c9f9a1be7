//! Submitting a review, and replying to one of its comments.

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Repo, created, failure, filled, ok};

/// What is on one pull request. Until `number` is set, these routes answer for none.
#[derive(Default)]
pub struct Reviewing {
    pub number: usize,
    /// Each with `filename` and `patch`.
    pub files: Vec<Value>,
    /// The files as they were at earlier commits.
    pub earlier: Vec<(&'static str, Vec<Value>)>,
    /// As they were posted.
    pub reviews: Vec<Value>,
    /// Likewise. Their IDs count from 1.
    pub comments: Vec<Value>,
}

pub fn answer(repo: &mut Repo, route: &[&str], call: &Call) -> Option<Response> {
    let ["pulls", number, route @ ..] = route else { return None };
    let (pull, mut posted) = (repo.extra.of::<Reviewing>(), call.json());
    if number.parse() != Ok(pull.number) {
        return None;
    }
    let show = |(given, id): (&Value, u64)| {
        let url = format!("{}/{}/pull/{number}#{id}", call.origin, call.name);
        let mut shown = filled(json!({"id": id, "html_url": url}), &json!({"body": given["body"]}));
        shown.as_object_mut().unwrap().retain(|name, _| !name.ends_with("_at"));
        given.get("in_reply_to_id").inspect(|&first| shown["in_reply_to_id"] = first.clone());
        shown
    };
    let all = |list: &[Value]| list.iter().zip(1..).map(show).collect::<Vec<_>>().into_iter();
    Some(match (call.method, route) {
        ("GET", ["files"]) => call.page(pull.files.iter().cloned()),
        ("GET", ["reviews"]) => call.page(all(&pull.reviews)),
        ("GET", ["comments"]) => call.page(all(&pull.comments)),
        ("POST", ["reviews"]) => {
            let earlier = pull.earlier.iter().find(|(commit, _)| posted["commit_id"] == *commit);
            let files = earlier.map_or(&pull.files, |(_, files)| files);
            let comments = posted["comments"].as_array().cloned().unwrap_or_default();
            let lacks_body =
                posted["event"] != "APPROVE" && posted["body"].as_str().is_none_or(str::is_empty);
            if lacks_body || !comments.iter().all(|comment| is_in_diff(comment, files)) {
                return Some(failure(422));
            }
            pull.comments.extend(comments);
            pull.reviews.push(posted);
            ok(all(&pull.reviews).next_back()?)
        }
        ("POST", ["comments", id, "replies"]) => {
            let id: usize = id.parse().ok()?;
            if pull.comments.get(id - 1)?.get("in_reply_to_id").is_some() {
                return Some(failure(422));
            }
            posted["in_reply_to_id"] = id.into();
            pull.comments.push(posted);
            created(all(&pull.comments).next_back()?)
        }
        _ => return None,
    })
}

/// Walks the lines of the patch: a comment's first and last line must be in one hunk, in order.
fn is_in_diff(comment: &Value, files: &[Value]) -> bool {
    let file = files.iter().find(|file| file["filename"] == comment["path"]);
    let patch = format!("\n{}", file.and_then(|file| file["patch"].as_str()).unwrap_or_default());
    let (own, other) = if comment["side"] == "LEFT" { ('-', '+') } else { ('+', '-') };
    let (first, last) = (comment["start_line"].as_u64(), comment["line"].as_u64().unwrap());
    patch.split("\n@@").skip(1).any(|hunk| {
        let start = hunk.split(own).nth(1).unwrap().split([',', ' ']).next().unwrap();
        let start: u64 = start.parse().unwrap();
        let count = hunk.lines().skip(1).filter(|line| !line.starts_with(other)).count() as u64;
        (start..start + count).contains(&last) && first.is_none_or(|it| (start..last).contains(&it))
    })
}
