//! Suggestions for an argument of a prompt or a variable of a resource template.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use mcp_types::JsonObject;

use super::context::Context;

/// A request for the values that could follow what the user has typed.
///
/// Enums and booleans are completed automatically. For another parameter, name a function, or a
/// method that takes `&self` as `Self::name`. It may be async.
///
/// ```
/// use mcp_sdk::mcp_prompt;
/// use mcp_sdk::server::Completion;
///
/// async fn cities(request: Completion) -> Vec<String> {
///     let all = ["Lima", "Lisbon", "Oslo"].into_iter();
///     all.filter(|city| city.starts_with(request.value())).map(String::from).collect()
/// }
///
/// /// Plans a trip.
/// #[mcp_prompt]
/// fn trip(#[mcp(complete = cities)] city: String) -> String {
///     format!("Plan three days in {city}.")
/// }
/// ```
#[derive(Debug)]
pub struct Completion {
    pub(crate) cx: Context,
    pub(crate) value: String,
    pub(crate) arguments: BTreeMap<String, String>,
}

impl Completion {
    /// What the user has typed so far.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// Another argument that the user has filled in already.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.arguments.get(name).map(String::as_str)
    }

    /// The request, for the server's state and the caller.
    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// Whether the value of `variable`, or another variable of a template, escapes its directory.
    /// A completer that lists a directory would otherwise reveal the names of files outside it.
    pub(crate) fn escapes_directory(&self, variable: &str) -> bool {
        let arguments = self
            .arguments
            .iter()
            .map(|(name, value)| (name.as_str(), value));
        arguments
            .chain([(variable, &self.value)])
            .any(|(name, value)| {
                let variables =
                    mcp_protocol::json::collect_object([(name.to_owned(), value.as_str().into())]);
                check_paths(&self.cx, &variables).is_err()
            })
    }
}

/// Fails if `cx` is for a resource template, and one of `variables` escapes its directory.
pub(super) fn check_paths(cx: &Context, variables: &JsonObject) -> Result<(), String> {
    let template = cx
        .descriptor()
        .and_then(|descriptor| descriptor.pattern.as_ref());
    template.map_or(Ok(()), |template| template.check_paths(variables))
}

pub type Suggestions = Pin<Box<dyn Future<Output = Vec<String>> + Send>>;
pub type Completer = Arc<dyn Fn(Completion) -> Suggestions + Send + Sync>;

pub fn box_completer<F>(function: impl Fn(Completion) -> F + Send + Sync + 'static) -> Completer
where
    F: Future<Output = Vec<String>> + Send + 'static,
{
    Arc::new(move |request| Box::pin(function(request)))
}

/// A function that `complete = ..` can name. `Marker` is inferred, and keeps the impls from
/// overlapping.
#[diagnostic::on_unimplemented(
    message = "this function cannot complete an argument",
    note = "write `fn(request: Completion) -> Vec<String>`; it may be `async`, and in a block it may take `&self`"
)]
pub trait Suggest<'a, Owner, Marker> {
    fn suggest(self, owner: &'a Owner, request: Completion) -> BoxFuture<'a, Vec<String>>;
}

pub struct FreeFunction<Marker>(Marker);
pub struct SelfMethod<Marker>(Marker);

#[diagnostic::do_not_recommend]
impl<'a, F, R, Owner, Marker> Suggest<'a, Owner, FreeFunction<Marker>> for F
where
    F: FnOnce(Completion) -> R,
    R: IntoSuggestions<'a, Marker>,
{
    fn suggest(self, _: &'a Owner, request: Completion) -> BoxFuture<'a, Vec<String>> {
        self(request).into_suggestions()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, F, R, Owner: 'a, Marker> Suggest<'a, Owner, SelfMethod<Marker>> for F
where
    F: FnOnce(&'a Owner, Completion) -> R,
    R: IntoSuggestions<'a, Marker>,
{
    fn suggest(self, owner: &'a Owner, request: Completion) -> BoxFuture<'a, Vec<String>> {
        self(owner, request).into_suggestions()
    }
}

/// The return type of a completer: a list, or a future of one.
pub trait IntoSuggestions<'a, Marker> {
    fn into_suggestions(self) -> BoxFuture<'a, Vec<String>>;
}

pub struct Synchronous;
pub struct Asynchronous;

impl<'a> IntoSuggestions<'a, Synchronous> for Vec<String> {
    fn into_suggestions(self) -> BoxFuture<'a, Vec<String>> {
        Box::pin(std::future::ready(self))
    }
}

impl<'a, F: Future<Output = Vec<String>> + Send + 'a> IntoSuggestions<'a, Asynchronous> for F {
    fn into_suggestions(self) -> BoxFuture<'a, Vec<String>> {
        Box::pin(self)
    }
}
