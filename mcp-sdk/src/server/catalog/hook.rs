//! Hooks, which wrap every call and can hide entries.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::future::BoxFuture;
use mcp_types::{Prompt, Resource, ResourceTemplate, Tool};

use crate::handler::context::Context;
use crate::handler::endpoint::CallFuture;
use crate::handler::listing::Listing;
use crate::handler::outcome::Outcome;
use crate::handler::output::failure;

/// Wraps every tool call, prompt and resource read, on every transport: for audit, for policy, and
/// to hide entries from some callers.
///
/// ```
/// use mcp_sdk::server::{Hook, Item, Next, Outcome};
/// use mcp_sdk::{Context, Server};
///
/// struct Policy;
///
/// impl Hook for Policy {
///     fn is_visible(&self, cx: &Context, item: Item<'_>) -> bool {
///         !item.name().starts_with("admin_") || cx.principal().is_some_and(|who| who.has_scope("admin"))
///     }
///
///     async fn call(&self, cx: &Context, next: Next<'_>) -> Outcome {
///         let outcome = next.run().await;
///         eprintln!("{} {}: error={}", cx.method(), cx.name(), outcome.is_error());
///         outcome
///     }
/// }
///
/// let server = Server::new("calc", "1.0.0").hook(Policy);
/// ```
pub trait Hook: Send + Sync + 'static {
    /// Whether `item` is visible to this caller. A hidden item is in no list, and using it fails as
    /// if it did not exist. The lists of a server with a hook are never marked publicly cacheable.
    fn is_visible(&self, cx: &Context, item: Item<'_>) -> bool {
        let _ = (cx, item);
        true
    }

    /// Runs around one call. The future is dropped if the call is cancelled, or is to be
    /// re-executed with input, so write an audit record before `next.run()`.
    fn call(&self, cx: &Context, next: Next<'_>) -> impl Future<Output = Outcome> + Send {
        let _ = cx;
        next.run()
    }
}

/// An entry of one of the server's lists.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Item<'a> {
    /// A tool.
    Tool(&'a Tool),
    /// A prompt.
    Prompt(&'a Prompt),
    /// A resource with a fixed URI.
    Resource(&'a Resource),
    /// A resource template.
    Template(&'a ResourceTemplate),
}

impl<'a> Item<'a> {
    pub(crate) fn from_listing(listing: &'a Listing) -> Option<Self> {
        Some(match listing {
            Listing::Tool(tool) => Self::Tool(tool),
            Listing::Prompt(prompt) => Self::Prompt(prompt),
            Listing::Resource(resource) => Self::Resource(resource),
            Listing::Template(template) => Self::Template(template),
            Listing::Method { .. } => return None,
        })
    }

    /// The entry's `name`.
    pub fn name(self) -> &'a str {
        match self {
            Self::Tool(tool) => &tool.name,
            Self::Prompt(prompt) => &prompt.name,
            Self::Resource(resource) => &resource.name,
            Self::Template(template) => &template.name,
        }
    }
}

/// The rest of a call: the later hooks, then the function.
pub struct Next<'a> {
    pub(crate) hooks: &'a [Box<dyn ErasedHook>],
    /// Starts what the hooks wrap.
    pub(crate) function: &'a (dyn Fn() -> CallFuture + Sync),
    pub(crate) cx: &'a Context,
}

impl Next<'_> {
    /// Continues the call.
    pub async fn run(self) -> Outcome {
        match self.hooks.split_first() {
            Some((hook, hooks)) => hook.call(self.cx, Next { hooks, ..self }).await,
            None => (self.function)().await,
        }
    }

    /// Ends the call as if its function had failed with `message`, which the model can read.
    pub fn refuse(self, message: impl fmt::Display) -> Outcome {
        failure::from_message(self.cx, &message.to_string())
    }
}

impl fmt::Debug for Next<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Next").field(&self.cx.name()).finish()
    }
}

/// Runs `function` inside all of `hooks`.
pub(crate) async fn run_with_hooks(
    hooks: &[Box<dyn ErasedHook>],
    cx: &Context,
    function: &(dyn Fn() -> CallFuture + Sync),
) -> Outcome {
    Next {
        hooks,
        function,
        cx,
    }
    .run()
    .await
}

/// Whether every hook makes `listing` visible to this caller.
pub(crate) fn is_visible(hooks: &[Box<dyn ErasedHook>], cx: &Context, listing: &Listing) -> bool {
    hooks
        .iter()
        .all(|hook| passes(listing, |item| hook.is_visible(cx, item)))
}

/// Applies a user's predicate to an entry. A panic hides the entry, and a custom method always
/// passes.
pub(crate) fn passes(listing: &Listing, predicate: impl FnOnce(Item<'_>) -> bool) -> bool {
    Item::from_listing(listing)
        .is_none_or(|item| catch_unwind(AssertUnwindSafe(|| predicate(item))).unwrap_or(false))
}

pub(crate) trait ErasedHook: Send + Sync {
    fn is_visible(&self, cx: &Context, item: Item<'_>) -> bool;
    fn call<'a>(&'a self, cx: &'a Context, next: Next<'a>) -> BoxFuture<'a, Outcome>;
}

impl<H: Hook> ErasedHook for H {
    fn is_visible(&self, cx: &Context, item: Item<'_>) -> bool {
        Hook::is_visible(self, cx, item)
    }

    fn call<'a>(&'a self, cx: &'a Context, next: Next<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(Hook::call(self, cx, next))
    }
}
