//! Where a link leads, and URLs in running text, which GitHub links without being asked.

use url::Url;

use super::{Allows, strip_prefix_in_any_case};

const TRAILING: [char; 11] = ['.', ',', ':', ';', '!', '?', '*', '_', '~', '\'', '"'];

/// What to do about a URL.
pub enum Verdict {
    /// Its host is allowed.
    Keep,
    /// Its host is allowed, but needs a slash after it, or what follows would be read as more of
    /// the host.
    Close,
    Redact,
}

/// Whether a link or an image may have this destination.
pub fn is_allowed(destination: &str, allows: &Allows) -> bool {
    // A browser reads a backslash as a slash, unless the Markdown parser has encoded it.
    [destination, &destination.replace('\\', "%5C")].iter().all(|destination| {
        // A relative link may stay in the repository. It is tried in two, since it could leave one
        // and then name it.
        ["/a/b/", "/c/d/"].iter().all(|repository| {
            let page = Url::parse(&format!("https://github.com{repository}issues/1"));
            let absolute = Url::parse(destination);
            let is_relative = absolute.is_err();
            absolute.or_else(|_| page?.join(destination)).is_ok_and(|url| {
                let is_own =
                    url.host_str() == Some("github.com") && url.path().starts_with(repository);
                (is_relative && is_own) || leads_to_allowed(&url, allows)
            })
        })
    })
}

/// Whether GitHub surely keeps a link with this destination. Of others it may leave only the text.
pub fn stays_link(destination: &str) -> bool {
    let is_kept = |scheme: &str| ["http", "https", "mailto"].contains(&&*scheme.to_lowercase());
    let first = destination.split(['/', '#']).next().unwrap_or_default();
    !destination.is_empty() && first.split_once(':').is_none_or(|(scheme, _)| is_kept(scheme))
}

fn leads_to_allowed(url: &Url, allows: &Allows) -> bool {
    match url.scheme() {
        "http" | "https" | "ftp" => {
            url.username().is_empty()
                && url.password().is_none()
                && url.host_str().is_some_and(allows)
        }
        // A query would fill in the message.
        "mailto" | "xmpp" => url.query().is_none(),
        // A path in code, such as `std::vec::Vec`, leads nowhere.
        _ => url.path().starts_with(':') && !url.as_str().contains(['/', '%', '?', '@']),
    }
}

/// Judges the URL that starts `text`, if one does, and gives the length of what was judged: up to
/// the end of an allowed host, or else all of it. `previous` is the character before it.
pub fn judge(text: &str, previous: Option<char>, allows: &Allows) -> Option<(Verdict, usize)> {
    let in_word = previous.is_some_and(|c| c.is_ascii_alphanumeric() || "/.-=".contains(c));
    let bare = strip_prefix_in_any_case(text, "www.")
        .filter(|rest| !in_word && rest.starts_with(|c: char| !c.is_ascii_whitespace()));
    let authority = after_scheme(text, &["https://", "http://", "ftp://"]).or(bare.map(|_| text))?;
    Some(judge_host(text, authority, allows))
}

/// As [`judge`], for a URL with no scheme, which is a link only in a diagram or a formula. A name
/// without a dot, as in Bazel's `//src:main`, leads to no public host.
pub fn judge_short(text: &str, allows: &Allows) -> Option<(Verdict, usize)> {
    let authority = text.strip_prefix("//")?;
    let host = authority.split(|c: char| c.is_whitespace() || "/:\"".contains(c)).next()?;
    host.contains('.').then(|| judge_host(text, authority, allows))
}

/// `authority` is the part of `text` that starts with the host.
fn judge_host(text: &str, authority: &str, allows: &Allows) -> (Verdict, usize) {
    let in_host = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
    let host = authority[..authority.find(|c| !in_host(c)).unwrap_or(authority.len())]
        .trim_end_matches('.');
    let mut rest = &authority[host.len()..];
    if let Some(port) =
        rest.strip_prefix(':').filter(|port| port.starts_with(|c: char| c.is_ascii_digit()))
    {
        rest = port.trim_start_matches(|c: char| c.is_ascii_digit());
    }
    let end = text.len() - rest.len();
    let beyond = rest.trim_start_matches(|c| TRAILING.contains(&c) || ")]>|".contains(c));
    let ends = rest.starts_with(['/', '?', '#'])
        || beyond.chars().next().is_none_or(|c| c.is_ascii_whitespace() || c == '<');
    let disguised = !ends && rest.starts_with(['@', ':', '_', '%', '&', '\\']);
    if disguised || !allows(host) {
        (Verdict::Redact, length(text))
    } else if ends {
        (Verdict::Keep, end)
    } else {
        (Verdict::Close, end)
    }
}

fn after_scheme<'a>(text: &'a str, schemes: &[&str]) -> Option<&'a str> {
    let rest = schemes.iter().find_map(|scheme| strip_prefix_in_any_case(text, scheme))?;
    rest.starts_with(|c: char| c.is_ascii_alphanumeric() || !c.is_ascii()).then_some(rest)
}

/// As far as a reader would take the URL to go. Whatever is left over is judged afresh.
fn length(text: &str) -> usize {
    let mut depth = 0;
    let ends = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth < 0 || c.is_whitespace() || "<>[]`\"|、。，：；！？（）「」".contains(c)
    };
    text[..text.find(ends).unwrap_or(text.len())].trim_end_matches(TRAILING).len()
}
