//! Changes to an issue or a pull request, and the events and edits that GitHub keeps of them.

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Repo, World, created, failure, no_content, ok};

const MAX_BODY_CHARS: usize = 65_536;

#[derive(Default)]
pub struct Changes {
    /// The labels that the repository has.
    pub labels: Vec<String>,
    /// Who can be assigned, or asked for a review.
    pub collaborators: Vec<String>,
    /// Each with the number of its item, oldest first.
    pub events: Vec<(usize, Value)>,
    /// Every body that an item was given, likewise.
    pub edits: Vec<(usize, Value)>,
    /// The reason for which each comment is hidden, by its node ID.
    pub hidden: Vec<(String, Value)>,
}

pub fn answer(repo: &mut Repo, route: &[&str], call: &Call) -> Option<Response> {
    if (call.method, route) == ("GET", &["labels"]) {
        let show = |name| json!({"name": name, "node_id": format!("LA_{name}")});
        return Some(call.page(repo.changes().labels.iter().map(show)));
    }
    let (posted, number) = (call.json(), repo.number(route.get(1)?)?);
    let item = |repo: &Repo| repo.issues(call).remove(number - 1);
    let is_pull = repo.issues[number - 1].get("pull_request").is_some();
    let names =
        |member: &str| posted[member].as_array().into_iter().flatten().flat_map(Value::as_str);
    Some(match (call.method, route) {
        ("GET", ["issues", _, "events"]) => {
            let events = repo.changes().events.iter().filter(|(on, _)| *on == number);
            call.page(events.map(|(_, event)| event.clone()))
        }
        ("POST", ["issues", _, "labels"]) => {
            names("labels").for_each(|name| repo.set_label(number, name, true));
            ok(item(repo)["labels"].take())
        }
        ("DELETE", ["issues", _, "labels", name]) => {
            let name = format!("={}", name.replace('+', "%2B").replace('&', "%26"));
            let name = url::form_urlencoded::parse(name.as_bytes()).next()?.1;
            repo.label_index(number, &name)?;
            repo.set_label(number, &name, false);
            ok(item(repo)["labels"].take())
        }
        ("PATCH", [what @ ("issues" | "pulls"), _]) if is_pull || *what == "issues" => {
            if posted["body"].as_str().is_some_and(|body| body.chars().count() > MAX_BODY_CHARS) {
                return Some(failure(422));
            }
            repo.edit(number, &posted);
            ok(if *what == "issues" { item(repo) } else { json!({"number": number}) })
        }
        ("POST" | "DELETE", ["issues", _, "assignees"]) => {
            let is_added = call.method == "POST";
            for login in names("assignees") {
                // GitHub passes over anyone without access, and says nothing.
                if repo.changes().collaborators.iter().any(|known| known == login) {
                    repo.set_assignee(number, login, is_added);
                }
            }
            if is_added { created(item(repo)) } else { ok(item(repo)) }
        }
        ("GET", ["issues", _, "assignees", login]) => {
            repo.changes().collaborators.iter().find(|known| known == login)?;
            no_content()
        }
        ("POST", ["issues", _, "sub_issues"]) => {
            let sub = repo.number(&(posted["sub_issue_id"].as_u64()? - 1000).to_string())?;
            if is_pull || repo.issues[sub - 1].get("parent").is_some() {
                return Some(failure(422));
            }
            repo.issues[sub - 1]["parent"] = number.into();
            repo.happen(sub, "parent_issue_added", json!({}));
            created(item(repo))
        }
        ("POST", ["pulls", _, "requested_reviewers"]) if is_pull => {
            let known = &repo.changes().collaborators;
            if !names("reviewers").all(|login| known.iter().any(|known| known == login)) {
                return Some(failure(422));
            }
            let users = names("reviewers").map(|it| json!({"requested_reviewer": {"login": it}}));
            let teams = names("team_reviewers").map(|it| json!({"requested_team": {"slug": it}}));
            users.chain(teams).for_each(|asked| repo.happen(number, "review_requested", asked));
            created(json!({"number": number}))
        }
        _ => return None,
    })
}

/// An item's node ID is `I_owner/name_NUMBER`, and a comment's is `IC_owner/name_ID`. With `DC` in
/// the place of `IC`, the comment is taken to be in a discussion.
pub fn node<'a>(world: &'a mut World, id: &Value, kind: &str) -> Option<(&'a mut Repo, usize)> {
    let (name, number) = id.as_str()?.strip_prefix(kind)?.strip_prefix('_')?.rsplit_once('_')?;
    Some((world.repos.get_mut(name)?, number.parse().ok().filter(|&number| number > 0)?))
}

pub fn resolve(world: &mut World, document: &str, given: &Value, _: &Call) -> Option<Value> {
    let is_in_discussion = given["id"].as_str().is_some_and(|id| id.starts_with("DC_"));
    let (comment, place) = if is_in_discussion { ("DC", "discussion") } else { ("IC", "issue") };
    let data = if document.contains("userContentEdits") {
        let (repo, number) = node(world, &given["id"], "I")?;
        let edits = repo.changes().edits.iter().rev().filter(|(on, _)| *on == number);
        let nodes = Value::from_iter(edits.map(|(_, body)| json!({"diff": body})));
        json!({"node": {"userContentEdits": {"nodes": nodes}}})
    } else if document.contains("closeIssue") {
        let original = node(world, &given["original"], "I")?.1;
        let (repo, number) = node(world, &given["id"], "I")?;
        repo.edit(number, &json!({"state": "closed", "state_reason": "duplicate"}));
        repo.happen(original, "marked_as_duplicate", json!({}));
        json!({"closeIssue": {"clientMutationId": null}})
    } else if document.contains("minimizeComment") {
        let (repo, _) = node(world, &given["id"], comment)?;
        repo.changes().hidden.push((given["id"].as_str()?.into(), given["classifier"].clone()));
        json!({"minimizeComment": {"minimizedComment": {"isMinimized": true}}})
    } else if document.starts_with("query Comment") {
        let (repo, id) = node(world, &given["id"], comment)?;
        let name = given["id"].as_str()?["IC_".len()..].rsplit_once('_')?.0;
        let is_hidden = repo.changes().hidden.iter().any(|(hidden, _)| given["id"] == *hidden);
        let on = repo.comments.get(id - 1)?["issue"].clone();
        json!({"node": {
            "isMinimized": is_hidden, "url": format!("{name}/issues/{on}#issuecomment-{id}"),
            place: {"number": on, "repository": {"nameWithOwner": name}},
        }})
    } else {
        return None;
    };
    Some(json!({"data": data}))
}

impl Repo {
    pub fn changes(&mut self) -> &mut Changes {
        self.extra.of()
    }

    /// Records an event, as happening now.
    pub fn happen(&mut self, number: usize, name: &str, mut event: Value) {
        event["event"] = name.into();
        event["actor"] = json!({"login": "maintainer"});
        event["created_at"] = format!("{:.0}", jiff::Timestamp::now()).into();
        self.changes().events.push((number, event));
    }

    /// Sets the members of an item that `members` has.
    pub fn edit(&mut self, number: usize, members: &Value) {
        for (name, value) in members.as_object().unwrap() {
            let mut value = value.clone();
            match name.as_str() {
                "title" => self.happen(number, "renamed", json!({})),
                "state" if value == "closed" => self.happen(number, "closed", json!({})),
                "state" => self.happen(number, "reopened", json!({})),
                "body" => self.changes().edits.push((number, value.clone())),
                "type" if value.is_null() => self.happen(number, "issue_type_removed", json!({})),
                "type" => {
                    self.happen(number, "issue_type_added", json!({}));
                    value = json!({"name": value});
                }
                _ => {}
            }
            self.issues[number - 1][name] = value;
        }
    }

    /// As on GitHub, adding a label that the repository lacks creates it.
    pub fn set_label(&mut self, number: usize, name: &str, is_added: bool) {
        let known = &mut self.changes().labels;
        let spelt = known.iter().find(|known| known.eq_ignore_ascii_case(name)).cloned();
        known.extend(spelt.is_none().then(|| name.to_owned()));
        let name = spelt.as_deref().unwrap_or(name);
        let index = self.label_index(number, name);
        match (index, is_added, self.list(number, "labels")) {
            (None, true, labels) => labels.push(name.into()),
            (Some(index), false, labels) => drop(labels.remove(index)),
            _ => return,
        }
        let event = if is_added { "labeled" } else { "unlabeled" };
        self.happen(number, event, json!({"label": {"name": name}}));
    }

    pub fn set_assignee(&mut self, number: usize, login: &str, is_added: bool) {
        let (user, assignees) = (json!({"login": login}), self.list(number, "assignees"));
        assignees.retain(|other| *other != user);
        assignees.extend(is_added.then(|| user.clone()));
        let event = if is_added { "assigned" } else { "unassigned" };
        self.happen(number, event, json!({"assignee": user}));
    }

    fn label_index(&mut self, number: usize, name: &str) -> Option<usize> {
        let is_it = |label: &Value| label.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
        self.list(number, "labels").iter().position(is_it)
    }

    fn list(&mut self, number: usize, member: &str) -> &mut Vec<Value> {
        let item = self.issues[number - 1].as_object_mut().unwrap();
        item.entry(member).or_insert(json!([])).as_array_mut().unwrap()
    }
}
