//! A JSON object that is kept as text.
//!
//! The functions that take unvalidated JSON text are not methods, because `Payload` is public API.

use std::fmt;
use std::str::FromStr;

use mcp_types::JsonObject;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json;

/// The `params` or the `result` of a message: a JSON object, kept as its text.
///
/// Members are decoded on demand, and unmodified ones keep their text: unknown members, their
/// order, and numbers of any size.
///
/// ```
/// # mod mcp_sdk { pub use mcp_protocol::message; }
/// use mcp_sdk::message::Payload;
///
/// let mut params: Payload = r#"{"query": "lamp", "limit": 3}"#.parse()?;
/// assert_eq!(params.get::<u32>("limit"), Some(3));
/// params.remove("limit");
/// params.insert_meta("com.example/tenant", "acme");
/// assert_eq!(params.as_str(), r#"{"query":"lamp","_meta":{"com.example/tenant":"acme"}}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Payload(String);

impl Payload {
    /// The empty object.
    pub fn new() -> Self {
        Self("{}".to_owned())
    }

    /// Serializes `value`. Fails unless it is a JSON object.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, serde_json::Error> {
        let mut out = Vec::with_capacity(128);
        json::try_write_value(&mut out, value)?;
        from_json(String::from_utf8(out).unwrap_or_default())
    }

    /// The JSON text, on one line.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Deserializes the object as a `T`.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, serde_json::Error> {
        serde_json::from_str(&self.0)
    }

    /// The member `key`, if it is present and is a `T`. `T` can be another `Payload`, or a
    /// `&RawValue`.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        serde_json::from_str(json::find_member(&self.0, key)?).ok()
    }

    /// Sets the member `key`.
    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        set_raw_member(self, key, Some(&value.into().to_string()));
    }

    /// Sets the member `key` to any value that serializes, such as another `Payload`, which then
    /// keeps its text.
    pub fn try_insert(
        &mut self,
        key: &str,
        value: &(impl Serialize + ?Sized),
    ) -> Result<(), serde_json::Error> {
        set_raw_member(self, key, Some(&serde_json::to_string(value)?));
        Ok(())
    }

    /// This payload, with the member `key` set.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.insert(key, value);
        self
    }

    /// Removes the member `key`, if it is present.
    pub fn remove(&mut self, key: &str) {
        set_raw_member(self, key, None);
    }

    /// The entry `key` of `_meta`, if it is present and is a `T`.
    pub fn meta<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        serde_json::from_str(json::find_path(&self.0, &["_meta", key])?).ok()
    }

    /// Sets the entry `key` of `_meta`, and keeps the others.
    pub fn insert_meta(&mut self, key: &str, value: impl Into<Value>) {
        set_raw_meta(self, key, &value.into().to_string());
    }

    /// Removes the entry `key` of `_meta`, and `_meta` itself if nothing is left in it.
    pub fn remove_meta(&mut self, key: &str) {
        if let Some(mut meta) = self.get::<Self>("_meta") {
            meta.remove(key);
            set_raw_member(
                self,
                "_meta",
                Some(meta.as_str()).filter(|rest| *rest != "{}"),
            );
        }
    }
}

/// Wraps `json`, which must be valid JSON. Fails unless it is an object.
pub fn from_json(json: String) -> Result<Payload, serde_json::Error> {
    match json.starts_with('{') {
        true => Ok(from_valid_json(json)),
        false => Err(serde::de::Error::custom("a payload must be a JSON object")),
    }
}

/// Wraps `json`, which must be a valid JSON object with no surrounding whitespace.
pub fn from_valid_json(mut json: String) -> Payload {
    // Transports frame messages by lines, and a line break in valid JSON is only whitespace.
    if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
        json.retain(|character| !matches!(character, '\n' | '\r'));
    }
    Payload(json)
}

/// A substring search, which is much faster than a scan. A key may also be written with escapes.
fn may_contain_key(payload: &Payload, key: &str) -> bool {
    payload.0.contains(key) || payload.0.contains('\\')
}

/// Sets the member `key` of `_meta` to the JSON text `value`.
pub fn set_raw_meta(payload: &mut Payload, key: &str, value: &str) {
    let meta = may_contain_key(payload, "_meta").then(|| payload.get("_meta"));
    let mut meta: Payload = meta.flatten().unwrap_or_default();
    set_raw_member(&mut meta, key, Some(value));
    set_raw_member(payload, "_meta", Some(meta.as_str()));
}

/// Sets the member `key` to the JSON text `value`, or removes it for `None`. An existing member
/// keeps its position, and its duplicates are removed.
pub fn set_raw_member(payload: &mut Payload, key: &str, mut value: Option<&str>) {
    let object = payload.as_str();
    let mut out = Vec::with_capacity(object.len() + key.len() + value.map_or(0, str::len) + 6);
    let may_exist = may_contain_key(payload, key);
    if !may_exist && object.contains('"') {
        out.extend_from_slice(&object.as_bytes()[..object.len() - 1]);
    }
    let mut write_member = |name: &str, value: &str| {
        out.push(if out.is_empty() { b'{' } else { b',' });
        json::write_short_string(&mut out, name);
        out.push(b':');
        out.extend_from_slice(value.as_bytes());
    };
    if may_exist {
        for (name, existing) in json::members(object) {
            if let Some(value) = if name == key {
                value.take()
            } else {
                Some(existing)
            } {
                write_member(&name, value);
            }
        }
    }
    if let Some(value) = value {
        write_member(key, value);
    }
    out.extend_from_slice(if out.is_empty() { b"{}" } else { b"}" });
    *payload = from_valid_json(String::from_utf8(out).unwrap_or_default());
}

impl Default for Payload {
    fn default() -> Self {
        Self::new()
    }
}

impl From<JsonObject> for Payload {
    fn from(object: JsonObject) -> Self {
        Self(Value::Object(object).to_string())
    }
}

impl FromStr for Payload {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = self.decode().map_err(S::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        from_json(json.into()).map_err(D::Error::custom)
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_keeps_the_order_and_the_text_of_other_members() {
        let mut payload: Payload = "{\"z\": 1e400,\r\n \"a\": {\"y\":1, \"x\":2}, \"k\": 1}"
            .parse()
            .unwrap();
        payload.insert("k", "two\nlines");
        payload.insert("q\"", true);
        assert_eq!(
            payload.as_str(),
            r#"{"z":1e400,"a":{"y":1, "x":2},"k":"two\nlines","q\"":true}"#
        );
    }

    #[test]
    fn a_repeated_or_escaped_name_is_one_member() {
        let mut payload: Payload = r#"{"name":1,"\ud800":0,"n\u0061me":2}"#.parse().unwrap();
        assert_eq!(payload.get("name"), Some(2));
        payload.remove("name");
        assert_eq!(payload.get::<u8>("name"), None);
    }

    #[test]
    fn removing_the_last_entry_of_meta_removes_meta() {
        let mut payload = Payload::new();
        payload.insert_meta("a", 1);
        payload.insert_meta("b", 2);
        payload.remove_meta("a");
        assert_eq!(payload.meta("b"), Some(2));
        payload.remove_meta("b");
        assert_eq!(payload, Payload::new());
    }

    #[test]
    fn only_an_object_is_a_payload() {
        assert!(Payload::encode(&[1]).is_err());
        assert!(" null".parse::<Payload>().is_err());
        assert!(" {} ".parse::<Payload>().is_ok());
    }
}
