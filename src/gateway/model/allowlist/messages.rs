//! Anthropic Messages.

use crate::gateway::model::shape::Members;
use crate::gateway::model::shape::Shape::{self, *};

pub const REQUEST: Members = &[
    ("model", Scalar),
    ("system", TextOr(&List(&Typed(&[TEXT])))),
    ("messages", List(&MESSAGE)),
    ("tools", List(&TOOL)),
    ("tool_choice", CHOICE),
    ("max_tokens", Scalar),
    ("thinking", THINKING),
    ("output_config", OUTPUT),
    ("stream", Scalar),
    ("stop_sequences", List(&Scalar)),
    ("temperature", Scalar),
    ("top_k", Scalar),
    ("top_p", Scalar),
    CACHE,
    ("container", Refused),
    ("mcp_servers", Refused),
    ("thread", Refused),
];

const THINKING: Shape = Object(&[
    ("type", Scalar),
    ("budget_tokens", Scalar),
    ("display", Scalar),
    ("block_binding", Object(&[("prefix_mismatch_behavior", Scalar)])),
]);

const MESSAGE: Shape = Object(&[
    ("role", Scalar),
    ("content", TextOr(&List(&BLOCK))),
    ("output_config", OUTPUT),
    ("clear_at", Scalar),
]);

const BLOCK: Shape = Typed(&[
    TEXT,
    IMAGE,
    DOCUMENT,
    SEARCH_RESULT,
    ("thinking", &[("thinking", Scalar), ("signature", Scalar)]),
    ("redacted_thinking", &[("data", Scalar)]),
    ("tool_use", &[("id", Scalar), ("name", Scalar), ("input", Opaque), CACHE]),
    ("tool_result", &[("tool_use_id", Scalar), ("content", RESULT), ("is_error", Scalar), CACHE]),
    ("tool_addition", &[("tool", CHANGED_TOOL), CACHE]),
    ("tool_removal", &[("tool", CHANGED_TOOL), CACHE]),
]);

const RESULT: Shape = TextOr(&List(&Typed(&[
    TEXT,
    IMAGE,
    DOCUMENT,
    SEARCH_RESULT,
    ("tool_reference", &[("tool_name", Scalar), CACHE]),
])));

const TEXT: (&str, Members) = ("text", &[("text", Scalar), CACHE]);
const IMAGE: (&str, Members) = ("image", &[("source", SOURCE), CACHE]);
const DOCUMENT: (&str, Members) = (
    "document",
    &[("source", DOCUMENT_SOURCE), ("title", Scalar), ("context", Scalar), CITATIONS, CACHE],
);

/// What the client's own search found. `source` is a label to cite, and is not fetched.
const SEARCH_RESULT: (&str, Members) = (
    "search_result",
    &[("source", Scalar), ("title", Scalar), ("content", List(&Typed(&[TEXT]))), CITATIONS, CACHE],
);

const CITATIONS: (&str, Shape) = ("citations", Object(&[("enabled", Scalar)]));

const SOURCE: Shape = Typed(&[("base64", INLINE), ("text", INLINE)]);

const DOCUMENT_SOURCE: Shape = Typed(&[
    ("base64", INLINE),
    ("text", INLINE),
    ("content", &[("content", TextOr(&List(&Typed(&[TEXT, IMAGE]))))]),
]);

const INLINE: Members = &[("media_type", Scalar), ("data", Scalar)];

/// `ttl` is left out, so that the provider caches a prompt for its shortest time.
const CACHE: (&str, Shape) = ("cache_control", Typed(&[("ephemeral", &[])]));

const TOOL: Shape = Typed(&[(
    "custom",
    &[
        ("name", Scalar),
        ("description", Scalar),
        ("input_schema", Schema),
        ("input_examples", Opaque),
        ("strict", Scalar),
        ("defer_loading", Scalar),
        ("eager_input_streaming", Scalar),
        CACHE,
    ],
)]);

const CHANGED_TOOL: Shape =
    Typed(&[("tool_reference", &[("name", Scalar)]), ("tool_definition", &[("definition", TOOL)])]);

const CHOICE: Shape =
    Object(&[("type", Scalar), ("name", Scalar), ("disable_parallel_tool_use", Scalar)]);

const OUTPUT: Shape = Object(&[
    ("effort", Scalar),
    ("format", Typed(&[("json_schema", &[("schema", Schema)])])),
    // Advice to the model. `max_tokens` still limits each reply.
    ("task_budget", Typed(&[("tokens", &[("total", Scalar), ("remaining", Scalar)])])),
]);
