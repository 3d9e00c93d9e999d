//! Resources, by URI.

use std::sync::Arc;

use mcp_types::{
    CompleteResult, ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
    ResourceTemplate,
};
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

/// The server's resources. See [`Client::resources`](crate::Client::resources).
///
/// Lists and contents come from the cache where the server allows that.
#[derive(Clone, Copy, Debug)]
pub struct Resources<'a>(pub(super) &'a Arc<ClientConnection>);

impl Resources<'_> {
    /// Every resource that has a fixed URI.
    pub async fn list(self) -> Result<Vec<Resource>, CallError> {
        Ok(self.listing().await?.entries)
    }

    /// As [`list`](Self::list), with the resources that it omits because they are invalid.
    pub async fn listing(self) -> Result<Listing<Resource>, CallError> {
        pages::all::<ListResourcesResult>(self.0, fetch).await
    }

    /// The first page of resources, or the one that an earlier page's `next_cursor` names.
    pub async fn page(self, cursor: Option<&str>) -> Result<ListResourcesResult, CallError> {
        pages::page(self.0, fetch, cursor).await
    }

    /// Every URI template.
    pub async fn templates(self) -> Result<Vec<ResourceTemplate>, CallError> {
        Ok(self.template_listing().await?.entries)
    }

    /// As [`templates`](Self::templates), with the templates that it omits because they are invalid.
    pub async fn template_listing(self) -> Result<Listing<ResourceTemplate>, CallError> {
        pages::all::<ListResourceTemplatesResult>(self.0, fetch).await
    }

    /// The first page of templates, or the one that an earlier page's `next_cursor` names.
    pub async fn templates_page(
        self,
        cursor: Option<&str>,
    ) -> Result<ListResourceTemplatesResult, CallError> {
        pages::page(self.0, fetch, cursor).await
    }

    /// Reads a resource.
    pub fn read(self, uri: impl Into<String>) -> Call<ReadResourceResult> {
        Call::new(
            self.0,
            OutgoingRequest::resource(uri.into()),
            ResultDecoder::plain(whole),
        )
    }

    /// Reads the resource that an RFC 6570 `template` names with these variables.
    ///
    /// `variables` must serialize as a JSON object.
    pub fn read_template(
        self,
        template: &str,
        variables: impl Serialize,
    ) -> Call<ReadResourceResult> {
        let request = OutgoingRequest::template(template, &Arguments::whole(&variables));
        Call::new(self.0, request, ResultDecoder::plain(whole))
    }

    /// Suggests values for `variable` of a URI template, given what has been `typed` of it and the
    /// values `chosen` for other variables.
    pub fn complete(
        self,
        template: &str,
        variable: &str,
        typed: &str,
        chosen: &[(&str, &str)],
    ) -> Call<CompleteResult> {
        let reference = json!({"type": "ref/resource", "uri": template});
        complete(self.0, reference, (variable, typed), chosen)
    }
}
