//! What an agent may read on GitHub, in words.

use crate::terminal::clean_line;
use crate::workflow::GithubAccess;

/// A line with the repositories, and indented ones with the details.
pub fn lines(access: &GithubAccess) -> Vec<String> {
    let repos = Vec::from_iter(access.repos.iter().map(ToString::to_string));
    let repos = if repos.is_empty() { "no repository".into() } else { repos.join(", ") };
    let tools = Vec::from_iter(access.tools.iter().map(|&tool| match access.max_calls.get(tool) {
        Some(most) => format!("{tool} (calls: at most {most})"),
        None => tool.into(),
    }));
    let trust = &access.trust;
    let lockdown = if trust.lockdown { ", with lockdown" } else { "" };
    let integrity = format!("{:?}{lockdown}", trust.min_integrity).to_lowercase();
    let details = [
        ("Tools", tools.join(", ")),
        ("Minimum integrity", integrity),
        ("Trusted users", trust.trusted_users.join(", ")),
        ("Blocked users", trust.blocked_users.join(", ")),
        ("Labels that approve", trust.approval_labels.join(", ")),
        ("Labels that refuse", trust.refusal_labels.join(", ")),
    ];
    let details = details.into_iter().filter(|(_, text)| !text.is_empty());
    let details = details.map(|(name, text)| format!("  {name}: {}", clean_line(&text)));
    [format!("GitHub: reads {repos}")].into_iter().chain(details).collect()
}
