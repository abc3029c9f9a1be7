//! OpenAI Chat Completions, and what compatible servers add to it.

use crate::gateway::model::shape::Members;
use crate::gateway::model::shape::Shape::{self, *};

pub const REQUEST: Members = &[
    ("model", Scalar),
    ("messages", List(&MESSAGE)),
    ("tools", List(&TOOL)),
    ("tool_choice", TextOr(&CHOICE)),
    ("parallel_tool_calls", Scalar),
    ("response_format", FORMAT),
    ("max_tokens", Scalar),
    ("max_completion_tokens", Scalar),
    ("stream", Scalar),
    ("stream_options", Object(&[("include_usage", Scalar)])),
    ("stop", TextOr(&List(&Scalar))),
    ("temperature", Scalar),
    ("top_p", Scalar),
    ("frequency_penalty", Scalar),
    ("presence_penalty", Scalar),
    ("seed", Scalar),
    ("reasoning_effort", Scalar),
    ("verbosity", Scalar),
    ("web_search_options", Refused),
    // The older spelling of tools.
    ("functions", List(&FUNCTION)),
    ("function_call", TextOr(&Object(&[("name", Scalar)]))),
    // The rest are settings of compatible servers: first for sampling, then for reasoning.
    ("top_k", Scalar),
    ("min_p", Scalar),
    ("repetition_penalty", Scalar),
    ("random_seed", Scalar),
    ("reasoning", REASONING),
    ("reasoning_format", Scalar),
    ("include_reasoning", Scalar),
    ("prompt_mode", Scalar),
    ("thinking", THINKING),
    ("thinking_budget", Scalar),
    ("enable_thinking", Scalar),
    ("chat_template_kwargs", TEMPLATE_SWITCHES),
];

/// OpenRouter's settings for reasoning.
const REASONING: Shape = Object(&[
    ("effort", Scalar),
    ("enabled", Scalar),
    ("exclude", Scalar),
    ("max_tokens", Scalar),
    ("summary", Scalar),
    ("context", Scalar),
]);

/// The settings for reasoning of DeepSeek, Z.ai, Moonshot, and gateways to Anthropic.
const THINKING: Shape = Object(&[
    ("type", Scalar),
    ("budget_tokens", Scalar),
    ("clear_thinking", Scalar),
    ("keep", Scalar),
]);

/// For vLLM and llama.cpp. Any other name could replace the template, which the server runs.
const TEMPLATE_SWITCHES: Shape =
    Object(&[("enable_thinking", Scalar), ("thinking", Scalar), ("reasoning_effort", Scalar)]);

const MESSAGE: Shape = Object(&[
    ("role", Scalar),
    ("name", Scalar),
    ("content", TextOr(&List(&PART))),
    ("refusal", Scalar),
    ("tool_calls", List(&CALL)),
    ("tool_call_id", Scalar),
    ("function_call", CALLED),
    // Compatible servers want their model's reasoning back, each under a name of its own.
    ("reasoning", Scalar),
    ("reasoning_content", Scalar),
    ("reasoning_details", List(&REASONING_DETAIL)),
    ("reasoning_text", Scalar),
    ("reasoning_opaque", Scalar),
    ("thinking_blocks", List(&Typed(&[THOUGHT, REDACTED_THOUGHT]))),
    ("extra_content", GEMINI_REASONING),
    ("audio", Refused),
]);

/// OpenRouter wants these back unchanged. It stores none, and `id` ties one to its tool call.
const REASONING_DETAIL: Shape = Typed(&[
    ("reasoning.text", DETAIL),
    ("reasoning.summary", DETAIL),
    ("reasoning.encrypted", DETAIL),
]);

const DETAIL: Members = &[
    ("text", Scalar),
    ("summary", Scalar),
    ("data", Scalar),
    ("signature", Scalar),
    ("format", Scalar),
    ("id", Scalar),
    ("index", Scalar),
];

/// Mistral gives `thinking` as a list of parts, and gateways to Anthropic as a string.
const THOUGHT: (&str, Members) = (
    "thinking",
    &[
        ("thinking", TextOr(&List(&Typed(&[("text", &[("text", Scalar)]), CITATION])))),
        ("signature", Scalar),
        ("closed", Scalar),
    ],
);

const REDACTED_THOUGHT: (&str, Members) = ("redacted_thinking", &[("data", Scalar)]);

/// Mistral's pointer to a tool result of the same request.
const CITATION: (&str, Members) = ("reference", &[("reference_ids", List(&Scalar))]);

const GEMINI_REASONING: Shape = Object(&[("google", Object(&[("thought_signature", Scalar)]))]);

const PART: Shape = Typed(&[
    ("text", &[("text", Scalar), ("cache_control", Typed(&[("ephemeral", &[])]))]),
    ("refusal", &[("refusal", Scalar)]),
    ("image_url", &[("image_url", Object(&[("url", Inline), ("detail", Scalar)]))]),
    ("file", &[("file", FILE)]),
    THOUGHT,
    REDACTED_THOUGHT,
    CITATION,
]);

const FILE: Shape = Object(&[("file_data", Inline), ("filename", Scalar), ("file_id", Refused)]);

const CALL: Shape = Typed(&[
    ("function", &[("id", Scalar), ("function", CALLED), ("extra_content", GEMINI_REASONING)]),
    ("custom", &[("id", Scalar), ("custom", Object(&[("name", Scalar), ("input", Scalar)]))]),
]);

const CALLED: Shape = Object(&[("name", Scalar), ("arguments", Opaque)]);

const CHOICE: Shape = Typed(&[
    ("function", &[("function", FUNCTION)]),
    ("custom", &[("custom", CUSTOM)]),
    ("allowed_tools", &[("allowed_tools", Object(&[("mode", Scalar), ("tools", List(&TOOL))]))]),
]);

const TOOL: Shape =
    Typed(&[("function", &[("function", FUNCTION)]), ("custom", &[("custom", CUSTOM)])]);

const FUNCTION: Shape = Object(&[
    ("name", Scalar),
    ("description", Scalar),
    ("parameters", Schema),
    ("strict", Scalar),
]);

const CUSTOM: Shape = Object(&[
    ("name", Scalar),
    ("description", Scalar),
    ("format", Typed(&[("text", &[]), ("grammar", &[("grammar", GRAMMAR)])])),
]);

const GRAMMAR: Shape = Object(&[("syntax", Scalar), ("definition", Scalar)]);

const FORMAT: Shape =
    Typed(&[("text", &[]), ("json_object", &[]), ("json_schema", &[("json_schema", SCHEMA)])]);

const SCHEMA: Shape =
    Object(&[("name", Scalar), ("description", Scalar), ("schema", Schema), ("strict", Scalar)]);
