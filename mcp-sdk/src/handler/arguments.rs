//! Decodes a call's arguments into the parameter types of its function.

use std::fmt;

use mcp_protocol::envelope::truncate_for_error;
use mcp_protocol::header::{self, Param};
use mcp_protocol::revision::Revision;
use mcp_schema::{DecodeOptions, Validator, get_validator_parts, normalize_arguments};
use mcp_types::RpcError;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::descriptor::Descriptor;
use super::listing::Listing;
use super::outcome::Outcome;
use super::output::failure;
use super::output::resource::not_found;

/// Validates and deserializes the call's arguments. The error is the response that rejects them.
pub fn arguments<T: DeserializeOwned>(cx: &Context) -> Result<T, Outcome> {
    let descriptor = cx
        .descriptor()
        .ok_or_else(|| RpcError::internal("this request has no arguments"))?;
    (descriptor.input)
        .decode(cx.raw_arguments(), get_decode_options(cx, descriptor))
        .map_err(|error| reject_arguments(cx, descriptor, &error))
}

impl Context {
    /// Decodes arguments that a custom method has among its parameters, by the rules of a tool.
    ///
    /// Unlike [`Validator::decode`], it follows `Server::strict_arguments` and
    /// `Server::allow_unknown_arguments`. If the caller must send `Mcp-Param-*` headers, it compares
    /// each with its `x-mcp-header` property. The error is invalid params, or a header mismatch.
    pub fn decode_arguments<T: DeserializeOwned + JsonSchema>(
        &self,
        validator: &Validator<T>,
        json: &str,
    ) -> Result<T, RpcError> {
        let to_rpc_error = |error| RpcError::invalid_params(format!("invalid arguments: {error}"));
        let json = normalize_arguments(json).map_err(to_rpc_error)?;
        let (input, header_params) = get_validator_parts(validator);
        let options = get_server_options(self, header_params);
        header::check_params(self.headers(), options.header_params, &json)?;
        input.decode(&json, options).map_err(to_rpc_error)
    }
}

/// The options of a tool with default attributes, on this server and for this caller.
fn get_server_options<'a>(cx: &Context, header_params: &'a [Param]) -> DecodeOptions<'a> {
    let environment = cx.environment();
    DecodeOptions {
        coerces: !environment.strict,
        text_can_be_absent: false,
        allows_unknown_keys: environment.allows_unknown_arguments,
        header_params: if cx.caller().has_header_params {
            header_params
        } else {
            &[]
        },
    }
}

fn get_decode_options<'a>(cx: &Context, descriptor: &'a Descriptor) -> DecodeOptions<'a> {
    let mut options = get_server_options(cx, &descriptor.headers);
    match &descriptor.listing {
        Listing::Tool(tool) => {
            // An `id` of "" that became `None` could turn a delete of one row into one of all rows.
            let hints = tool.annotations.as_ref();
            options.text_can_be_absent =
                hints.is_some_and(|hints| hints.read_only_hint == Some(true));
            options.allows_unknown_keys |= descriptor.allows_unknown_arguments;
        }
        // The arguments of prompts and resources are always strings, so they are always coerced.
        Listing::Prompt(_) => (options.coerces, options.text_can_be_absent) = (true, true),
        Listing::Resource(_) | Listing::Template(_) => options = DecodeOptions::FORM,
        // A method's params include `_meta`, and the fields of later revisions of its extension.
        Listing::Method { .. } => options.allows_unknown_keys = true,
    }
    options
}

fn reject_arguments(cx: &Context, descriptor: &Descriptor, error: &dyn fmt::Display) -> Outcome {
    let message = format!(
        "invalid arguments for `{}`: {error}",
        truncate_for_error(cx.label())
    );
    match descriptor.listing {
        Listing::Tool(_) if cx.protocol_version().reports_bad_arguments_to_model() => {
            failure::from_message(cx, &message)
        }
        Listing::Template(_) => not_found(cx.protocol_version(), cx.name(), Some(&message)).into(),
        _ => RpcError::invalid_params(message).into(),
    }
}
