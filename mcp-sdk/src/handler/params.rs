//! Decodes a request's `params`, with errors that name the invalid member.

use mcp_types::RpcError;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::call::input_requests::InputResponses;
use mcp_protocol::envelope::{Request, truncate_for_error};
use mcp_protocol::json::for_each_member;
use mcp_schema as schema;

/// Bounds the memory of a decoded map, whose entries take many times the size of their text.
const MAX_ENTRIES: usize = 1024;

/// Rejects `object` if its member `key` is a string, or a map with too many entries to decode.
pub(crate) fn check_entry_count(object: &str, key: &str) -> Result<(), RpcError> {
    let (mut count, mut is_string) = (0, false);
    for_each_member(object, &mut |name, map| {
        if name == key {
            is_string |= map.starts_with('"');
            for_each_member(map, &mut |_, _| count += 1);
        }
    });
    // serde's error would quote the entire string.
    if is_string {
        return Err(RpcError::invalid_params(format!(
            "`{key}` must be an object"
        )));
    }
    if count > MAX_ENTRIES {
        let message = format!("`{key}` has more than {MAX_ENTRIES} entries");
        return Err(RpcError::invalid_params(message));
    }
    Ok(())
}

/// The `inputResponses` and `requestState` of a retry.
pub(crate) struct RetryParams {
    pub(crate) answers: InputResponses,
    pub(crate) state: Option<String>,
}

impl RetryParams {
    pub(crate) fn decode(request: &Request) -> Result<Self, RpcError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            input_responses: Option<InputResponses>,
            request_state: Option<String>,
        }
        check_entry_count(request.raw_params(), "inputResponses")?;
        let params: Params = decode_params(request)?;
        let answers = params.input_responses.unwrap_or_default();
        match answers
            .iter()
            .find(|(_, response)| !response.as_str().starts_with('{'))
        {
            Some((key, _)) => Err(RpcError::invalid_params(format!(
                "`inputResponses[{:?}]` must be an object",
                truncate_for_error(key)
            ))),
            None => Ok(Self {
                answers,
                state: params.request_state,
            }),
        }
    }
}

/// Decodes the parameters of `request` as `T`.
pub(crate) fn decode_params<T: DeserializeOwned>(request: &Request) -> Result<T, RpcError> {
    let text = request.raw_params();
    serde_json::from_str(text).map_err(|error| {
        let reason = truncate_for_error(&schema::describe_serde_error(text, &error));
        RpcError::invalid_params(format!("invalid params: {reason}"))
    })
}
