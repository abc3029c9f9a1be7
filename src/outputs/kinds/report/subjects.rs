//! The kinds of report, with their keys and their arguments.

use super::{Subject, read};
use crate::outputs::allowed::MAX_PROPOSALS;
use crate::outputs::keys;
use crate::outputs::kinds::Kind;
use crate::workflow::{Key, Section};

/// gh-aw has two names for two of them.
pub const KINDS: [&Kind; 6] =
    [&NOOP, &MISSING_TOOL, &REPORT_MISSING_TOOL, &MISSING_DATA, &REPORT_MISSING_DATA, &INCOMPLETE];

pub const NOOP: Kind = Kind {
    key: "noop",
    tool: "noop",
    plural: "reports that nothing needs doing",
    about: "the agent may report that nothing needs doing",
    sections: &[&Section { path: "safe-outputs.noop", keys: &[keys::COMMON, NOOP_KEYS] }],
    max: 1,
    uses_event: false,
    read: |reading| read(reading, &NOTHING_TO_DO),
};

pub const MISSING_TOOL: Kind = Kind {
    key: "missing-tool",
    tool: "missing_tool",
    plural: "reports of a missing tool",
    about: "the agent may report a tool that it lacks",
    sections: &[&Section { path: "safe-outputs.missing-tool", keys: MISSING_KEYS }],
    max: MAX_PROPOSALS,
    uses_event: false,
    read: |reading| read(reading, &TOOL),
};

pub const REPORT_MISSING_TOOL: Kind = Kind {
    key: "report-missing-tool",
    tool: "report_missing_tool",
    about: "another name for `missing-tool`",
    sections: &[&Section { path: "safe-outputs.report-missing-tool", keys: MISSING_KEYS }],
    ..MISSING_TOOL
};

pub const MISSING_DATA: Kind = Kind {
    key: "missing-data",
    tool: "missing_data",
    plural: "reports of missing data",
    about: "the agent may report data that it lacks",
    sections: &[&Section { path: "safe-outputs.missing-data", keys: MISSING_KEYS }],
    read: |reading| read(reading, &DATA),
    ..MISSING_TOOL
};

pub const REPORT_MISSING_DATA: Kind = Kind {
    key: "report-missing-data",
    tool: "report_missing_data",
    about: "another name for `missing-data`",
    sections: &[&Section { path: "safe-outputs.report-missing-data", keys: MISSING_KEYS }],
    ..MISSING_DATA
};

pub const INCOMPLETE: Kind = Kind {
    key: "report-incomplete",
    tool: "report_incomplete",
    plural: "reports of unfinished work",
    about: "the agent may report that it could not finish",
    sections: &[&Section {
        path: "safe-outputs.report-incomplete",
        keys: &[keys::COMMON, ISSUE_KEYS],
    }],
    max: 5,
    uses_event: false,
    read: |reading| read(reading, &UNFINISHED),
};

const NOOP_KEYS: &[Key] =
    &[Key::served("report-as-issue", "a run with no other output is noted in an issue")];
const ISSUE_KEYS: &[Key] = &[
    Key::served("create-issue", "the reports are gathered in an issue"),
    Key::served("title-prefix", "what that issue's title starts with"),
    Key::served("labels", "the labels of that issue"),
];
const MISSING_KEYS: &[&[Key]] = &[
    keys::COMMON,
    ISSUE_KEYS,
    &[Key::served("report-as-failure", "whether a report counts for `report-failure-as-issue`")],
];

const NOTHING_TO_DO: Subject = Subject {
    name: "noop",
    what: "that the task needs no write to GitHub, and why. Call it if you propose nothing else",
    arguments: &[("message", "Nothing to do")],
    required: &["message"],
    title_prefix: "[aw] No-op runs of",
    issue: ("report-as-issue", true),
};
const TOOL: Subject = Subject {
    name: "missing_tool",
    what: "a tool or a permission that the task needs and you lack",
    arguments: &[("reason", "A tool is missing"), ("tool", "Tool"), ("alternatives", "Instead")],
    required: &["reason"],
    title_prefix: "[missing tool]",
    issue: ("create-issue", false),
};
const DATA: Subject = Subject {
    name: "missing_data",
    what: "data that the task needs and you lack. Call it rather than guess",
    arguments: &[
        ("reason", "Data is missing"),
        ("data_type", "Data"),
        ("context", "Context"),
        ("alternatives", "Instead"),
    ],
    required: &[],
    title_prefix: "[missing data]",
    issue: ("create-issue", false),
};
const UNFINISHED: Subject = Subject {
    name: "report_incomplete",
    what: "that a fault kept you from finishing the task",
    arguments: &[("reason", "Not finished"), ("details", "Details")],
    required: &["reason"],
    title_prefix: "[incomplete]",
    issue: ("create-issue", true),
};
