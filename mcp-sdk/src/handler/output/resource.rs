//! Converts a resource's value to a result.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_types::{
    BlobResourceContents, ProtocolVersion, ReadResourceResult, ResourceContents, RpcError,
    TextResourceContents,
};
use serde::Serialize;
use serde_json::json;

use super::failure;
use crate::handler::context::Context;
use crate::handler::listing::Listing;
use crate::handler::outcome::Outcome;
use mcp_protocol::envelope::truncate_for_error;
use mcp_protocol::revision::Revision;
use mcp_protocol::{downgrade, json};

pub(crate) fn not_found(version: ProtocolVersion, uri: &str, reason: Option<&str>) -> RpcError {
    let message = reason.map_or_else(
        || format!("there is no resource {:?}", truncate_for_error(uri)),
        str::to_owned,
    );
    RpcError::new(downgrade::resource_not_found_code(version), message)
        .with_data(json!({"uri": uri}))
}

/// A value that a resource returns. `DIRECT` says whether it is [`DirectContents`] or JSON.
#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    note = "return a `String`, a `Vec<u8>` or `ResourceContents`, or derive `serde::Serialize` to send JSON"
)]
pub trait Contents<const DIRECT: bool> {
    const MIME_TYPE: Option<&'static str>;

    fn write(self, cx: &Context) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Contents<false> for T {
    const MIME_TYPE: Option<&'static str> = Some("application/json");

    fn write(self, cx: &Context) -> Outcome {
        let mut json = Vec::with_capacity(128);
        match json::write_finite(&mut json, &self) {
            Ok(()) => DirectContents::write(String::from_utf8(json).unwrap_or_default(), cx),
            Err(error) => failure::from_serialization_error(cx, &error),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: DirectContents> Contents<true> for T {
    const MIME_TYPE: Option<&'static str> = T::DEFAULT_MIME_TYPE;

    fn write(self, cx: &Context) -> Outcome {
        DirectContents::write(self, cx)
    }
}

/// A value that is sent without JSON serialization: text, bytes or a protocol type.
pub trait DirectContents {
    const DEFAULT_MIME_TYPE: Option<&'static str> = None;

    fn write(self, cx: &Context) -> Outcome;
}

impl DirectContents for ReadResourceResult {
    fn write(self, cx: &Context) -> Outcome {
        let mut result = downgrade::to_value(cx.protocol_version(), "ReadResourceResult", &self);
        if let Some(descriptor) = cx
            .descriptor()
            .filter(|_| cx.protocol_version().has_cache_hints())
        {
            if result["ttlMs"].is_null() {
                result["ttlMs"] = u64::try_from(descriptor.cache.as_millis())
                    .unwrap_or(u64::MAX)
                    .into();
            }
            let public = result["cacheScope"]
                .as_str()
                .map_or(descriptor.cache_public, |scope| scope == "public");
            result["cacheScope"] = if public && !descriptor.needs_principal() {
                "public"
            } else {
                "private"
            }
            .into();
        }
        Outcome(Ok(cx.replier().object(&result)))
    }
}

impl DirectContents for Vec<ResourceContents> {
    fn write(self, cx: &Context) -> Outcome {
        DirectContents::write(ReadResourceResult::new(self), cx)
    }
}

impl DirectContents for ResourceContents {
    fn write(self, cx: &Context) -> Outcome {
        DirectContents::write(vec![self], cx)
    }
}

fn get_mime_type(cx: &Context) -> Option<String> {
    match &cx.descriptor()?.listing {
        Listing::Resource(resource) => resource.mime_type.clone(),
        Listing::Template(template) => template.mime_type.clone(),
        _ => None,
    }
}

macro_rules! text {
    ($($type:ty),*) => {$(
        impl DirectContents for $type {
            const DEFAULT_MIME_TYPE: Option<&'static str> = Some("text/plain");

            fn write(self, cx: &Context) -> Outcome {
                let mut contents = TextResourceContents::new(cx.name(), self);
                contents.mime_type = get_mime_type(cx);
                DirectContents::write(ResourceContents::Text(contents), cx)
            }

        }
    )*};
}

text!(String, &str, Box<str>, Cow<'_, str>);

macro_rules! binary {
    ($($type:ty),*) => {$(
        impl DirectContents for $type {
            const DEFAULT_MIME_TYPE: Option<&'static str> = Some("application/octet-stream");

            fn write(self, cx: &Context) -> Outcome {
                let mut contents = BlobResourceContents::new(cx.name(), STANDARD.encode(self));
                contents.mime_type = get_mime_type(cx);
                DirectContents::write(ResourceContents::Blob(contents), cx)
            }

        }
    )*};
}

binary!(Vec<u8>, &[u8], bytes::Bytes);
