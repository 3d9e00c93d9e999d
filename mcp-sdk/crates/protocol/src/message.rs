//! Untyped messages, for code that handles methods that it has no types for.

pub use crate::payload::Payload;

/// A request or a notification without its envelope. The SDK assigns and matches the ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    method: String,
    params: Payload,
}

impl Message {
    /// A message for `method`.
    pub fn new(method: impl Into<String>, params: Payload) -> Self {
        Self {
            method: method.into(),
            params,
        }
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The parameters; `{}` if the message has none.
    pub fn params(&self) -> &Payload {
        &self.params
    }

    /// The parameters, mutably.
    pub fn params_mut(&mut self) -> &mut Payload {
        &mut self.params
    }

    /// Consumes the message, and returns its parameters.
    pub fn into_params(self) -> Payload {
        self.params
    }
}
