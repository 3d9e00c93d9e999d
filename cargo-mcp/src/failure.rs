//! The ways in which a command fails.

use std::fmt::Display;

use mcp_sdk::CallError;
use mcp_sdk::auth::AuthErrorKind;
use mcp_sdk::types::RpcError;

use crate::terminal::text;

/// What revisions before 2026-07-28 return for an unknown resource.
const RESOURCE_NOT_FOUND: i64 = -32002;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The command ran and its result is negative: a tool's error, a breaking change, a stale file.
    Negative(String),
    /// The command line or a file is wrong, or the server cannot be reached.
    Usage(String),
    /// Standard output is closed, as after `| head`.
    OutputClosed,
    Interrupted,
}

impl Failure {
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// The error for an unknown `name` of some `kind`. It suggests the nearest of `known`.
    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let hint = match find_similar(name, &known) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if known.is_empty() => "there are none".into(),
            None if known.len() > 20 => format!(
                "there are {}, such as {}",
                known.len(),
                known[..5].join(", ")
            ),
            None => format!("the choices are {}", known.join(", ")),
        };
        Self::Usage(text::escape_line(&format!(
            "there is no {kind} `{name}`; {hint}"
        )))
    }
}

/// The one of `known` that `name` may be a misspelling of.
pub(crate) fn find_similar<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let normalize = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let typed = normalize(name);
    let scored = known.iter().map(|known| {
        (
            strsim::normalized_damerau_levenshtein(&typed, &normalize(known)),
            *known,
        )
    });
    let (score, best) = scored.max_by(|left, right| left.0.total_cmp(&right.0))?;
    (score >= 0.6).then_some(best)
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        if let Some(sign_in_hint) = sign_in_hint(&error) {
            return Self::Usage(format!("{error}; {sign_in_hint}"));
        }
        let usage_error_codes = [
            RpcError::INVALID_PARAMS,
            RpcError::METHOD_NOT_FOUND,
            RESOURCE_NOT_FOUND,
        ];
        match &error {
            CallError::Rpc(rpc_error) if !usage_error_codes.contains(&rpc_error.code) => {
                Self::Negative(error.to_string())
            }
            CallError::Failed(_) | CallError::Cancelled => Self::Negative(error.to_string()),
            CallError::Timeout(after) => Self::Usage(format!(
                "the server sent nothing for {after:?}; allow more with --timeout"
            )),
            _ => Self::usage(error),
        }
    }
}

/// What to do about `error`, if a sign-in would help.
fn sign_in_hint(error: &CallError) -> Option<&'static str> {
    match error {
        CallError::Transport(rpc_error) if rpc_error.status() == Some(401) => {
            Some("sign in with `cargo mcp login URL`, or pass a token with -H")
        }
        CallError::Auth(error)
            if matches!(
                error.kind(),
                AuthErrorKind::SignInRequired | AuthErrorKind::Untrusted
            ) =>
        {
            Some("sign in with `cargo mcp login URL`, which accepts scopes with --scope")
        }
        _ => None,
    }
}

impl From<mcp_codegen::Error> for Failure {
    fn from(error: mcp_codegen::Error) -> Self {
        Self::usage(error)
    }
}
