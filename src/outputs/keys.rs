//! The keys of `safe-outputs` itself, and those that several kinds of output share.

use super::kinds;
use crate::workflow::{Key, Section};

/// Every kind has these. The frame reads them, and the kind need not.
pub const COMMON: &[Key] = &[
    Key::served("max", "the most proposals of this kind in one run"),
    Key::served("staged", "`apply` shows these writes, and makes none of them"),
    Key::served("github-token", "the token for these writes, which only `apply` reads"),
    Key::ignored("github-app", NO_APP),
    Key::closes("authorization", "Pinhole does not check who started the run"),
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
pub const FOOTER: &[Key] =
    &[Key::served("footer", "whether a line names the workflow and its run")];

/// For a kind that reads a [`Target`](super::target::Target).
pub const TARGET: &[Key] = &[
    Key::served("target", "`triggering`, a number, or \"*\" for the agent's choice"),
    Key::served("required-labels", "an item that lacks one of these is skipped"),
    Key::served("required-title-prefix", "an item whose title starts otherwise is skipped"),
];

const NO_APP: &str = "`apply` writes with the token that it is given";
const NOT_BUILT: &str = "Pinhole has no such output";

const SETTINGS: &[Key] = &[
    Key::served("staged", "`apply` shows every write, and makes none"),
    Key::served("github-token", "the token for all writes, which only `apply` reads"),
    Key::served("max-patch-size", "the largest patch, in KiB"),
    Key::served("max-patch-files", "the most files in a patch"),
    Key::served("threat-detection", "a model reads the proposals before `apply` posts any"),
    Key::closes("allowed-github-references", "references are not escaped"),
    Key::ignored("mentions", "every mention is defused"),
    Key::ignored("messages", "no footer or status comment is posted"),
    Key::ignored("footer", "no footer is posted"),
    Key::ignored("github-app", NO_APP),
];

/// gh-aw's other types of output. One that is also in [`kinds::ALL`] is served.
const OTHER_TYPES: &[&str] = &[
    "actions",
    "add-labels",
    "add-reviewer",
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
    "resolve-pull-request-review-thread",
    "scripts",
    "set-issue-field",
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

/// Every map under `safe-outputs`.
pub fn sections() -> Vec<&'static Section> {
    let kinds = kinds::ALL.iter().flat_map(|kind| kind.sections.iter().copied());
    [section()].into_iter().chain(kinds).collect()
}
