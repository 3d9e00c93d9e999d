//! The handler of a resource or a resource template.

use std::fmt;
use std::fmt::Display;
use std::sync::Arc;

use mcp_types::{JsonObject, ReadResourceResult, Resource, ResourceTemplate, RpcError};

use super::completion::{Completion, check_paths};
use super::context::Context;
use super::descriptor::DefinitionError;
use super::endpoint::{Endpoint, Run, any_object, dynamic};
use super::listing::Listing;
use super::output::resource::{DirectContents, not_found};
use super::parameter::{self, Parameter};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::uri_template::UriTemplate;

/// A resource's or template's definition with the function that reads it.
///
/// [`#[mcp_resource]`](crate::mcp_resource) generates a value that converts into one.
#[derive(Clone)]
pub struct ResourceHandler(pub(crate) Endpoint);

impl ResourceHandler {
    /// A resource with a fixed URI that is defined at run time.
    pub fn new<F, E>(
        resource: Resource,
        function: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Result<Self, DefinitionError>
    where
        F: Future<Output = Result<ReadResourceResult, E>> + Send + 'static,
        E: Display + 'static,
    {
        let input = any_object();
        let run = dynamic(move |cx, _| function(cx), DirectContents::write);
        Ok(Self(Endpoint::new(Listing::Resource(resource), input, run)))
    }

    /// A template that is defined at run time. `function` receives the variables of the URI, which
    /// are [checked as paths](Self::allow_path_escape) first.
    ///
    /// Fails unless `template.uri_template` follows RFC 6570.
    pub fn template<F, E>(
        template: ResourceTemplate,
        function: impl Fn(Context, JsonObject) -> F + Send + Sync + 'static,
    ) -> Result<Self, DefinitionError>
    where
        F: Future<Output = Result<ReadResourceResult, E>> + Send + 'static,
        E: Display + 'static,
    {
        let text = &template.uri_template;
        let parsed = UriTemplate::parse(text).map_err(|error| DefinitionError::new(text, error))?;
        let input = any_object();
        let run = reject_path_escapes(dynamic(function, DirectContents::write));
        let mut endpoint = Endpoint::new(Listing::Template(template), input, run);
        endpoint.descriptor_mut().pattern = Some(Arc::new(parsed));
        Ok(Self(endpoint))
    }

    /// A resource whose `function` receives each `resources/read` and `completion/complete` for it
    /// as an untyped message, as [`ToolHandler::raw`](crate::server::ToolHandler::raw) does.
    pub fn raw<F>(
        resource: Resource,
        function: impl Fn(Context, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        Self(Endpoint::raw(Listing::Resource(resource), function))
    }

    /// A template that is served as by [`raw`](Self::raw). Fails unless it follows RFC 6570.
    ///
    /// `function` receives the URI as it was sent: no variable is decoded or checked.
    pub fn raw_template<F>(
        template: ResourceTemplate,
        function: impl Fn(Context, Message) -> F + Send + Sync + 'static,
    ) -> Result<Self, DefinitionError>
    where
        F: Future<Output = Result<Payload, RpcError>> + Send + 'static,
    {
        let text = &template.uri_template;
        let parsed = UriTemplate::parse(text).map_err(|error| DefinitionError::new(text, error))?;
        let mut endpoint = Endpoint::raw(Listing::Template(template), function);
        endpoint.descriptor_mut().pattern = Some(Arc::new(parsed));
        Ok(Self(endpoint))
    }

    /// Whether `uri` is this resource's URI, or matches this template. A provider can use it to
    /// select a handler.
    pub fn matches(&self, uri: &str) -> bool {
        self.0.key() == uri || self.0.descriptor.variables(uri).is_some()
    }

    /// Requires these scopes of the caller.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.descriptor_mut().scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Lets `variable` be an absolute path, leave its directory through `..`, or contain NUL.
    ///
    /// By default a URI with such a value is rejected as not found before the function runs, so a
    /// variable can be joined to a base directory. Symbolic links are not resolved. The attribute
    /// form is `#[mcp(allow_path_escape)]` on the parameter.
    #[must_use]
    pub fn allow_path_escape(mut self, variable: impl Into<String>) -> Self {
        if let Some(template) = &mut self.0.descriptor_mut().pattern {
            Arc::make_mut(template).allow_path_escape(variable.into());
        }
        self
    }

    /// Suggests values for `variable`.
    #[must_use]
    pub fn complete<F>(
        mut self,
        variable: impl Into<String>,
        function: impl Fn(Completion) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Vec<String>> + Send + 'static,
    {
        self.0.add_completer(variable.into(), function);
        self
    }
}

/// Implements `#[mcp(flatten, allow_path_escape)]`, for the struct `input`.
pub fn allow_path_escape_in_fields(
    handler: ResourceHandler,
    name: &'static str,
    input: mcp_schema::InputType,
) -> ResourceHandler {
    let fields = parameter::names(&[Parameter::Flattened(name, input)]);
    fields
        .into_iter()
        .flatten()
        .fold(handler, ResourceHandler::allow_path_escape)
}

/// Wraps `run` so that it is not called if a variable of the URI escapes its directory.
pub(super) fn reject_path_escapes(run: Run) -> Run {
    Box::new(move |cx| {
        let variables = serde_json::from_str(cx.raw_arguments()).unwrap_or_default();
        match check_paths(&cx, &variables) {
            Ok(()) => run(cx),
            Err(reason) => {
                let error = not_found(cx.protocol_version(), cx.name(), Some(&reason));
                Box::pin(std::future::ready(error.into()))
            }
        }
    })
}

impl fmt::Debug for ResourceHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResourceHandler")
            .field(&self.0.key())
            .finish()
    }
}
