//! `add-reviewer`: asks people or teams to review a pull request.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Post};
use crate::github::Request;
use crate::outputs::items::{Action, Change, Names, On, Seen, schema};
use crate::outputs::keys;
use crate::outputs::rules::Rules;
use crate::outputs::target::{Sort, Target};
use crate::outputs::writer::Writer;
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "add-reviewer",
    tool: "add_reviewer",
    plural: "requests for review",
    about: "the agent may propose reviewers for pull requests",
    sections: &[&SECTION],
    max: 3,
    uses_event: true,
    read: |reading| {
        let people = Names::read_logins(reading.own, &["allowed-reviewers", "reviewers"])?;
        let teams = Names::read_logins(reading.own, &["allowed-team-reviewers", "team-reviewers"])?;
        let target = Target::read(reading.own, Sort::PullRequest)?;
        Settings { people, teams, most: reading.max }.open(reading, target, "pull_request_number")
    },
};

static SECTION: Section = Section {
    path: "safe-outputs.add-reviewer",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, OWN],
};

const OWN: &[Key] = &[
    Key::served("allowed-reviewers", "the logins that may be named"),
    Key::served("allowed-team-reviewers", "the teams that may be named"),
    Key::served("reviewers", "the older name of `allowed-reviewers`"),
    Key::served("team-reviewers", "the older name of `allowed-team-reviewers`"),
];

/// Who is asked when the agent names `copilot`. Its events have the short name.
const COPILOT: &str = "copilot-pull-request-reviewer[bot]";

struct Settings {
    people: Names,
    teams: Names,
    most: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    reviewers: Vec<String>,
    team_reviewers: Vec<String>,
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let properties = json!({
            "reviewers": {"type": "array", "items": self.people.schema()},
            "team_reviewers": {"type": "array", "items": self.teams.schema()},
        });
        (format!("up to {} reviewers for {item}", self.most), schema(properties, &[]))
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        self.people.check_logins(&mut asked.reviewers, self.most, rules)?;
        self.teams.check_logins(&mut asked.team_reviewers, self.most, rules)?;
        let count = asked.everyone().len();
        ensure!((1..=self.most).contains(&count), "name 1 to {} people or teams", self.most);
        Ok(on.change(asked.clone()))
    }

    fn names(&self, asked: Asked) -> Option<(Vec<String>, usize)> {
        Some((asked.everyone(), self.most))
    }
}

impl Asked {
    fn everyone(&self) -> Vec<String> {
        let teams = self.team_reviewers.iter().map(|team| format!("team {team}"));
        self.reviewers.iter().cloned().chain(teams).collect()
    }
}

impl Change for Asked {
    fn summary(&self) -> String {
        format!("request that {} review", self.everyone().join(", "))
    }

    /// A request is no state: it ends with the review, and to repeat it asks for another.
    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        let is_new = |pointer, name: &str| {
            !seen.has_happened(
                &["review_requested", "review_request_removed"],
                Some((pointer, name)),
            )
        };
        let mut left = self.clone();
        left.reviewers.retain(|login| is_new("/requested_reviewer/login", login));
        left.team_reviewers.retain(|team| is_new("/requested_team/slug", team));
        if left.reviewers.is_empty() && left.team_reviewers.is_empty() {
            return Ok(Vec::new());
        }
        for login in left.reviewers.iter_mut().filter(|it| it.eq_ignore_ascii_case("copilot")) {
            *login = COPILOT.into();
        }
        let path = format!("pulls/{}/requested_reviewers", seen.number);
        Ok(vec![writer.post(&path, json!(left))])
    }
}
