//! The arguments of a call, serialized as they are added.

use mcp_protocol::json::find_member;
use mcp_protocol::message::Payload;
use mcp_protocol::{json, payload};
use mcp_types::JsonObject;
use serde::Serialize;
use serde_json::Value;

use super::parse::parse;
use crate::client::error::ClientError;

/// A JSON object under construction. An error is kept, and surfaces when the call is awaited.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Arguments {
    /// The members, without the braces around them.
    members: Vec<u8>,
    error: Option<String>,
}

impl Arguments {
    /// No arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument.
    pub fn arg<T: Serialize>(mut self, name: &str, value: &T) -> Self {
        if self.members.is_empty() {
            self.members.reserve(128);
        } else {
            self.members.push(b',');
        }
        json::write_short_string(&mut self.members, name);
        self.members.push(b':');
        if let Err(error) = json::write_finite(&mut self.members, value) {
            self.error
                .get_or_insert(format!("cannot serialize the argument `{name}`: {error}"));
        }
        self
    }

    /// Adds an argument unless it is `None`.
    pub fn optional<T: Serialize>(self, name: &str, value: &Option<T>) -> Self {
        match value {
            Some(value) => self.arg(name, value),
            None => self,
        }
    }

    /// The fields of `value`, which must serialize as an object. A unit is no arguments.
    pub fn whole<T: Serialize>(value: &T) -> Self {
        let mut text = Vec::with_capacity(128);
        let error = match (json::write_finite(&mut text, value), text.as_slice()) {
            (Ok(()), [b'{', members @ .., b'}']) => {
                let members = members.trim_ascii().to_vec();
                return Self {
                    members,
                    error: None,
                };
            }
            (Ok(()), b"null") => None,
            (Ok(()), _) => Some("the arguments must serialize as a JSON object".to_owned()),
            (Err(error), _) => Some(format!("cannot serialize the arguments: {error}")),
        };
        let members = Vec::new();
        Self { members, error }
    }

    /// Adds the fields of `value`, as [`whole`](Self::whole) takes them.
    pub fn flatten<T: Serialize>(mut self, value: &T) -> Self {
        let fields = Self::whole(value);
        if !(self.members.is_empty() || fields.members.is_empty()) {
            self.members.push(b',');
        }
        self.members.extend(fields.members);
        self.error = self.error.or(fields.error);
        self
    }

    /// The members of `object`, which is the text of a JSON object on one line.
    pub(crate) fn from_object(object: &str) -> Self {
        let members = object.get(1..object.len() - 1).unwrap_or_default();
        Self {
            members: members.trim_ascii().into(),
            error: None,
        }
    }

    /// Adds a member whose value is JSON text on one line.
    pub(crate) fn push_json(&mut self, name: &str, value: &str) {
        self.members
            .reserve((name.len() + value.len() + 4).max(256));
        if !self.members.is_empty() {
            self.members.push(b',');
        }
        json::write_short_string(&mut self.members, name);
        self.members.push(b':');
        self.members.extend_from_slice(value.as_bytes());
    }

    pub(crate) fn into_payload(self) -> Result<Payload, ClientError> {
        self.check()?;
        let object = [b"{", self.members(), b"}"].concat();
        Ok(payload::from_valid_json(
            String::from_utf8(object).unwrap_or_default(),
        ))
    }

    pub(crate) fn check(&self) -> Result<(), ClientError> {
        match &self.error {
            Some(error) => Err(ClientError::Invalid(error.clone())),
            None => Ok(()),
        }
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        (self.clone().into_payload())
            .is_ok_and(|object| find_member(object.as_str(), name).is_some())
    }

    pub(crate) fn members(&self) -> &[u8] {
        &self.members
    }

    pub(crate) fn to_object(&self) -> Result<JsonObject, ClientError> {
        parse(self.clone().into_payload()?.as_str()).map_err(|error| {
            ClientError::Invalid(format!("invalid arguments: {}", error.summary()))
        })
    }

    /// Converts the arguments for a prompt: non-strings become their JSON text, and nulls are
    /// omitted.
    pub(crate) fn into_strings(self) -> Self {
        let object = match self.to_object() {
            Ok(object) => object,
            Err(error) => {
                let error = Some(error.to_string());
                return Self { error, ..self };
            }
        };
        object
            .iter()
            .fold(Self::new(), |strings, (name, value)| match value {
                Value::Null => strings,
                Value::String(text) => strings.arg(name, text),
                other => strings.arg(name, &other.to_string()),
            })
    }
}
