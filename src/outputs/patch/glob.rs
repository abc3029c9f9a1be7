//! The two kinds of pattern with which a workflow names files and branches.

use regex::{Regex, escape};

/// A pattern that must match a whole path.
#[derive(Clone)]
pub struct Glob {
    pub text: String,
    regex: Regex,
}

impl Glob {
    /// gh-aw's own kind: `*` stops at a slash, `**` does not, and all else stands for itself. So
    /// `**/a` needs a folder before the `a`.
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        let within = |part: &str| part.split('*').map(escape).collect::<Vec<_>>().join("[^/]*");
        let regex = text.split("**").map(within).collect::<Vec<_>>().join(".*");
        Ok(Self { text: text.into(), regex: Regex::new(&format!("^{regex}$"))? })
    }

    /// A pathspec, which is how gh-aw hands `excluded-files` to git: `*` and `?` match a slash too,
    /// `[…]` is a set, and a folder stands for all that is in it. gh-aw's manual adds that `**/`
    /// may stand for no folder at all. A slash at the start, which git refuses, stands for the top.
    pub fn pathspec(text: &str) -> Result<Self, regex::Error> {
        let whole = text.trim_start_matches("./").trim_start_matches('/');
        let (mut regex, mut rest) = (String::new(), whole);
        while let Some(first) = rest.chars().next() {
            let (part, length) = match first {
                '*' if rest.starts_with("**/") => ("(.*/)?".into(), 3),
                '*' => (".*".into(), 1),
                '?' => (".".into(), 1),
                '[' if let Some(set) = set(rest) => set,
                '\\' if let Some(next) = rest[1..].chars().next() => {
                    (escape(&next.to_string()), 1 + next.len_utf8())
                }
                _ => (escape(&first.to_string()), first.len_utf8()),
            };
            regex += &part;
            rest = &rest[length..];
        }
        let folder = escape(whole.trim_end_matches('/'));
        let regex = Regex::new(&format!("(?s)^({regex}|{}|{folder}/.*)$", escape(whole)))?;
        Ok(Self { text: text.into(), regex })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.regex.is_match(path)
    }

    /// Several of them, for a message.
    pub fn list(globs: &[Self]) -> String {
        globs.iter().map(|glob| &*glob.text).collect::<Vec<_>>().join(", ")
    }
}

/// The set that `text` starts with as a regular expression, and its length in `text`.
fn set(text: &str) -> Option<(String, usize)> {
    let is_negated = text[1..].starts_with(['!', '^']);
    let start = 1 + usize::from(is_negated);
    // A `]` at the start is a member.
    let end = start + text[start..].char_indices().skip(1).find(|it| it.1 == ']')?.0;
    let members = text[start..end].split('-').map(escape).collect::<Vec<_>>().join("-");
    Some((format!("[{}{members}]", if is_negated { "^" } else { "" }), end + 1))
}
