//! The keys of `create-pull-request`.

use crate::outputs::kinds::changes;
use crate::outputs::{heading, keys, older};
use crate::workflow::{Key, Section};

pub static SECTION: Section = Section {
    path: "safe-outputs.create-pull-request",
    keys: &[
        keys::COMMON,
        keys::REPOS,
        keys::FOOTER,
        heading::KEYS,
        heading::ALLOWED_LABELS,
        older::KEYS,
        changes::KEYS,
        OWN,
    ],
};

const OWN: &[Key] = &[
    Key::served("draft", "whether it is a draft, as it is by default"),
    Key::served("allow-empty", "it may change no file"),
    Key::served("base-branch", "the branch that it is against"),
    Key::served(
        "allowed-base-branches",
        "patterns of the branches that the agent may choose instead",
    ),
    Key::served("stacked", "only `false`, which takes that choice away again"),
    Key::served("allowed-branches", "patterns of the names that the agent may give its branch"),
    Key::served("branch-prefix", "what the name of its branch starts with"),
    Key::served("preserve-branch-name", "its branch has the agent's name, with no ID after it"),
    Key::not_offered("recreate-ref", "no branch is ever overwritten"),
    Key::served("reviewers", "who is asked to review it"),
    Key::served("team-reviewers", "the teams that are asked to review it"),
    Key::served("assignees", "who is assigned to it, or to the issue in its place"),
    Key::served("auto-merge", "GitHub merges it once its checks pass; `true` or a method"),
    Key::served("auto-close-issue", "merging it closes the issue that started the run"),
    Key::served("close-older-pull-requests", "a new one closes those of earlier runs"),
    Key::served("fallback-as-issue", "if GitHub refuses it, an issue points to its branch"),
    Key::served("fallback-labels", "the labels of an issue in its place"),
    Key::ignored("normalize-closing-keywords", "the agent's own text closes no issue"),
    Key::ignored("require-temporary-id", "no proposal can refer to a pull request of its own run"),
];
