//! The description of an event that the server and the client share.

use mcp_sdk::Principal;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// An event that [`#[mcp_event]`](crate::mcp_event) declares. Only the attribute implements this.
pub trait Event: 'static {
    /// The data that the server emits and stores in the event's history.
    type Data: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The arguments of a subscription.
    type Arguments: DeserializeOwned + JsonSchema + Clone + Send + Sync + 'static;
    /// The payload that a subscriber receives.
    type Payload: Serialize + JsonSchema;

    /// The name on the wire.
    const NAME: &'static str;

    #[doc(hidden)]
    const OPTIONS: Options;

    #[doc(hidden)]
    fn select(
        data: &Self::Data,
        arguments: &Self::Arguments,
        principal: Option<&Principal>,
    ) -> Option<Selected<Self::Payload>>;
}

/// How events reach a subscriber.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// The client periodically requests new events.
    Poll,
    /// The server sends each event on a request that stays open.
    Push,
    /// The server posts each event to a URL.
    Webhook,
}

impl Delivery {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Poll => "poll",
            Self::Push => "push",
            Self::Webhook => "webhook",
        }
    }
}

/// What the function of an event returns for an emitted `D`: `bool`, or `Option` of a payload.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "an event's function cannot return `{Self}`",
    note = "return `bool` to send what was emitted, or `Option<P>` to send a payload `P`"
)]
pub trait Selection<D> {
    type Payload;

    fn selected(self) -> Option<Selected<Self::Payload>>;
}

impl<D> Selection<D> for bool {
    type Payload = D;

    fn selected(self) -> Option<Selected<D>> {
        self.then_some(Selected::EmittedData)
    }
}

impl<D, P> Selection<D> for Option<P> {
    type Payload = P;

    fn selected(self) -> Option<Selected<P>> {
        self.map(Selected::Payload)
    }
}

#[doc(hidden)]
#[derive(Debug)]
pub enum Selected<P> {
    /// The emitted data, whose JSON all subscribers share.
    EmittedData,
    Payload(P),
}

#[doc(hidden)]
#[derive(Debug)]
pub struct Options {
    pub title: Option<&'static str>,
    pub docs: &'static [&'static str],
    pub scopes: &'static [&'static str],
    pub deliveries: &'static [Delivery],
    pub needs_principal: bool,
}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be injected into an event's function",
    note = "take the subscriber as `&Principal` or `Option<&Principal>`, and an argument by value"
)]
pub trait Inject<'a>: Sized {
    const NEEDS_PRINCIPAL: bool;

    fn inject(principal: Option<&'a Principal>) -> Option<Self>;
}

impl<'a> Inject<'a> for &'a Principal {
    const NEEDS_PRINCIPAL: bool = true;

    fn inject(principal: Option<&'a Principal>) -> Option<Self> {
        principal
    }
}

impl<'a> Inject<'a> for Option<&'a Principal> {
    const NEEDS_PRINCIPAL: bool = false;

    fn inject(principal: Option<&'a Principal>) -> Option<Self> {
        Some(principal)
    }
}
