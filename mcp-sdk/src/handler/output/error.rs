//! Extracts the text, the causes and the typed payload of a function's error.

use std::any::{Any, type_name};
use std::borrow::Cow;
use std::error::Error;
use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use mcp_types::RpcError;

use super::error_traits::{ToRpcError, ToolError};
use super::redact::redact_urls;
use mcp_protocol::json;

/// A chain of causes can be cyclic.
const MAX_CAUSES: usize = 32;

/// What is known about a function's error, independent of its type.
#[derive(Default)]
pub struct ErrorReport {
    pub(crate) text: String,
    /// `text` followed by its causes, if they add information.
    pub(crate) chain: Option<String>,
    /// The JSON of a [`ToolError`].
    pub(crate) payload: Option<Vec<u8>>,
    /// The JSON-RPC error that is sent instead of `text`.
    pub(crate) protocol: Option<RpcError>,
}

impl ErrorReport {
    /// URLs are redacted in the causes, and in the error itself unless `is_verbatim`.
    fn new(error: &dyn Display, cause: Option<&dyn Error>, is_verbatim: bool) -> Self {
        let redact = |text: String| {
            if is_verbatim {
                text
            } else {
                redact_urls(&text)
            }
        };
        let text = redact(error.to_string());
        // A type that is only `Display` may print its causes with `{:#}`, as anyhow's does.
        let mut chain = cause.map_or_else(|| redact(format!("{error:#}")), |_| text.clone());
        let causes = std::iter::successors(cause, |&cause| cause.source());
        for cause in causes.take(MAX_CAUSES) {
            let cause = redact_urls(&cause.to_string());
            if !chain.ends_with(&cause) {
                chain = format!("{chain}: {cause}");
            }
        }
        Self {
            chain: Some(chain).filter(|chain| *chain != text),
            text,
            ..Self::default()
        }
    }

    /// For a closure's error, whose traits no macro has inspected.
    pub(crate) fn from_any<E: Display + 'static>(error: &E) -> Self {
        let any = error as &dyn Any;
        let boxed = any.downcast_ref::<Box<dyn Error + Send + Sync>>();
        let cause = boxed.and_then(|error| error.source());
        describe_error(error, None, any.downcast_ref().cloned(), cause)
    }
}

/// Whether the text of an `E` was written by the function's author, and so is sent verbatim.
///
/// Names are compared because `TypeId` needs `'static`, and a trait bound would not be detected
/// for the associated error type of a generic block.
fn is_authored_text<E>() -> bool {
    let authored = [
        type_name::<String>(),
        type_name::<&str>(),
        type_name::<Box<str>>(),
        type_name::<Arc<str>>(),
        type_name::<Cow<'_, str>>(),
        type_name::<RpcError>(),
    ];
    authored.contains(&type_name::<E>())
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of an MCP function",
    note = "implement `Display` for it: that text is sent to the caller"
)]
pub trait DisplayError {
    fn display(&self) -> &dyn Display;
}

#[diagnostic::do_not_recommend]
impl<E: Display> DisplayError for E {
    fn display(&self) -> &dyn Display {
        self
    }
}

pub fn describe_error<E: DisplayError>(
    error: &E,
    payload: Option<Vec<u8>>,
    protocol: Option<RpcError>,
    cause: Option<&dyn Error>,
) -> ErrorReport {
    let is_verbatim = payload.is_some() || is_authored_text::<E>();
    ErrorReport {
        payload,
        protocol,
        ..ErrorReport::new(error.display(), cause, is_verbatim)
    }
}

/// Detects an error's traits by autoref specialization. On a `&Inspect`, method resolution prefers
/// an inherent method, then [`InspectDeref`]'s, then [`InspectFallback`]'s. Unlike a `Probe`
/// constant, this works for a generic type too.
pub struct Inspect<'a, E>(pub &'a E);

impl<E: ToolError> Inspect<'_, E> {
    pub fn mcp_payload(&self) -> Option<Vec<u8>> {
        let mut payload = Vec::new();
        json::write_finite(&mut payload, self.0)
            .is_ok()
            .then_some(payload)
    }
}

impl<E: ToRpcError> Inspect<'_, E> {
    pub fn mcp_protocol(&self) -> Option<RpcError> {
        self.0.to_rpc_error()
    }
}

impl<'a, E: Error> Inspect<'a, E> {
    pub fn mcp_cause(&self) -> Option<&'a (dyn Error + 'static)> {
        self.0.source()
    }
}

/// For `anyhow::Error`, `Box<dyn Error>` and other types that dereference to an `Error` but do not
/// implement it.
pub trait InspectDeref<'a> {
    fn mcp_cause(&self) -> Option<&'a (dyn Error + 'static)>;
}

impl<'a, E: Deref<Target: Error>> InspectDeref<'a> for Inspect<'a, E> {
    fn mcp_cause(&self) -> Option<&'a (dyn Error + 'static)> {
        E::deref(self.0).source()
    }
}

pub trait InspectFallback {
    fn mcp_payload(&self) -> Option<Vec<u8>> {
        None
    }

    fn mcp_protocol(&self) -> Option<RpcError> {
        None
    }

    fn mcp_cause(&self) -> Option<&'static (dyn Error + 'static)> {
        None
    }
}

impl<E> InspectFallback for &Inspect<'_, E> {}
