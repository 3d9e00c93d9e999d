//! Prompts, by name.

use std::sync::Arc;

use mcp_types::{CompleteResult, GetPromptResult, ListPromptsResult, Prompt};
use serde::Serialize;
use serde_json::json;

use super::call::{Call, complete};
use crate::client::codec::arguments::Arguments;
use crate::client::codec::decode::{ResultDecoder, whole};
use crate::client::engine::call::operation::fetch;
use crate::client::engine::call::request::OutgoingRequest;
use crate::client::engine::catalog::pages;
use crate::client::engine::session::connection::ClientConnection;
use crate::client::error::CallError;
use crate::client::listing::Listing;

/// The server's prompts. See [`Client::prompts`](crate::Client::prompts).
#[derive(Clone, Copy, Debug)]
pub struct Prompts<'a>(pub(super) &'a Arc<ClientConnection>);

impl Prompts<'_> {
    /// Every prompt, from the cache where the server allows that.
    pub async fn list(self) -> Result<Vec<Prompt>, CallError> {
        Ok(self.listing().await?.entries)
    }

    /// As [`list`](Self::list), with the prompts that it omits because they are invalid.
    pub async fn listing(self) -> Result<Listing<Prompt>, CallError> {
        pages::all::<ListPromptsResult>(self.0, fetch).await
    }

    /// The first page of prompts, or the one that an earlier page's `next_cursor` names.
    pub async fn page(self, cursor: Option<&str>) -> Result<ListPromptsResult, CallError> {
        pages::page(self.0, fetch, cursor).await
    }

    /// Gets a prompt's messages.
    ///
    /// `arguments` must serialize as a JSON object; `()` is none. Prompts take only strings, so
    /// other values go as their JSON text, and omits nulls.
    pub fn get(self, name: impl Into<String>, arguments: impl Serialize) -> Call<GetPromptResult> {
        let request = OutgoingRequest::prompt(name.into().into(), Arguments::whole(&arguments));
        Call::new(self.0, request, ResultDecoder::plain(whole))
    }

    /// Suggests values for `argument` of a prompt, given what has been `typed` of it and the
    /// values `chosen` for other arguments.
    pub fn complete(
        self,
        prompt: &str,
        argument: &str,
        typed: &str,
        chosen: &[(&str, &str)],
    ) -> Call<CompleteResult> {
        let reference = json!({"type": "ref/prompt", "name": prompt});
        complete(self.0, reference, (argument, typed), chosen)
    }
}
