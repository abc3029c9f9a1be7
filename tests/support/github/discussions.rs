//! Discussions, of which a node ID is `D_owner/name_NUMBER`.

use serde_json::{Value, json};

use super::changes::node;
use super::{Call, World, filled};

#[derive(Default)]
pub struct Discussions {
    /// Their names. With none, the repository has discussions turned off.
    pub categories: Vec<&'static str>,
    /// Numbered from 1, with the members that Pinhole's query names. `category` is a name.
    pub all: Vec<Value>,
}

pub fn resolve(world: &mut World, document: &str, given: &Value, _: &Call) -> Option<Value> {
    let name = match given["owner"].as_str().zip(given["name"].as_str()) {
        Some((owner, name)) => format!("{owner}/{name}"),
        None => given["input"]["repositoryId"].as_str().unwrap_or_default().into(),
    };
    let category = |name: &str| json!({"id": format!("DIC_{name}"), "name": name, "slug": name.replace('&', "-")});
    let show = |(given, number): (&Value, usize)| {
        let url = format!("{name}/discussions/{number}");
        let own =
            json!({"node_id": format!("D_{name}_{number}"), "number": number, "html_url": url});
        let mut shown = filled(own, given);
        shown["category"] = category(given["category"].as_str().unwrap_or_default());
        shown["closed"] = (given["stateReason"] == "OUTDATED").into();
        shown
    };
    let data = match document.split('(').next()? {
        "query Categories" => {
            let names = &world.repos.get_mut(&name)?.extra.of::<Discussions>().categories;
            let nodes = Value::from_iter(names.iter().map(|name| category(name)));
            json!({"repository": {
                "id": name, "hasDiscussionsEnabled": !names.is_empty(),
                "discussionCategories": {"nodes": nodes},
            }})
        }
        "query Discussions" => {
            let all = &world.repos.get_mut(&name)?.extra.of::<Discussions>().all;
            let mut all: Vec<_> = all.iter().zip(1..).map(show).collect();
            all.retain(|it| it["stateReason"] != "OUTDATED" || given["states"] != json!(["OPEN"]));
            let start = given["after"].as_str().map_or(0, |after| after.parse().unwrap());
            let info = json!({"hasNextPage": all.len() > start + 50, "endCursor": (start + 50).to_string()});
            let nodes = Value::from_iter(all.into_iter().rev().skip(start).take(50));
            json!({"repository": {"discussions": {"pageInfo": info, "nodes": nodes}}})
        }
        "mutation Create" => {
            let (own, input) =
                (world.repos.get_mut(&name)?.extra.of::<Discussions>(), &given["input"]);
            let chosen =
                own.categories.iter().find(|it| category(it)["id"] == input["categoryId"])?;
            let [title, body] =
                ["title", "body"].map(|it| input[it].as_str().filter(|it| !it.is_empty()));
            let now = jiff::Timestamp::now().to_string();
            own.all.push(
                json!({"title": title?, "body": body?, "category": chosen, "created_at": now}),
            );
            json!({"createDiscussion": {"discussion": show((own.all.last()?, own.all.len()))}})
        }
        operation @ ("mutation Label" | "mutation Close") => {
            let (repo, number) = node(world, &given["id"], "D")?;
            let discussion = repo.extra.of::<Discussions>().all.get_mut(number - 1)?;
            if operation == "mutation Label" {
                discussion["label_ids"] = given["labels"].clone();
            } else {
                discussion["stateReason"] = "OUTDATED".into();
                discussion["comment"] = given["why"].clone();
            }
            json!({})
        }
        _ => return None,
    };
    Some(json!({"data": data}))
}
