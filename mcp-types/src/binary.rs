//! Shortcuts for binary content, which is encoded in Base64.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use base64::{alphabet, engine::DecodePaddingMode};

use crate::{AudioContent, BlobResourceContents, ImageContent};

impl ImageContent {
    /// An image from the bytes of its file.
    pub fn from_bytes(bytes: impl AsRef<[u8]>, mime_type: impl Into<String>) -> Self {
        Self::new(STANDARD.encode(bytes), mime_type)
    }

    /// The bytes of the image's file, or `None` if `data` is not Base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        decode(&self.data)
    }
}

impl AudioContent {
    /// A sound from the bytes of its file.
    pub fn from_bytes(bytes: impl AsRef<[u8]>, mime_type: impl Into<String>) -> Self {
        Self::new(STANDARD.encode(bytes), mime_type)
    }

    /// The bytes of the sound's file, or `None` if `data` is not Base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        decode(&self.data)
    }
}

impl BlobResourceContents {
    /// The contents of the resource at `uri`, from its bytes.
    pub fn from_bytes(uri: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::new(uri, STANDARD.encode(bytes))
    }

    /// The resource's bytes, or `None` if `blob` is not Base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        decode(&self.blob)
    }
}

/// Some encoders omit the padding, and some break their lines.
fn decode(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let unbroken = || text.split_ascii_whitespace().collect::<String>();
    (LENIENT.decode(text).or_else(|_| LENIENT.decode(unbroken()))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_travel_as_base64_and_come_back() {
        let image = ImageContent::from_bytes([0, 255, 254, 1], "image/png");
        assert_eq!(image.data, "AP/+AQ==");
        for data in ["AP/+AQ==", "AP/+AQ", "AP/+\r\nAQ==\n"] {
            let bytes = AudioContent::new(data, "audio/wav").to_bytes();
            assert_eq!(bytes, Some(vec![0, 255, 254, 1]), "{data:?}");
        }
        assert_eq!(
            BlobResourceContents::new("a:b", "not base64!").to_bytes(),
            None
        );
    }
}
