//! The type-erased definition of an event.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::future::BoxFuture;
use mcp_sdk::schema::Validator;
use mcp_sdk::types::{JsonObject, RpcError};
use mcp_sdk::{Context, Principal};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::entry::{Entry, StoredEvent};
use super::error;
use crate::event::{Event, Options, Selected};

pub(super) type Arguments = Box<dyn Any + Send + Sync>;
/// `None` if the event is filtered out for the subscriber.
type FilterResult = Result<Option<Selected<Box<RawValue>>>, String>;
type ArgumentDecoder =
    Box<dyn Fn(Option<&Context>, &str) -> Result<Arguments, RpcError> + Send + Sync>;
type GuardFuture = BoxFuture<'static, Result<bool, RpcError>>;
type Guard = Box<dyn Fn(Option<Principal>, &Arguments) -> Option<GuardFuture> + Send + Sync>;

/// An event for [`Events::event`](crate::Events::event). Any [`Event`] converts into one.
pub struct EventType(pub(super) Result<Definition, String>);

pub(super) struct Definition {
    pub(super) name: &'static str,
    pub(super) options: Options,
    pub(super) input_schema: JsonObject,
    pub(super) payload_schema: JsonObject,
    /// With a context, it also checks the headers that mirror arguments.
    pub(super) decode_arguments: ArgumentDecoder,
    filter: fn(&Entry, &StoredEvent, &Arguments, Option<&Principal>) -> FilterResult,
    guard: Option<Guard>,
}

impl EventType {
    /// An event with an access check: `is_allowed` receives the principal and the arguments.
    ///
    /// It runs for each request, and [again](crate::Events::recheck_interval) while a
    /// subscription lasts. `false` then ends the subscription. An error rejects a request, and only
    /// pauses a running subscription until the check succeeds.
    pub fn guarded<E: Event, F>(
        event: E,
        is_allowed: impl Fn(Option<Principal>, E::Arguments) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<bool, RpcError>> + Send + 'static,
    {
        let guard: Guard = Box::new(move |principal, arguments| {
            let arguments = arguments.downcast_ref::<E::Arguments>()?.clone();
            Some(Box::pin(is_allowed(principal, arguments)))
        });
        Self(Self::from(event).0.map(|definition| Definition {
            guard: Some(guard),
            ..definition
        }))
    }
}

impl<E: Event> From<E> for EventType {
    fn from(_: E) -> Self {
        Self(
            build_definition::<E>()
                .map_err(|reason| format!("the event `{}` is not valid: {reason}", E::NAME)),
        )
    }
}

impl fmt::Debug for EventType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventType")
            .field(&self.0.as_ref().map(|definition| definition.name))
            .finish()
    }
}

fn build_definition<E: Event>() -> Result<Definition, String> {
    if E::NAME.is_empty() {
        return Err("its name is empty".to_owned());
    }
    let validator = Validator::<E::Arguments>::new().map_err(|error| error.to_string())?;
    let payload_schema = mcp_sdk::schema::output_schema::<E::Payload>();
    if payload_schema
        .get("type")
        .is_none_or(|name| name != "object")
    {
        return Err("its payload must be a JSON object: use a struct".to_owned());
    }
    Ok(Definition {
        name: E::NAME,
        options: E::OPTIONS,
        input_schema: validator.schema().clone(),
        payload_schema,
        decode_arguments: Box::new(move |cx, text| {
            let arguments = match cx {
                Some(cx) => cx.decode_arguments(&validator, text)?,
                None => validator
                    .decode(text)
                    .map_err(|_| error::schema_changed("inputSchema"))?,
            };
            Ok(Box::new(arguments))
        }),
        filter: apply_typed_filter::<E>,
        guard: None,
    })
}

fn apply_typed_filter<E: Event>(
    entry: &Entry,
    event: &StoredEvent,
    arguments: &Arguments,
    principal: Option<&Principal>,
) -> FilterResult {
    let decode =
        || serde_json::from_str::<E::Data>(event.data.get()).map_err(|error| error.to_string());
    let cached = entry.decoded.get_or_init(|| Box::new(decode()));
    // The definition that decoded it first may have been replaced since.
    let uncached;
    let data = match cached.downcast_ref::<Result<E::Data, String>>() {
        Some(data) => data,
        None => {
            uncached = decode();
            &uncached
        }
    };
    let arguments = arguments
        .downcast_ref()
        .ok_or("the arguments belong to another event")?;
    Ok(match E::select(data.as_ref()?, arguments, principal) {
        None => None,
        Some(Selected::EmittedData) => Some(Selected::EmittedData),
        Some(Selected::Payload(payload)) => Some(Selected::Payload(
            to_raw_value(&payload).map_err(|error| error.to_string())?,
        )),
    })
}

impl Definition {
    pub(super) fn format_description(&self) -> String {
        let lines = self.options.docs.iter().flat_map(|doc| doc.split('\n'));
        let lines: Vec<_> = lines
            .map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end())
            .collect();
        lines.join("\n").trim().to_owned()
    }

    pub(super) fn apply_filter(
        &self,
        entry: &Entry,
        arguments: &Arguments,
        principal: Option<&Principal>,
    ) -> FilterResult {
        let Some(event) = &entry.event else {
            return Ok(None);
        };
        catch_unwind(AssertUnwindSafe(|| {
            (self.filter)(entry, event, arguments, principal)
        }))
        .unwrap_or_else(|_| Err("its function panicked".to_owned()))
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.guard.is_some()
    }

    /// Checks the authentication and the scopes that the event requires.
    pub(super) fn check_principal(&self, principal: Option<&Principal>) -> Result<(), RpcError> {
        if self.options.needs_principal && principal.is_none() {
            return Err(error::forbidden(
                "this event needs an authenticated subscriber",
            ));
        }
        let is_granted =
            |scope: &&&str| principal.is_some_and(|principal| principal.has_scope(scope));
        match self.options.scopes.iter().find(|scope| !is_granted(scope)) {
            Some(scope) => Err(error::forbidden(format!(
                "this event needs the scope `{scope}`"
            ))),
            None => Ok(()),
        }
    }

    pub(super) async fn run_guard(
        &self,
        principal: Option<&Principal>,
        arguments: &Arguments,
    ) -> Result<bool, RpcError> {
        let Some(guard) = &self.guard else {
            return Ok(true);
        };
        match guard(principal.cloned(), arguments) {
            Some(permission) => permission.await,
            None => Ok(false),
        }
    }

    /// Whether a subscriber of `earlier` can read this one's payloads.
    pub(super) fn is_compatible_with(&self, earlier: &Self) -> bool {
        preserves_fields(&earlier.payload_schema, &self.payload_schema)
    }
}

/// Whether `new` has each field of `old` with its type, and still requires those that it did.
fn preserves_fields(old: &JsonObject, new: &JsonObject) -> bool {
    fn list_entries<'a>(
        schema: &'a JsonObject,
        keyword: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        schema
            .get(keyword)
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
    }
    let preserves_schema = |old: &Value, new: Option<&Value>| match (old.as_object(), new) {
        (Some(old), Some(Value::Object(new))) => preserves_fields(old, new),
        _ => Some(old) == new,
    };
    let required = |schema: &JsonObject| {
        schema
            .get("required")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default()
    };
    let still_required = required(new);
    old.get("type") == new.get("type")
        && required(old)
            .iter()
            .all(|name| still_required.contains(name))
        && old
            .get("items")
            .is_none_or(|items| preserves_schema(items, new.get("items")))
        && ["properties", "$defs"].into_iter().all(|keyword| {
            list_entries(old, keyword).all(|(name, field)| {
                preserves_schema(field, new.get(keyword).and_then(|fields| fields.get(name)))
            })
        })
}
