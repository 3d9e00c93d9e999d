//! `events/subscribe` and `events/unsubscribe`.

use std::time::Duration;

use mcp_sdk::message::Payload;
use mcp_sdk::types::RpcError;
use mcp_sdk::{Context, Principal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::migration;
use super::record::{self, IndexEntry, Progress, Record, compute_digest};
use super::sender::Sender;
use super::settings::Webhooks;
use super::storage::{Storage, Write};
use crate::event::Delivery;
use crate::server::error::{self, store_failed};
use crate::server::registry::{Registry, Runtime, WEBHOOKS_CHANGED};
use crate::server::request::{self, SubscriptionParams};
use crate::signature::Secret;
use crate::{random, timestamp, wire};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);
const MIN_LIFETIME: Duration = Duration::from_secs(2);
/// A longer grant would imply that the subscription survives a restart.
const MAX_LIFETIME_IN_MEMORY: Duration = Duration::from_secs(600);
const ROTATION_GRACE_MS: u64 = 5 * 60 * 1000;

#[derive(Deserialize)]
struct WebhookParams {
    delivery: DeliveryParams,
}

#[derive(Deserialize)]
struct DeliveryParams {
    mode: Option<String>,
    url: String,
    #[serde(default)]
    secret: String,
}

pub(in crate::server) async fn subscribe(
    registry: &Registry,
    sender: &Sender,
    cx: &Context,
    params: &Payload,
) -> Result<Payload, RpcError> {
    let principal = require_principal(cx)?;
    let request: SubscriptionParams<'_> = request::decode_params(params)?;
    let DeliveryParams { mode, url, secret } =
        request::decode_params::<WebhookParams>(params)?.delivery;
    if let Some(mode) = mode.filter(|mode| mode != Delivery::Webhook.as_str()) {
        return Err(error::unsupported_delivery(&mode));
    }
    let subscriber = request.authorize(registry, cx, Delivery::Webhook).await?;
    sender.check_url(&url)?;
    if Secret::parse(&secret).is_none() {
        return Err(RpcError::invalid_params(
            "`delivery.secret` must be `whsec_` and the base64 of 24 to 64 random bytes",
        ));
    }
    let runtime = request::require_runtime(registry)?;
    let lifetime = grant_lifetime(params, &sender.settings, runtime.store.is_shared())?;
    let (id, owner) = (
        compute_subscription_id(principal, &url, &request)?,
        compute_owner_digest(principal),
    );
    let (storage, event) = (Storage::new(&runtime), &request.name);
    let migration = migration::migrate_subscription(&*runtime.store, &storage, event, &id, &owner);
    migration.await.map_err(store_failed)?;

    let mut requested = Record {
        v: record::VERSION,
        generation: random::generate_token(),
        principal: principal.into(),
        url,
        arguments: subscriber.arguments_json.clone(),
        secret,
        retired_secret: None,
        expires: 0,
        progress: Progress::default(),
    };
    let mut truncated = false;
    match storage.get_subscription(&id).await.map_err(store_failed)? {
        // The stored cursor is not behind the caller's. It applies if the record expires before the write.
        Some(live) => requested.progress.cursor = live.progress.cursor,
        None => {
            let entries = storage.get_index(event).await.map_err(store_failed)?;
            check_capacity(&entries, &id, &owner, &sender.settings)?;
            let (reader, is_truncated) = request.open_reader(subscriber).await?;
            (requested.progress.cursor, truncated) = (reader.position().to_string(), is_truncated);
            verify_endpoint(&runtime, sender, &owner, &id, &requested).await?;
        }
    }
    requested.expires = timestamp::now() + timestamp::to_millis(lifetime);

    let mut stored = requested.clone();
    let record_update = storage.update_subscription(&id, |live| {
        stored = live.map_or_else(|| requested.clone(), |live| apply_refresh(live, &requested));
        Write::Put(Box::new(stored.clone()))
    });
    record_update.await.map_err(store_failed)?;

    // The record is written first, because the sending replica removes an index entry without one.
    let index_entry = IndexEntry {
        id: id.clone(),
        generation: stored.generation.clone(),
        owner,
    };
    let mut capacity_result = Ok(());
    let index_update = storage.update_index(event, |entries| {
        capacity_result = check_capacity(entries, &id, &index_entry.owner, &sender.settings);
        let is_added = capacity_result.is_ok() && !entries.contains(&index_entry);
        entries.extend(is_added.then(|| index_entry.clone()));
        is_added
    });
    index_update.await.map_err(store_failed)?;
    if let Err(error) = capacity_result {
        storage
            .update_subscription(&id, |_| Write::Delete)
            .await
            .map_err(store_failed)?;
        return Err(error);
    }
    runtime
        .publish_change(WEBHOOKS_CHANGED, &request.name)
        .await;

    let mut result = json!({
        "id": id,
        "refreshBefore": timestamp::format(stored.expires),
        "cursor": stored.progress.cursor,
        "truncated": truncated,
    });
    if stored.generation != requested.generation {
        result["deliveryStatus"] = encode_delivery_status(&stored.progress);
    }
    request::encode_result(&result)
}

pub(in crate::server) async fn unsubscribe(
    registry: &Registry,
    cx: &Context,
    params: &Payload,
) -> Result<Payload, RpcError> {
    let principal = require_principal(cx)?;
    let request: SubscriptionParams<'_> = request::decode_params(params)?;
    let id = compute_subscription_id(
        principal,
        &request::decode_params::<WebhookParams>(params)?
            .delivery
            .url,
        &request,
    )?;
    // The owner may always unsubscribe, so only the header parameters are validated.
    if let Some(definition) = registry
        .get_topic(&request.name)
        .and_then(|topic| topic.get_definition().ok())
        && let Err(error) = (definition.decode_arguments)(Some(cx), request.get_arguments_json()?)
        && error.code == RpcError::HEADER_MISMATCH
    {
        return Err(error);
    }
    let runtime = request::require_runtime(registry)?;
    let (storage, event, owner) = (
        Storage::new(&runtime),
        &request.name,
        compute_owner_digest(principal),
    );
    let migration = migration::migrate_subscription(&*runtime.store, &storage, event, &id, &owner);
    migration.await.map_err(store_failed)?;
    let mut generation = None;
    let deletion = storage.update_subscription(&id, |live| {
        generation = live.map(|live| live.generation);
        if generation.is_some() {
            Write::Delete
        } else {
            Write::Nothing
        }
    });
    deletion.await.map_err(store_failed)?;
    let generation = generation.ok_or_else(|| {
        RpcError::new(
            wire::NOT_FOUND,
            "the caller has no subscription with this name, arguments and URL",
        )
        .with_data(json!({"kind": "subscription"}))
    })?;
    storage
        .remove_from_index(event, &generation)
        .await
        .map_err(store_failed)?;
    runtime
        .publish_change(WEBHOOKS_CHANGED, &request.name)
        .await;
    Ok(Payload::new())
}

fn require_principal(cx: &Context) -> Result<&Principal, RpcError> {
    cx.principal()
        .ok_or_else(|| error::forbidden("a webhook needs an authenticated subscriber"))
}

fn compute_owner_digest(principal: &Principal) -> String {
    compute_digest(&[principal.issuer().unwrap_or_default(), principal.subject()])
}

fn compute_subscription_id(
    principal: &Principal,
    url: &str,
    request: &SubscriptionParams<'_>,
) -> Result<String, RpcError> {
    let mut arguments: Value =
        serde_json::from_str(request.get_arguments_json()?).map_err(|error| {
            RpcError::invalid_params(format!("the arguments are not valid: {error}"))
        })?;
    canonicalize(&mut arguments);
    Ok(format!(
        "sub_{}",
        compute_digest(&[
            &compute_owner_digest(principal),
            url,
            &request.name,
            &arguments.to_string()
        ])
    ))
}

/// Normalizes key order and integral floats, so that equal values serialize identically.
fn canonicalize(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.sort_keys();
            object.values_mut().for_each(canonicalize);
        }
        Value::Array(items) => items.iter_mut().for_each(canonicalize),
        Value::Number(number) if number.is_f64() => {
            if let Some(integer) = number
                .as_f64()
                .filter(|float| float.fract() == 0.0 && float.abs() < 9e15)
            {
                *value = (integer as i64).into();
            }
        }
        _ => {}
    }
}

/// `ttlMs: null` requests no expiry. The specification permits a finite grant, so it gets the maximum.
fn grant_lifetime(
    params: &Payload,
    settings: &Webhooks,
    is_shared: bool,
) -> Result<Duration, RpcError> {
    let requested_lifetime = match params.get::<&serde_json::value::RawValue>("ttlMs") {
        None => DEFAULT_LIFETIME,
        Some(ttl) => serde_json::from_str::<Option<f64>>(ttl.get())
            .map_err(|_| RpcError::invalid_params("`ttlMs` must be a number or null"))?
            .map_or(Duration::MAX, |ms| Duration::from_millis(ms as u64)),
    };
    let store_limit = if is_shared {
        Duration::MAX
    } else {
        MAX_LIFETIME_IN_MEMORY
    };
    Ok(requested_lifetime
        .min(settings.max_lifetime)
        .min(store_limit)
        .max(MIN_LIFETIME))
}

fn check_capacity(
    entries: &[IndexEntry],
    id: &str,
    owner: &str,
    settings: &Webhooks,
) -> Result<(), RpcError> {
    let owned_count = entries.iter().filter(|entry| entry.owner == owner).count();
    let (setter, max) = if entries.iter().any(|entry| entry.id == id) {
        return Ok(());
    } else if entries.len() >= settings.subscriptions {
        ("subscriptions", settings.subscriptions)
    } else if owned_count >= settings.subscriptions_per_principal {
        (
            "subscriptions_per_principal",
            settings.subscriptions_per_principal,
        )
    } else {
        return Ok(());
    };
    let message = format!(
        "the limit of {max} webhooks is reached: the server can raise it with `Webhooks::{setter}`"
    );
    Err(RpcError::new(wire::RESOURCE_EXHAUSTED, message)
        .with_data(json!({"limit": "subscriptions", "max": max})))
}

/// Challenges an endpoint once for each principal and URL, so that varying the arguments cannot
/// send more requests to a third party.
async fn verify_endpoint(
    runtime: &Runtime,
    sender: &Sender,
    owner: &str,
    id: &str,
    record: &Record,
) -> Result<(), RpcError> {
    let (storage, key) = (Storage::new(runtime), compute_digest(&[owner, &record.url]));
    if !storage.is_verified(&key).await.map_err(store_failed)?
        && !migration::is_verified(&*runtime.store, &key)
            .await
            .map_err(store_failed)?
    {
        sender.verify_endpoint(&record.to_endpoint(id)).await?;
        storage.set_verified(&key).await.map_err(store_failed)?;
    }
    Ok(())
}

fn apply_refresh(live: Record, requested: &Record) -> Record {
    let retired_secret = match live.secret == requested.secret {
        true => live.retired_secret,
        false => Some((live.secret, timestamp::now() + ROTATION_GRACE_MS)),
    };
    Record {
        generation: live.generation,
        progress: live.progress,
        retired_secret,
        ..requested.clone()
    }
}

fn encode_delivery_status(progress: &Progress) -> Value {
    let mut status =
        json!({"active": true, "lastError": progress.failing.map(|(failure, _)| failure)});
    if let Some(delivered_at) = progress.delivered_at {
        status["lastDeliveryAt"] = timestamp::format(delivered_at).into();
    }
    if let Some((_, since)) = progress.failing {
        status["failedSince"] = timestamp::format(since).into();
    }
    status
}
