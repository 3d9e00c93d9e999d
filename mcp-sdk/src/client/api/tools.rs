//! Tools, by name.

use std::sync::Arc;

use mcp_types::{CallToolResult, ListToolsResult, Tool};
use serde::Serialize;
use serde_json::Value;

use super::call::Call;
use super::streaming::StreamCall;
use crate::client::codec::arguments::Arguments;
use crate::client::codec::decode::{ResultDecoder, whole};
use crate::client::engine::call::operation::fetch;
use crate::client::engine::call::request::{OutgoingRequest, RetryPolicy};
use crate::client::engine::catalog::pages;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::CallError;
use crate::client::listing::Listing;

/// The server's tools. See [`Client::tools`](crate::Client::tools).
#[derive(Clone, Copy, Debug)]
pub struct Tools<'a>(pub(super) &'a Arc<ClientConnection>);

impl Tools<'_> {
    /// Every tool, from the cache where the server allows that.
    ///
    /// An invalid tool is omitted and logged. Over HTTP under 2026-07-28, that includes one with an
    /// invalid `x-mcp-header`.
    pub async fn list(self) -> Result<Vec<Tool>, CallError> {
        Ok(self.listing().await?.entries)
    }

    /// As [`list`](Self::list), with the tools that it omits because they are invalid.
    pub async fn listing(self) -> Result<Listing<Tool>, CallError> {
        pages::all::<ListToolsResult>(self.0, fetch).await
    }

    /// The first page of tools, or the one that an earlier page's `next_cursor` names.
    pub async fn page(self, cursor: Option<&str>) -> Result<ListToolsResult, CallError> {
        pages::page(self.0, fetch, cursor).await
    }

    /// Calls a tool, and returns its unmodified result, even if `is_error` is set.
    ///
    /// `arguments` must serialize as a JSON object; `()` is none.
    pub fn call(self, name: impl Into<String>, arguments: impl Serialize) -> Call<CallToolResult> {
        Call::new(
            self.0,
            request(name.into(), &arguments),
            ResultDecoder::plain(whole),
        )
    }

    /// Calls a tool whose result is an array, and returns the elements: as they are produced, if
    /// the tool streams. An `isError` result is [`CallError::Failed`].
    pub fn stream(self, name: impl Into<String>, arguments: impl Serialize) -> StreamCall<Value> {
        let mut request = request(name.into(), &arguments);
        request.has_untyped_items = true;
        StreamCall::new(self.0, request, |_| None, |_| None)
    }
}

fn request(name: String, arguments: &impl Serialize) -> OutgoingRequest {
    OutgoingRequest::tool(
        name.into(),
        Arguments::whole(arguments),
        RetryPolicy::AsListed,
    )
}
