//! OpenAI Responses. Items lose their `id`, by which the provider would look up a stored one.

use crate::gateway::model::shape::Members;
use crate::gateway::model::shape::Shape::{self, *};

pub const REQUEST: Members = &[
    ("model", Scalar),
    ("instructions", Scalar),
    ("input", TextOr(&List(&ITEM))),
    ("tools", List(&TOOL)),
    ("tool_choice", TextOr(&CHOICE)),
    ("parallel_tool_calls", Scalar),
    ("text", TEXT),
    ("reasoning", REASONING),
    ("include", List(&Word(&["reasoning.encrypted_content"]))),
    ("max_output_tokens", Scalar),
    ("stream", Scalar),
    ("temperature", Scalar),
    ("top_p", Scalar),
    ("truncation", Scalar),
    ("background", Refused),
    ("conversation", Refused),
    ("previous_response_id", Refused),
    ("prompt", Refused),
];

const ITEM: Shape = Typed(&[
    ("message", &[("role", Scalar), ("content", CONTENT), ("phase", Scalar)]),
    // What Codex and its subagents say to each other. The client runs them all.
    ("agent_message", &[("author", Scalar), ("recipient", Scalar), ("content", CONTENT)]),
    ("reasoning", REASONING_ITEM),
    ("function_call", CALL),
    ("function_call_output", OUTPUT),
    ("custom_tool_call", CALL),
    ("custom_tool_call_output", OUTPUT),
    ("tool_search_call", &[("call_id", Scalar), ("execution", CLIENT), ("arguments", Opaque)]),
    (
        "tool_search_output",
        &[("call_id", Scalar), ("execution", CLIENT), ("status", Scalar), ("tools", List(&TOOL))],
    ),
    ("additional_tools", &[("role", Scalar), ("tools", List(&TOOL))]),
    ("configuration_update", &[("reasoning", REASONING), ("text", TEXT), ("tools", Refused)]),
    ("compaction", &[("encrypted_content", Scalar)]),
    ("compaction_trigger", &[]),
]);

const REASONING_ITEM: Members = &[
    ("summary", THOUGHTS),
    ("content", THOUGHTS),
    ("encrypted_content", Scalar),
    // OpenRouter adds these for other vendors' models.
    ("signature", Scalar),
    ("format", Scalar),
];

const CALL: Members = &[
    ("call_id", Scalar),
    ("name", Scalar),
    ("namespace", Scalar),
    ("arguments", Scalar),
    ("input", Scalar),
    ("async", Scalar),
    // The names of those arguments that the provider has encrypted.
    ("encrypted_function_args", List(&Scalar)),
];

const OUTPUT: Members =
    &[("call_id", Scalar), ("name", Scalar), ("namespace", Scalar), ("output", CONTENT)];

const CONTENT: Shape = TextOr(&List(&Typed(&[
    ("input_text", &[("text", Scalar)]),
    ("output_text", &[("text", Scalar)]),
    ("refusal", &[("refusal", Scalar)]),
    ("encrypted_content", &[("encrypted_content", Scalar)]),
    ("input_image", &[("image_url", Inline), ("detail", Scalar), ("file_id", Refused)]),
    (
        "input_file",
        &[("file_data", Inline), ("filename", Scalar), ("file_id", Refused), ("file_url", Refused)],
    ),
])));

const THOUGHTS: Shape =
    List(&Typed(&[("summary_text", &[("text", Scalar)]), ("reasoning_text", &[("text", Scalar)])]));

const TOOL: Shape = Typed(&[
    ("function", FUNCTION),
    ("custom", CUSTOM),
    ("namespace", &[("name", Scalar), ("description", Scalar), ("tools", List(&NAMESPACED))]),
    // The client searches its own tools, but only if `execution` says so.
    (
        "tool_search",
        &[("execution", Required("client")), ("description", Scalar), ("parameters", Schema)],
    ),
]);

const NAMESPACED: Shape = Typed(&[("function", FUNCTION), ("custom", CUSTOM)]);

const CLIENT: Shape = Word(&["client"]);

const FUNCTION: Members = &[
    ("name", Scalar),
    ("description", Scalar),
    ("parameters", Schema),
    ("output_schema", Schema),
    ("strict", Scalar),
    ("async", Scalar),
    ("defer_loading", Scalar),
];

const CUSTOM: Members = &[
    ("name", Scalar),
    ("description", Scalar),
    ("format", Typed(&[("text", &[]), ("grammar", &[("syntax", Scalar), ("definition", Scalar)])])),
    ("async", Scalar),
    ("defer_loading", Scalar),
];

const CHOICE: Shape = Typed(&[
    ("function", NAMED),
    ("custom", NAMED),
    (
        "allowed_tools",
        &[("mode", Scalar), ("tools", List(&Typed(&[("function", NAMED), ("custom", NAMED)])))],
    ),
]);

const NAMED: Members = &[("name", Scalar)];

const REASONING: Shape = Object(&[("effort", Scalar), ("summary", Scalar), ("context", Scalar)]);

const TEXT: Shape = Object(&[("verbosity", Scalar), ("format", FORMAT)]);

const FORMAT: Shape = Typed(&[
    ("text", &[]),
    ("json_object", &[]),
    (
        "json_schema",
        &[("name", Scalar), ("description", Scalar), ("schema", Schema), ("strict", Scalar)],
    ),
]);
