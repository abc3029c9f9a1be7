//! What a kind of output reads its settings from.

use indexmap::IndexSet;
use serde::de::IgnoredAny;

use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Section, Settings, Unserved, names};

pub struct Reading<'a> {
    /// The kind's own map, whose keys are all known and evaluated.
    pub own: Map<'a>,
    /// The whole of `safe-outputs`.
    pub all: Map<'a>,
    /// The dotted path of `own`.
    pub path: String,
    /// Its `max`, or the kind's default.
    pub max: usize,
    pub settings: &'a Settings,
    pub unserved: &'a mut Unserved,
}

impl Reading<'_> {
    /// Lists `key`, which is below the kind's own path, as closed.
    pub fn close(&mut self, key: &str, reason: &str) {
        self.unserved.close(&format!("{}.{key}", self.path), reason);
    }
}

/// As [`Unserved::sort`], for those maps inside `outer` that `sections` describe. A key there may
/// restrict all that `outer` governs, so this returns whether `outer`, which is at `path`, is open.
#[must_use]
pub fn sort_inner(path: &str, outer: Map, sections: &[&Section], unserved: &mut Unserved) -> bool {
    let mut is_open = true;
    for section in sections {
        let name = section.path.rsplit('.').next().unwrap_or_default();
        let Some(map) = outer.get(name).and_then(|node| node.map().ok()) else { continue };
        let (inner, earlier) = (format!("{path}.{name}"), unserved.0.len());
        is_open &= unserved.sort(&inner, map, section);
        for row in &mut unserved.0[earlier..] {
            row.reason = row.reason.replace(&format!("closes {inner}"), &format!("closes {path}"));
        }
    }
    is_open
}

/// A whole number, which may be 0.
pub fn count(node: &Node) -> yaml::Result<usize> {
    let is_zero = node.scalar().is_some_and(|value| *value == 0 || value == "0");
    if is_zero { Ok(0) } else { Ok(node.number(1 << 20)? as usize) }
}

/// gh-aw reads `""` as it does an absent key.
pub fn is_empty_text(node: &Node) -> bool {
    node.scalar().is_some_and(|value| value == "")
}

pub fn text(node: &Node) -> yaml::Result<String> {
    node.text().map(str::to_owned)
}

/// A list of texts. An expression may have left it as one text: JSON, or a list to be split.
pub fn texts(node: &Node) -> yaml::Result<Vec<String>> {
    match node.list() {
        Ok(items) => items.iter().map(text).collect(),
        Err(_) if node.scalar().is_some_and(|it| it.is_null() || it == "") => Ok(Vec::new()),
        Err(_) => node.text().and_then(|_| names(node)),
    }
}

/// As [`texts`], for a list that takes something away. There an expression among the items may
/// stand for several. Anywhere else that would let a stranger's text add items.
pub fn blocking_texts(node: &Node) -> yaml::Result<Vec<String>> {
    let mut all: IndexSet<_> = texts(node)?.into_iter().collect();
    for item in node.items().iter().filter(|item| item.is_evaluated()) {
        // Read as a pattern, a list in JSON would be a set of characters.
        let is_json = |text: &&str| serde_json::from_str::<Vec<IgnoredAny>>(text).is_ok();
        if let Some(list) = item.text().ok().filter(is_json) {
            all.shift_remove(list);
        }
        all.extend(names(item)?);
    }
    Ok(all.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_from_an_expression_is_split_only_where_that_blocks_more() {
        let place = yaml::parse("a").unwrap();
        let items = vec![place.with_value(&json!("a,b")), place.with_result(&json!("c,d"))];
        let list = place.with_items(items);
        assert_eq!(texts(&list).unwrap(), ["a,b", "c,d"]);
        assert_eq!(blocking_texts(&list).unwrap(), ["a,b", "c,d", "c", "d"]);
        let list = place.with_items(vec![place.with_result(&json!(r#"["yarn-error.log"]"#))]);
        assert_eq!(blocking_texts(&list).unwrap(), ["yarn-error.log"]);
    }
}
