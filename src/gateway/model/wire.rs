//! The three wire formats: the routes and JSON shapes in which providers take requests.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::values::Profile;
pub use crate::values::Wire;

/// Whose Chat Completions a server has: OpenAI's own, or an imitation with fewer members.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    OpenAi,
    Compatible,
}

impl Wire {
    /// The member of a request that limits output. OpenAI's reasoning models refuse the older name,
    /// and some compatible servers know no other.
    pub fn token_limit(self, dialect: Dialect) -> &'static str {
        match self {
            Self::Chat if dialect == Dialect::OpenAi => "max_completion_tokens",
            Self::Chat | Self::Messages => "max_tokens",
            Self::Responses => "max_output_tokens",
        }
    }

    pub fn of(profile: Profile) -> &'static [Self] {
        match profile {
            Profile::OpenAi => &[Self::Chat, Self::Responses],
            Profile::Anthropic => &[Self::Messages],
        }
    }

    /// The other format of the same profile, if it has one.
    pub fn alternative(self) -> Option<Self> {
        match self {
            Self::Chat => Some(Self::Responses),
            Self::Responses => Some(Self::Chat),
            Self::Messages => None,
        }
    }

    /// What the provider's SDK appends to a base URL. OpenAI's has the version in it already.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Messages => "/v1/messages",
        }
    }

    /// Whether a stream that ends after this event is whole.
    pub fn is_last(self, event: &Value) -> bool {
        let kind = event["type"].as_str().unwrap_or_default();
        match self {
            Self::Chat => event["choices"][0]["finish_reason"].is_string(),
            Self::Responses => matches!(kind, "response.completed" | "response.incomplete"),
            Self::Messages => kind == "message_stop",
        }
    }

    /// An error as this format's clients expect one.
    pub fn error(self, status: StatusCode, message: &str) -> Response {
        self.coded_error(status, message, None)
    }

    /// OpenAI's clients tell by `code` when to shorten a conversation.
    pub fn coded_error(self, status: StatusCode, message: &str, code: Option<&str>) -> Response {
        let kind = match (status.as_u16(), self) {
            (429, _) => "rate_limit_error",
            (..500, _) => "invalid_request_error",
            (529, Self::Messages) => "overloaded_error",
            (_, Self::Messages) => "api_error",
            _ => "server_error",
        };
        let body = match self {
            Self::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": code}}),
        };
        (status, Json(body)).into_response()
    }
}
