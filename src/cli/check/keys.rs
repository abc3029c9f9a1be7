//! `check --keys`: the table of gh-aw's keys, made from the same lists that reading a workflow uses.

use indexmap::IndexMap;

use crate::primary::Policy;
use crate::workflow::Treatment;

/// In Markdown. Keys that are treated alike in the same places share a row.
pub fn table() -> String {
    let mut places: IndexMap<_, Vec<&str>> = IndexMap::new();
    for section in Policy::sections() {
        for key in section.keys() {
            places.entry((key.name, word(key.treatment), key.text)).or_default().push(section.path);
        }
    }
    let mut rows: IndexMap<_, Vec<String>> = IndexMap::new();
    for ((name, treatment, text), paths) in places {
        rows.entry((under(&paths), treatment, text)).or_default().push(format!("`{name}`"));
    }
    let row = |((under, treatment, text), names): ((_, _, &str), Vec<_>)| {
        format!("| {under} | {} | {treatment} | {} |", names.join(", "), text.replace('|', "\\|"))
    };
    let head = ["| Under | Key | Is | What it does, or why not |", "|---|---|---|---|"];
    Vec::from_iter(head.map(String::from).into_iter().chain(rows.into_iter().map(row))).join("\n")
}

fn word(treatment: Treatment) -> &'static str {
    match treatment {
        Treatment::Served => "served",
        Treatment::Unrelated => "not listed",
        Treatment::Ignored => "ignored",
        Treatment::NotOffered => "closed",
        Treatment::Closes => "closed, with its map",
    }
}

/// Several outputs are named without `safe-outputs.` before each.
fn under(paths: &[&str]) -> String {
    let short = |path: &str| match path.strip_prefix("safe-outputs.") {
        Some(kind) if paths.len() > 1 => format!("`{kind}`"),
        _ if path.is_empty() => "The top".into(),
        _ => format!("`{path}`"),
    };
    Vec::from_iter(paths.iter().map(|path| short(path))).join(", ")
}
