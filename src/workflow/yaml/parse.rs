//! Builds the tree from text, with `serde-saphyr` as the parser.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use super::{Content, Node, Result, misread};

pub fn parse(text: &str) -> Result<Node> {
    let mut options = serde_saphyr::Options::default();
    // `on` and `no` are words, as in YAML 1.2 and on GitHub.
    options.strict_booleans = true;
    options.with_snippet = false;
    // One anchor may serve a whole list of repositories. What aliases expand to is still bounded.
    if let Some(budget) = &mut options.budget {
        budget.enforce_alias_anchor_ratio = false;
        budget.max_merge_keys = budget.max_aliases;
    }
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message = message.split(" at line ").next().unwrap_or_default();
        let hint = if text.contains('\u{a0}') {
            "; replace its no-break spaces with ordinary ones"
        } else if text.trim_start().starts_with("```") {
            "; remove the ``` lines around it"
        } else if error.location().is_some_and(|at| follows_empty_list(text, at.line() as usize)) {
            "; remove the [] above this item"
        } else {
            ""
        };
        misread(
            error.location().unwrap_or(Location::UNKNOWN),
            format!("not valid YAML: {message}{hint}"),
        )
    })
}

/// Whether line `number` is an item that was added under a key such as `callers: []`.
fn follows_empty_list(text: &str, number: usize) -> bool {
    let lines = text.lines().take(number).map(|line| line.split('#').next().unwrap_or(line).trim());
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    matches!(lines[..], [.., key, item] if key.ends_with(": []") && item.starts_with("- "))
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { content: value, at: referenced, is_evaluated: false, file: None })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> std::result::Result<Content, E> {
            Ok(Content::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> std::result::Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> std::result::Result<Content, A::Error> {
        let items = std::iter::from_fn(|| access.next_element().transpose());
        items.collect::<std::result::Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> std::result::Result<Content, A::Error> {
        let members = std::iter::from_fn(|| access.next_entry().transpose());
        members.collect::<std::result::Result<_, _>>().map(Content::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anchor_may_be_used_for_every_repository_of_a_fleet() {
        let uses = "- {<<: *shared, about: *word}\n".repeat(12_000);
        let root = parse(&format!("- &shared {{sensitivity: &word internal}}\n{uses}")).unwrap();
        let last = root.list().unwrap()[12_000].map().unwrap();
        for key in ["sensitivity", "about"] {
            assert_eq!(last.require(key).unwrap().text().unwrap(), "internal");
        }
    }

    #[test]
    fn aliases_cannot_make_a_small_file_huge() {
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(10));
        let nested = format!("- &a0 x\n{}", String::from_iter((0..12).map(level)));
        let wide = format!("- &a {}\n{}", "x".repeat(500_000), "- *a\n".repeat(40_000));
        assert!(parse(&nested).is_err() && parse(&wide).is_err());
    }
}
