//! Which program runs an agent enclave, and which API it speaks to its model.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The program that drives the model inside an enclave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    #[default]
    Builtin,
    Copilot,
    Claude,
    Codex,
}

/// A provider's wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    OpenAi,
    Anthropic,
}

/// The format in which an engine talks to its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wire {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
}

impl Wire {
    /// Where the model proxy serves it.
    pub fn route(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }
}

impl Engine {
    pub const ALL: [Self; 4] = [Self::Builtin, Self::Copilot, Self::Claude, Self::Codex];

    pub fn name(self) -> &'static str {
        match self {
            Self::Builtin => "builtin",
            Self::Copilot => "copilot",
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// Refuses a wire format that the engine does not speak.
    pub fn check(self, profile: Profile) -> Result<(), String> {
        let needed = match (self, profile) {
            (Self::Claude, Profile::OpenAi) => "anthropic",
            (Self::Codex, Profile::Anthropic) => "openai",
            _ => return Ok(()),
        };
        Err(format!("the {self} engine needs `profile: {needed}`"))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Profile {
    pub fn default_for(engine: Engine, model: &str) -> Self {
        if engine == Engine::Claude || model.starts_with("claude-") {
            Self::Anthropic
        } else {
            Self::OpenAi
        }
    }
}
