//! Lists that are computed for each request and caller.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use mcp_types::{Prompt, Resource, ResourceTemplate, RpcError, Tool};

use super::page::{ComputedPage, Page};
use crate::handler::context::Context;
use crate::handler::endpoint::Endpoint;
use crate::handler::listing::Listing;
use crate::handler::prompt::PromptHandler;
use crate::handler::resource::ResourceHandler;
use crate::handler::tool::ToolHandler;

/// Computes tools for each request and caller, from a database or another server. Pass it to
/// [`Server::tool_provider`](crate::Server::tool_provider).
///
/// ```
/// use mcp_sdk::server::{Page, ToolHandler, ToolProvider};
/// use mcp_sdk::types::{CallToolResult, ContentBlock, JsonObject, RpcError, Tool};
/// use mcp_sdk::{Context, Server};
///
/// struct Greetings(Vec<String>);
///
/// fn greeting(name: &str) -> Tool {
///     Tool::new(name, JsonObject::from_iter([("type".into(), "object".into())]))
/// }
///
/// impl ToolProvider for Greetings {
///     async fn list(&self, _: &Context, _: Option<&str>) -> Result<Page<Tool>, RpcError> {
///         Ok(Page::new(self.0.iter().map(|name| greeting(name))))
///     }
///
///     async fn get(&self, _: &Context, name: &str) -> Result<Option<ToolHandler>, RpcError> {
///         if !self.0.iter().any(|known| known == name) {
///             return Ok(None);
///         }
///         let handler = ToolHandler::new(greeting(name), |cx, _| async move {
///             Ok::<_, RpcError>(CallToolResult::new(vec![ContentBlock::text(cx.name())]))
///         });
///         handler.map(Some).map_err(|error| RpcError::internal(error.to_string()))
///     }
/// }
///
/// let server = Server::new("greeter", "1.0.0").tool_provider(Greetings(vec!["hello".into()]));
/// ```
pub trait ToolProvider: Send + Sync + 'static {
    /// This caller's tools, from the start or from a cursor that an earlier page returned.
    fn list(
        &self,
        cx: &Context,
        cursor: Option<&str>,
    ) -> impl Future<Output = Result<Page<Tool>, RpcError>> + Send;

    /// The handler of the tool `name`, if this caller may use it. A client can name a tool that was
    /// never listed to it, so check access here as in `list`. A handler is cheap to clone, and can
    /// be cached.
    fn get(
        &self,
        cx: &Context,
        name: &str,
    ) -> impl Future<Output = Result<Option<ToolHandler>, RpcError>> + Send;
}

/// Computes prompts for each request and caller, as a [`ToolProvider`] does tools. Pass it to
/// [`Server::prompt_provider`](crate::Server::prompt_provider).
pub trait PromptProvider: Send + Sync + 'static {
    /// This caller's prompts, from the start or from a cursor that an earlier page returned.
    fn list(
        &self,
        cx: &Context,
        cursor: Option<&str>,
    ) -> impl Future<Output = Result<Page<Prompt>, RpcError>> + Send;

    /// The handler of the prompt `name` and of its completions, if this caller may use it.
    fn get(
        &self,
        cx: &Context,
        name: &str,
    ) -> impl Future<Output = Result<Option<PromptHandler>, RpcError>> + Send;
}

/// Computes resources for each request and caller, as a [`ToolProvider`] does tools. Pass it to
/// [`Server::resource_provider`](crate::Server::resource_provider).
pub trait ResourceProvider: Send + Sync + 'static {
    /// This caller's resources, from the start or from a cursor that an earlier page returned.
    fn list(
        &self,
        cx: &Context,
        cursor: Option<&str>,
    ) -> impl Future<Output = Result<Page<Resource>, RpcError>> + Send;

    /// The handler of `uri`, if this caller may read it. It need not be listed. A template's
    /// handler receives the variables of `uri`.
    fn get(
        &self,
        cx: &Context,
        uri: &str,
    ) -> impl Future<Output = Result<Option<ResourceHandler>, RpcError>> + Send;

    /// This caller's templates. The default is none.
    fn list_templates(
        &self,
        cx: &Context,
        cursor: Option<&str>,
    ) -> impl Future<Output = Result<Page<ResourceTemplate>, RpcError>> + Send {
        let _ = (cx, cursor);
        async { Ok(Page::new([])) }
    }

    /// The handler that completes the variables of `template`. The default is `None`.
    fn get_template(
        &self,
        cx: &Context,
        template: &str,
    ) -> impl Future<Output = Result<Option<ResourceHandler>, RpcError>> + Send {
        let _ = (cx, template);
        async { Ok(None) }
    }
}

type ProviderFuture<'a, T> = BoxFuture<'a, Result<T, RpcError>>;

/// A provider of one list.
pub(crate) trait ErasedProvider: Send + Sync {
    fn list<'a>(
        &'a self,
        cx: &'a Context,
        cursor: Option<&'a str>,
    ) -> ProviderFuture<'a, ComputedPage>;
    fn get<'a>(&'a self, cx: &'a Context, key: &'a str) -> ProviderFuture<'a, Option<Endpoint>>;
}

macro_rules! erase {
    ($($erased:ident: $provider:ident, $list:ident, $get:ident, $listing:ident;)*) => {$(
        pub(crate) struct $erased<P>(pub(crate) Arc<P>);

        impl<P: $provider> ErasedProvider for $erased<P> {
            fn list<'a>(&'a self, cx: &'a Context, cursor: Option<&'a str>) -> ProviderFuture<'a, ComputedPage> {
                Box::pin(async move { Ok(self.0.$list(cx, cursor).await?.erase(Listing::$listing)) })
            }

            fn get<'a>(&'a self, cx: &'a Context, key: &'a str) -> ProviderFuture<'a, Option<Endpoint>> {
                Box::pin(async move { Ok(self.0.$get(cx, key).await?.map(|handler| handler.0)) })
            }
        }
    )*};
}

erase! {
    ToolSource: ToolProvider, list, get, Tool;
    PromptSource: PromptProvider, list, get, Prompt;
    ResourceSource: ResourceProvider, list, get, Resource;
    TemplateSource: ResourceProvider, list_templates, get_template, Template;
}
