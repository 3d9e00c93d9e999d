//! The parameters that all subscription requests share.

use std::sync::Arc;
use std::time::Duration;

use mcp_sdk::Context;
use mcp_sdk::message::Payload;
use mcp_sdk::types::RpcError;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::error;
use super::reader::{LogReader, Subscriber};
use super::registry::{Registry, Runtime};
use crate::event::Delivery;

/// Arguments stay in memory for as long as a subscription lasts.
const MAX_ARGUMENT_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SubscriptionParams<'a> {
    pub(super) name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    cursor: Option<String>,
    max_age_ms: Option<u64>,
}

pub(super) fn decode_params<'a, T: Deserialize<'a>>(params: &'a Payload) -> Result<T, RpcError> {
    params.decode().map_err(|error| {
        let cause: String = error.to_string().chars().take(200).collect();
        RpcError::invalid_params(format!("the parameters are not valid: {cause}"))
    })
}

pub(super) fn require_runtime(registry: &Registry) -> Result<Arc<Runtime>, RpcError> {
    registry
        .get_runtime()
        .ok_or_else(|| RpcError::internal("the server is shutting down: try again"))
}

impl SubscriptionParams<'_> {
    pub(super) fn get_arguments_json(&self) -> Result<&str, RpcError> {
        let text = self.arguments.map_or("{}", RawValue::get);
        match text.len() > MAX_ARGUMENT_BYTES {
            true => Err(RpcError::invalid_params(format!(
                "the arguments of a subscription are limited to {MAX_ARGUMENT_BYTES} bytes"
            ))),
            false => Ok(text),
        }
    }

    /// Checks the caller's access and decodes its arguments.
    pub(super) async fn authorize(
        &self,
        registry: &Registry,
        cx: &Context,
        delivery: Delivery,
    ) -> Result<Subscriber, RpcError> {
        let runtime = require_runtime(registry)?;
        let topic = registry
            .get_topic(&self.name)
            .ok_or_else(|| error::unknown_event(&self.name))?;
        let definition = topic.get_definition()?;
        if !definition.options.deliveries.contains(&delivery) {
            return Err(error::unsupported_delivery(delivery.as_str()));
        }
        definition.check_principal(cx.principal())?;
        let text = self.get_arguments_json()?;
        let arguments = (definition.decode_arguments)(Some(cx), text)?;
        if !definition.run_guard(cx.principal(), &arguments).await? {
            return Err(error::forbidden("this subscription is not allowed"));
        }
        Ok(Subscriber {
            runtime,
            topic,
            definition,
            principal: cx.principal().cloned(),
            arguments,
            quota_key: cx.quota_key(),
            arguments_json: text.to_owned(),
        })
    }

    /// Also returns whether events were skipped.
    pub(super) async fn open_reader(
        &self,
        subscriber: Subscriber,
    ) -> Result<(LogReader, bool), RpcError> {
        let max_age = self.max_age_ms.map(Duration::from_millis);
        LogReader::open(subscriber, self.cursor.as_deref(), max_age).await
    }

    pub(super) fn is_from_now(&self) -> bool {
        self.cursor.is_none()
    }
}

pub(super) fn encode_result(value: &impl serde::Serialize) -> Result<Payload, RpcError> {
    Payload::encode(value).map_err(|error| RpcError::internal(error.to_string()))
}
