//! Converts between JSON text and values.

use std::sync::Arc;

use mcp_types::JsonObject;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A JSON value from a peer, kept as text, because a `Value` can be a hundred times larger. A clone
/// shares the text. The default is `null`.
#[derive(Clone, Debug, Default)]
pub struct JsonText(Arc<Box<RawValue>>);

impl JsonText {
    /// Serializes a value whose serialization cannot fail.
    pub fn from_value(value: &impl Serialize) -> Self {
        Self(Arc::new(
            serde_json::value::to_raw_value(value).unwrap_or_default(),
        ))
    }

    /// `json` must be valid JSON. Anything else becomes `null`.
    pub(crate) fn from_valid_json(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl From<&RawValue> for JsonText {
    fn from(json: &RawValue) -> Self {
        Self(Arc::new(json.to_owned()))
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::deserialize(deserializer).map(|json| Self(Arc::new(json)))
    }
}

/// Parses `bytes` as a `T`. It goes through `from_str`, so that serde monomorphizes `T` for only
/// one deserializer.
pub fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    serde_json::from_str(str::from_utf8(bytes).ok()?).ok()
}

/// Collects `members`. `Iterator::collect` would monomorphize a sort for each iterator type.
pub fn collect_object(members: impl IntoIterator<Item = (String, Value)>) -> JsonObject {
    let mut object = JsonObject::new();
    object.extend(members);
    object
}
