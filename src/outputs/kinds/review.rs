//! `create-pull-request-review-comment` and `submit-pull-request-review`. Each proposal is a part
//! of a [`Review`], and `apply` joins the parts that are for one pull request.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Post};
use crate::outputs::items::review::{EVENTS, Remark, Review, Side, Verdict};
use crate::outputs::items::{self, Action, On, schema};
use crate::outputs::keys;
use crate::outputs::reading::Reading;
use crate::outputs::rules::{Rules, body_schema};
use crate::outputs::target::{Sort, Target};
use crate::workflow::{Key, Section, yaml};

pub const COMMENT: Kind = Kind {
    key: "create-pull-request-review-comment",
    tool: "create_pull_request_review_comment",
    plural: "review comments",
    about: "the agent may propose comments on lines of a pull request's diff",
    sections: &[&OF_COMMENT],
    max: 10,
    uses_event: true,
    read: |reading| {
        let sides = [("LEFT", Side::Left), ("RIGHT", Side::Right)];
        let side = reading.own.read("side", |node| node.choice(&sides))?.unwrap_or(Side::Right);
        let (commit, target) = read_both(reading)?;
        Commenting { side, commit }.open(reading, target, "pull_request_number")
    },
};

pub const SUBMIT: Kind = Kind {
    key: "submit-pull-request-review",
    tool: "submit_pull_request_review",
    plural: "reviews",
    about: "the agent may propose a review, which takes in its review comments",
    sections: &[&OF_SUBMIT],
    max: 1,
    uses_event: true,
    read: |reading| {
        let events = items::read_choices(reading, "allowed-events", &EVENTS)?;
        let (commit, target) = read_both(reading)?;
        Submitting { events, commit }.open(reading, target, "pull_request_number")
    },
};

static OF_COMMENT: Section = Section {
    path: "safe-outputs.create-pull-request-review-comment",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, BOTH, COMMENTS],
};

static OF_SUBMIT: Section = Section {
    path: "safe-outputs.submit-pull-request-review",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, BOTH, REVIEWS],
};

const BOTH: &[Key] = &[
    Key::served("commit-id", "the commit that is reviewed; by default the event's"),
    Key::served("body-footer", "a template that goes below a review's body in any case"),
    Key::served("footer", "`always`, `none` or `if-body`: when a review's body has the footer"),
];
const COMMENTS: &[Key] = &[Key::served("side", "the side of the diff, if the agent does not say")];
const REVIEWS: &[Key] = &[
    Key::served("allowed-events", "which of APPROVE, REQUEST_CHANGES and COMMENT a review may be"),
    Key::not_offered("supersede-older-reviews", "no review is dismissed"),
];

struct Commenting {
    side: Side,
    commit: Option<String>,
}

struct Submitting {
    events: Vec<&'static str>,
    commit: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Submission {
    #[serde(default)]
    body: String,
    event: Option<String>,
}

fn read_both(reading: &Reading) -> yaml::Result<(Option<String>, Target)> {
    // An expression over a member that this event lacks leaves no text.
    let node = reading.own.get("commit-id").filter(|it| it.scalar().is_none_or(|it| it != ""));
    let commit = node.map(crate::outputs::reading::text).transpose()?;
    Ok((commit, Target::read(reading.own, Sort::PullRequest)?))
}

/// A review with nothing in it yet. It is of the commit that the agent was started for, if that is
/// known: otherwise an approval would hold for whatever has been pushed since.
fn begin(on: &On, commit: &Option<String>, rules: &Rules) -> Result<Review> {
    let (number, pull) = (on.pull_request()?, &rules.event["pull_request"]);
    let is_same = pull["number"] == number && rules.other_repo.is_none();
    let commit = commit.as_deref().or(pull["head"]["sha"].as_str().filter(|_| is_same));
    let (commit, footer) = (commit.map(str::to_owned), rules.with_footer("")?);
    Ok(Review { number, commit, footer, remarks: Vec::new(), verdict: None })
}

impl Action for Commenting {
    type Asked = Remark;

    fn describe(&self, item: &str) -> (String, Value) {
        let line = |purpose| json!({"type": "integer", "minimum": 1, "description": purpose});
        let purpose =
            format!("LEFT is the old file, RIGHT the new; by default {}", json!(self.side));
        let properties = json!({
            "path": {"type": "string", "description": "From the repository's root"},
            "line": line("The line of the file, or the last of several. It should be in the diff"),
            "start_line": line("The first of several lines"),
            "side": {"type": "string", "enum": ["LEFT", "RIGHT"], "description": purpose},
            "body": body_schema(),
        });
        (format!("a review comment on {item}"), schema(properties, &["path", "line", "body"]))
    }

    fn check(&self, remark: &mut Remark, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        remark.side.get_or_insert(self.side);
        remark.check(rules)?;
        let review = begin(&on, &self.commit, rules)?;
        Ok(Box::new(Review { remarks: vec![(on.target, remark.clone())], ..review }))
    }
}

impl Action for Submitting {
    type Asked = Submission;

    fn describe(&self, item: &str) -> (String, Value) {
        let event = json!({"type": "string", "enum": self.events});
        let required: &[&str] = if self.events.contains(&"COMMENT") { &[] } else { &["event"] };
        let what = format!("a review, with all of your review comments, of {item}");
        (what, schema(json!({"body": body_schema(), "event": event}), required))
    }

    fn check(&self, asked: &mut Submission, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        let event =
            items::choose("event", asked.event.as_deref().unwrap_or("COMMENT"), &self.events)?;
        asked.body = rules.body(&asked.body)?;
        let is_silent = asked.body.trim().is_empty();
        ensure!(!is_silent || event != "REQUEST_CHANGES", "say in `body` what is to change");
        items::check_whole(&asked.body)?;
        let (review, body) = (begin(&on, &self.commit, rules)?, rules.with_footer(&asked.body)?);
        let verdict = Verdict { target: on.target, event, body, is_silent };
        Ok(Box::new(Review { verdict: Some(verdict), ..review }))
    }
}
