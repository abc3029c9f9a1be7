//! The keys of `safe-outputs` itself, and those that several kinds of output share.

use super::{kinds, mentions, messages};
use crate::workflow::{Key, Section};

/// Every kind has these. The frame reads them, and the kind need not.
pub const COMMON: &[Key] = &[
    Key::served("max", "the most proposals of this kind in one run, which is never over 1,000"),
    Key::served("staged", "`apply` shows these writes, and makes none of them"),
    Key::served("github-token", "the token for these writes, which only `apply` reads"),
    Key::ignored("github-app", NO_APP),
    Key::closes("authorization", NO_AUTHORIZATION),
    Key::unrelated("samples", "they are for gh-aw's own tests"),
];

/// For a kind that can write to another repository. The frame reads them, takes the tool's `repo`
/// argument, and points the writer there.
pub const REPOS: &[Key] = &[
    Key::served("target-repo", "the repository to write to, or \"*\" for the agent's choice"),
    Key::served(
        "allowed-repos",
        "names or patterns of more repositories that the agent may choose",
    ),
];

/// For a kind that calls [`Rules::with_footer`](super::rules::Rules::with_footer).
pub const FOOTER: &[Key] = &[
    Key::served("footer", "whether a line below the body names the workflow and its run"),
    Key::served("body-footer", "a template that goes below the body in any case"),
];

/// gh-aw's keys for the wording of a body.
pub const WORDING: &[Key] = &[
    Key::ignored("normalize-closing-keywords", "a closing keyword is always defused"),
    Key::ignored("issue-intent", "the agent gives no rationale"),
];

/// For a kind that reads a [`Target`](super::target::Target).
pub const TARGET: &[Key] = &[
    Key::served("target", "`triggering`, a number, or \"*\" for the agent's choice"),
    Key::served("required-labels", "an item that lacks one of these is skipped"),
    Key::served("required-title-prefix", "an item whose title starts otherwise is skipped"),
];

const NO_APP: &str = "`apply` writes with the token that it is given";
const NO_AUTHORIZATION: &str = "Pinhole does not check who started the run";
const OF_JOB: &str = "it belongs to the Actions job that runs `apply`";
const NOT_BUILT: &str = "Pinhole has no such output";

const SETTINGS: &[Key] = &[
    Key::served("staged", "`apply` shows every write, and makes none"),
    Key::served("github-token", "the token for all writes, which only `apply` reads"),
    Key::served("max-patch-size", "the largest patch, in KiB"),
    Key::served("max-patch-files", "the most files in a patch"),
    Key::served("threat-detection", "a model reads the proposals before `apply` posts any"),
    Key::served("allowed-domains", "more domains and ecosystems that a text may link to"),
    Key::served("urls", "`allowed-only` redacts the URLs in code too"),
    Key::served("allowed-github-references", "the repositories whose issues a text may refer to"),
    Key::served("mentions", "whom a text may notify: true, false or a map"),
    Key::served("max-bot-mentions", "the most allowed mentions of bots that one text keeps"),
    Key::served("messages", "templates for footers, previews and status comments"),
    Key::served("footer", "whether a line below each body names the workflow and its run"),
    Key::served("body-footer", "a template that goes below each body in any case"),
    Key::served("activation-comments", "false posts no status comment"),
    Key::served("require-agent-success", "the proposals of an agent that failed are skipped"),
    Key::served("report-failure-as-issue", "whether failed runs, or which, are noted in an issue"),
    Key::served("failure-issue-repo", "the repository of that issue"),
    Key::ignored("group-reports", "the issues about failed runs have no parent"),
    Key::not_offered("data", "the tools take no structured data"),
    Key::not_offered("steer", "nothing is written while the agent runs"),
    Key::not_offered("claim-adapters", "Pinhole has no work queue"),
    Key::closes("authorization", NO_AUTHORIZATION),
    Key::ignored("steps", OF_JOB),
    Key::ignored("environment", OF_JOB),
    Key::unrelated("needs", OF_JOB),
    Key::unrelated("runs-on", OF_JOB),
    Key::unrelated("env", OF_JOB),
    Key::unrelated("id-token", OF_JOB),
    Key::unrelated("concurrency-group", OF_JOB),
    Key::unrelated("timeout-minutes", OF_JOB),
    Key::unrelated("report-failed-jobs", "it is about the other jobs of Actions"),
    Key::unrelated("linear-token", "it is for outputs that Pinhole does not have"),
    Key::unrelated("max-issue-artifact-size", "the agent attaches nothing"),
    Key::ignored("token-broker", NO_APP),
    Key::ignored("app", NO_APP),
    Key::ignored("github-app", NO_APP),
];

/// gh-aw's other types of output. One that is also in [`kinds::ALL`] is served.
const OTHER_TYPES: &[&str] = &[
    "actions",
    "add-labels",
    "add-reviewer",
    "add-security-advisory-comment",
    "ado-assign-work-item",
    "ado-comment-on-work-item",
    "ado-create-work-item",
    "ado-link-work-items",
    "ado-update-work-item",
    "ado-upload-workitem-attachment",
    "approve-workflow-run",
    "assign-milestone",
    "assign-to-agent",
    "assign-to-user",
    "autofix-code-scanning-alert",
    "call-workflow",
    "close-discussion",
    "close-issue",
    "close-pull-request",
    "comment-memory",
    "create-agent-session",
    "create-agent-task",
    "create-check-run",
    "create-code-scanning-alert",
    "create-discussion",
    "create-project",
    "create-project-status-update",
    "create-pull-request-review-comment",
    "create-security-advisory",
    "dismiss-pull-request-review",
    "dismiss-review",
    "dispatch-repository",
    "dispatch-workflow",
    "dispatch_repository",
    "hide-comment",
    "jira-add-comment",
    "jira-add-label",
    "jira-create-issue",
    "jira-update-issue",
    "jobs",
    "linear-add-comment",
    "linear-create-issue",
    "linear-update-issue",
    "link-sub-issue",
    "mark-pull-request-as-ready-for-review",
    "merge-pull-request",
    "missing-data",
    "missing-tool",
    "noop",
    "push-to-pull-request-branch",
    "remove-labels",
    "replace-label",
    "reply-to-pull-request-review-comment",
    "report-incomplete",
    "request-continuation",
    "resolve-pull-request-review-thread",
    "scripts",
    "set-issue-field",
    "set-issue-status",
    "set-issue-type",
    "submit-pull-request-review",
    "unassign-from-user",
    "update-discussion",
    "update-issue",
    "update-project",
    "update-pull-request",
    "update-release",
    "upload-artifact",
    "upload-asset",
    "upload-code-coverage",
];

/// `safe-outputs` itself. It is put together once, so that a new kind needs no line here.
pub fn section() -> &'static Section {
    static SECTION: std::sync::LazyLock<Section> = std::sync::LazyLock::new(|| {
        let served = kinds::ALL.iter().map(|kind| Key::served(kind.key, kind.about));
        let others = OTHER_TYPES.iter().filter(|key| kinds::ALL.iter().all(|it| it.key != **key));
        let types = served.chain(others.map(|key| Key::not_offered(key, NOT_BUILT)));
        let types: &[Key] = Vec::from_iter(types).leak();
        Section { path: "safe-outputs", keys: vec![SETTINGS, types].leak() }
    });
    &SECTION
}

/// Whether this key of `safe-outputs` names a type of output, served or not.
pub fn is_type(key: &str) -> bool {
    OTHER_TYPES.contains(&key) || kinds::ALL.iter().any(|kind| kind.key == key)
}

/// Every map under `safe-outputs`.
pub fn sections() -> Vec<&'static Section> {
    let kinds = kinds::ALL.iter().flat_map(|kind| kind.sections.iter().copied());
    // Several kinds can share an inner map.
    let mut paths = std::collections::HashSet::new();
    let kinds = kinds.filter(|section| paths.insert(section.path));
    [section(), &messages::SECTION, &mentions::SECTION]
        .into_iter()
        .chain(super::detection::sections())
        .chain(kinds)
        .collect()
}
