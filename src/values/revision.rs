//! The names of commits, branches and tags.

pub fn is_commit_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether git would take `name` for a branch or tag, and not for an expression.
pub fn is_ref_name(name: &str) -> bool {
    let special = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    let plain = |part: &str| !part.is_empty() && !part.starts_with('.');
    name.len() <= 255
        && name.split('/').all(plain)
        && !(name.contains(special) || name.contains("..") || name.contains("@{"))
}
