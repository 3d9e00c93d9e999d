//! Content blocks, alone or together with a typed value.

use mcp_types::{
    AudioContent, ContentBlock, EmbeddedResource, ImageContent, ResourceLink, TextContent,
};

/// A tool's typed value, with an image, a link or text as additional content.
///
/// The value is the structured content, and `T` gives the output schema. The value's JSON is also
/// the first text block, unless the tool adds text and the revision has structured
/// content. The typed client gets the value and the tool's own blocks.
///
/// ```
/// use mcp_sdk::types::ResourceLink;
/// use mcp_sdk::{WithContent, mcp_tool};
///
/// /// Counts the open issues.
/// #[mcp_tool]
/// fn count() -> WithContent<u32> {
///     WithContent::new(3)
///         .with_text("Three issues are open.")
///         .with(ResourceLink::new("issues://open", "open"))
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct WithContent<T> {
    value: T,
    content: Vec<ContentBlock>,
}

impl<T> WithContent<T> {
    /// `value`, with no content yet.
    pub fn new(value: T) -> Self {
        Self {
            value,
            content: Vec::new(),
        }
    }

    /// Adds a block, such as an `ImageContent` or a `ResourceLink`.
    #[must_use]
    pub fn with(mut self, block: impl Into<ContentBlock>) -> Self {
        self.content.push(block.into());
        self
    }

    /// Adds text for the model, which replaces the value's JSON.
    #[must_use]
    pub fn with_text(self, text: impl Into<String>) -> Self {
        self.with(ContentBlock::text(text))
    }

    /// The typed value.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The blocks, in the order in which they were added.
    pub fn content(&self) -> &[ContentBlock] {
        &self.content
    }

    /// The value and the blocks.
    pub fn into_parts(self) -> (T, Vec<ContentBlock>) {
        (self.value, self.content)
    }
}

/// Any number of blocks: one, or a `Vec` or an `Option` of content.
#[cfg_attr(not(feature = "server"), allow(dead_code))]
pub trait Content: Sized {
    fn append_to(self, blocks: &mut Vec<ContentBlock>);

    /// Reads the next such value, skipping blocks of other kinds. The error is the missing type's name.
    fn read_from(blocks: &mut std::vec::IntoIter<ContentBlock>) -> Result<Self, &'static str>;
}

impl<T: Content> Content for Option<T> {
    fn append_to(self, blocks: &mut Vec<ContentBlock>) {
        self.into_iter()
            .for_each(|content| content.append_to(blocks));
    }

    fn read_from(blocks: &mut std::vec::IntoIter<ContentBlock>) -> Result<Self, &'static str> {
        Ok((blocks.len() > 0)
            .then(|| T::read_from(blocks).ok())
            .flatten())
    }
}

impl<T: Content> Content for Vec<T> {
    fn append_to(self, blocks: &mut Vec<ContentBlock>) {
        self.into_iter()
            .for_each(|content| content.append_to(blocks));
    }

    fn read_from(blocks: &mut std::vec::IntoIter<ContentBlock>) -> Result<Self, &'static str> {
        Ok(std::iter::from_fn(|| <Option<T> as Content>::read_from(blocks).ok()?).collect())
    }
}

macro_rules! block {
    ($($type:ty: $pattern:pat => $block:ident,)*) => {$(
        impl Content for $type {
            fn append_to(self, blocks: &mut Vec<ContentBlock>) {
                blocks.push(self.into());
            }

            #[allow(unreachable_patterns, reason = "any block is a `ContentBlock`")]
            fn read_from(blocks: &mut std::vec::IntoIter<ContentBlock>) -> Result<Self, &'static str> {
                let block = blocks.find_map(|block| match block {
                    $pattern => Some($block),
                    _ => None,
                });
                block.ok_or(stringify!($type))
            }
        }
    )*};
}

block! {
    ContentBlock: block => block,
    TextContent: ContentBlock::Text(block) => block,
    ImageContent: ContentBlock::Image(block) => block,
    AudioContent: ContentBlock::Audio(block) => block,
    ResourceLink: ContentBlock::ResourceLink(block) => block,
    EmbeddedResource: ContentBlock::Resource(block) => block,
}
