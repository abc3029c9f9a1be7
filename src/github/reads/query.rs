//! Takes a search query apart, and writes it afresh so that it can only narrow a search.
//!
//! GitHub has several grammars for searches. In each of them, a term could otherwise widen the
//! search to a metered repository, and the number of results or the time taken would then show
//! what that holds. So repositories and owners are taken out, operators are refused, only known
//! qualifiers are kept, and anything else is quoted.

use anyhow::{Result, bail, ensure};

use crate::values::RepoName;

const OWNERS: [&str; 3] = ["org", "user", "owner"];
/// None of these depends on another repository, as `linked` and `parent-issue` do.
const QUALIFIERS: &str = "archived assignee author author-date author-email author-name base closed \
    commenter comments committer committer-date committer-email committer-name created draft \
    extension filename followers fork fullname good-first-issues hash head help-wanted-issues in \
    interactions involves is label language license location mentions merge merged milestone \
    mirror no parent path pushed reactions reason repos review review-requested reviewed-by size \
    sort stars state status team team-review-requested template topic topics tree type updated \
    user-review-requested";
const STATES: &str = "open closed issue pr pull-request merged unmerged draft locked unlocked \
    queued public archived fork template";
const ABSENCES: &str = "label milestone assignee type";

#[derive(Debug, Default, PartialEq)]
pub struct Query {
    /// The values of `repo:`, which may not be valid names.
    pub repos: Vec<String>,
    pub owners: Vec<String>,
    /// All must match.
    pub terms: Vec<String>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            text.matches('"').count().is_multiple_of(2),
            "the query has a quote that is not closed"
        );
        let mut query = Self::default();
        for word in split(text, char::is_whitespace).filter(|word| *word != "AND") {
            ensure!(
                !matches!(word, "OR" | "NOT") && !word.trim_start_matches('-').starts_with('('),
                "a query may have no OR, NOT or parentheses; search once for each alternative, \
                 and exclude with a `-` before a qualifier"
            );
            query.add(word)?;
        }
        Ok(query)
    }

    /// The term for an owner's name, which must be a valid one.
    pub fn login(owner: &str) -> Result<String> {
        let repo = format!("{owner}/any").parse::<RepoName>();
        ensure!(repo.is_ok(), "that is not the name of a user or an organisation");
        Ok(format!("user:{owner}"))
    }

    fn add(&mut self, word: &str) -> Result<()> {
        let (sign, rest) = word.strip_prefix('-').map_or(("", word), |rest| ("-", rest));
        let (name, value) = rest.split_once(':').unwrap_or_default();
        let (name, bare) = (name.to_ascii_lowercase(), value.trim_matches('"'));
        let is_in =
            |list: &str, word: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        if name == "repo" || OWNERS.contains(&&*name) {
            ensure!(sign.is_empty(), "name the repositories to search, not those to leave out");
            if name == "repo" { &mut self.repos } else { &mut self.owners }.push(bare.to_owned());
        } else if is_in(QUALIFIERS, &name) && !bare.is_empty() {
            let choices = [("is", STATES), ("no", ABSENCES)].into_iter().find(|it| it.0 == name);
            if let Some((_, choices)) = choices.filter(|(_, choices)| !is_in(choices, bare)) {
                bail!("`{name}:` is followed by one of {}", choices.replace(' ', ", "));
            }
            let values = split(value, |c| c == ',').map(|value| literal(value, "-_.<>=*@/+:[]"));
            let values = values.collect::<Result<Vec<_>>>()?;
            self.terms.push(format!("{sign}{name}:{}", values.join(",")));
        } else {
            let is_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
            ensure!(
                !is_name || bare.is_empty() || bare.starts_with([':', '/']),
                "`{name}:` is no qualifier that a search may use; to look for the text, quote it"
            );
            // A bare `@name` would stand for an owner or a repository.
            self.terms.push(format!("{sign}{}", literal(rest, "_.")?));
        }
        Ok(())
    }
}

/// The parts of `text` that are not empty. Nothing is split inside quotes.
fn split(text: &str, at: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_break = move |c| {
        is_quoted ^= c == '"';
        !is_quoted && at(c)
    };
    text.split(is_break).filter(|part| !part.is_empty())
}

/// `text` as it is if that holds only letters, digits and `marks`, and otherwise in quotes.
fn literal(text: &str, marks: &str) -> Result<String> {
    let lower = text.to_lowercase();
    let names_scope = |name: &str| lower.contains(&format!("{name}:"));
    ensure!(
        !names_scope("repo") && !OWNERS.into_iter().any(names_scope),
        "`repo:`, `org:` and `user:` must stand alone, outside quotes"
    );
    let is_operator = matches!(&*lower, "and" | "or" | "not");
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    if is_plain && !is_operator && !text.is_empty() {
        return Ok(text.to_owned());
    }
    // Neither an escape nor a typographic quote may end the quotation early.
    let ends_quote = |c: char| c.is_control() || "\"\\“”„‟«»＂＼".contains(c);
    Ok(format!("\"{}\"", lower.replace(ends_quote, " ").trim()))
}
