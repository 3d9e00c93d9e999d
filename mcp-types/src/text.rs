//! Shortcuts for the commonest content, which is plain text.

use crate::{
    AudioContent, CallToolResult, ContentBlock, CreateMessageResult, ImageContent, PromptMessage,
    Role, SamplingContent, SamplingMessage, SamplingMessageContentBlock, TextContent,
    ToolResultContent, ToolUseContent,
};

impl ContentBlock {
    /// A block of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(TextContent::new(text))
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(content) => Some(&content.text),
            _ => None,
        }
    }
}

impl SamplingMessageContentBlock {
    /// A block of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(TextContent::new(text))
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(content) => Some(&content.text),
            _ => None,
        }
    }
}

impl SamplingContent {
    /// The blocks, whether there is one or a list.
    pub fn blocks(&self) -> &[SamplingMessageContentBlock] {
        match self {
            Self::One(block) => std::slice::from_ref(block),
            Self::Many(blocks) => blocks,
        }
    }
}

/// Converts each source to the target by way of a function.
macro_rules! convert {
    ($($source:ty),* => $target:ty, $function:expr) => {$(
        impl From<$source> for $target {
            fn from(value: $source) -> Self {
                $function(value)
            }
        }
    )*};
}

convert!(String, &str => ContentBlock, Self::text);
convert!(String, &str => SamplingMessageContentBlock, Self::text);
convert!(
    String, &str, TextContent, ImageContent, AudioContent, ToolUseContent, ToolResultContent
        => SamplingContent, |block| Self::One(SamplingMessageContentBlock::from(block))
);

impl PromptMessage {
    /// A turn of the user's.
    pub fn user(content: impl Into<ContentBlock>) -> Self {
        Self::new(Role::User, content)
    }

    /// A turn of the model's.
    pub fn assistant(content: impl Into<ContentBlock>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

impl SamplingMessage {
    /// A turn of the user's.
    pub fn user(content: impl Into<SamplingContent>) -> Self {
        Self::new(Role::User, content)
    }

    /// A turn of the model's.
    pub fn assistant(content: impl Into<SamplingContent>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

impl CallToolResult {
    /// The text blocks, joined by newlines. Other blocks are skipped.
    pub fn text(&self) -> String {
        let texts: Vec<_> = self
            .content
            .iter()
            .filter_map(ContentBlock::as_text)
            .collect();
        texts.join("\n")
    }
}

impl CreateMessageResult {
    /// The text blocks, joined by newlines. Other blocks are skipped.
    pub fn text(&self) -> String {
        let texts: Vec<_> = self
            .content
            .blocks()
            .iter()
            .filter_map(|block| block.as_text())
            .collect();
        texts.join("\n")
    }
}
