//! The model APIs, with the tool definition and the media types that each accepts.

use mcp_sdk::types::JsonObject;
use serde_json::{Value, json};

pub(super) const PDF: &str = "application/pdf";

/// A model's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// OpenAI's Chat Completions, which many other providers also serve.
    OpenAiChat,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::OpenAiChat,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
    ];

    pub(super) fn define_tool(
        self,
        name: &str,
        description: Option<&str>,
        schema: JsonObject,
    ) -> Value {
        let schema = Value::Object(schema);
        let mut tool = json!({"name": name});
        if let Some(description) = description.filter(|text| !text.is_empty()) {
            tool["description"] = description.into();
        }
        match self {
            Self::OpenAiChat => {
                tool["parameters"] = schema;
                return json!({"type": "function", "function": tool});
            }
            Self::OpenAiResponses => {
                tool["type"] = "function".into();
                tool["parameters"] = schema;
                // If this is unset, the API may apply strict mode, in which no argument is optional.
                tool["strict"] = false.into();
            }
            Self::Anthropic => tool["input_schema"] = schema,
            // `parameters` accepts only a subset of OpenAPI.
            Self::Gemini => tool["parametersJsonSchema"] = schema,
        }
        tool
    }

    /// The API's name for `mime_type`, if it accepts that type in a tool result.
    pub(super) fn find_media_type(self, mime_type: &str) -> Option<&'static str> {
        let essence = mime_type.split(';').next().unwrap_or_default();
        let accepts_audio = self == Self::OpenAiResponses;
        Some(match essence.trim().to_ascii_lowercase().as_str() {
            PDF => PDF,
            "image/png" => "image/png",
            "image/jpeg" | "image/jpg" => "image/jpeg",
            "image/webp" => "image/webp",
            "image/gif" if self != Self::Gemini => "image/gif",
            "audio/wav" | "audio/wave" | "audio/x-wav" | "audio/vnd.wave" if accepts_audio => {
                "audio/wav"
            }
            "audio/mpeg" | "audio/mp3" if accepts_audio => "audio/mpeg",
            "audio/mp4" | "audio/m4a" | "audio/x-m4a" if accepts_audio => "audio/mp4",
            "audio/webm" if accepts_audio => "audio/webm",
            "audio/ogg" if accepts_audio => "audio/ogg",
            _ => return None,
        })
    }
}
