//! Forwards one request upstream, and its notifications, input requests and result to the caller.
//!
//! Between two session-based or two stateless peers nothing is translated. Otherwise input requests
//! change their form: requests in a session on one side are `input_required` rounds on the other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_protocol::{header, json, keys};
use mcp_sdk::message::{Message, Payload};
use mcp_sdk::types::{LoggingLevel, ProtocolVersion, RpcError, Tool};
use mcp_sdk::{Client, Context};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::caller;
use super::connection::Connection;
use super::inbox::{self, AssignedRequest};
use super::messages::{self, Response};
use super::pending::{MultiRoundCall, PendingRequest, UpstreamEvent};
use super::upstream::{SealedKind, Upstream};
use crate::supervisor::Backoff;

/// The same limits as in the SDK's client.
const MAX_INPUT_ROUNDS: u32 = 32;
const MAX_INPUT_REQUESTS: usize = 1024;
const MAX_ROUND_DELAY: Duration = Duration::from_secs(2);
const MAX_TASK_IDS: usize = 100_000;
const MAX_TASK_ID_BYTES: usize = 1024;
/// As in the server, smaller messages are bounded by the limit on concurrent calls.
const UNMETERED_BYTES: usize = 8 << 10;
/// The heap size of a suspended call, without its request and its input requests.
const SUSPENDED_CALL_BYTES: usize = 8 << 10;
const REQUEST_STATE: &str = "requestState";

/// `tool` is the definition of the tool that `request` calls, if it calls one.
pub(super) async fn forward_request(
    upstream: &Upstream,
    cx: &Context,
    mut request: Message,
    tool: Option<&Tool>,
) -> Response {
    let caller_has_session = cx.protocol_version().has_sessions();
    let mut call = ForwardedCall {
        upstream,
        cx,
        log_level: None,
    };
    if !caller_has_session {
        call.log_level = cx.meta(keys::LOG_LEVEL);
        if let Some(sealed) = take_request_state(request.params_mut())? {
            match upstream.unseal(cx, SealedKind::RequestState, &sealed) {
                Some(state) => request.params_mut().insert(REQUEST_STATE, state),
                None => return Box::pin(call.resume(&sealed, request.params())).await,
            }
        }
    }
    let method = Method::parse(request.method());
    let (connection, client) = match method {
        Some(Method::Complete) => upstream.connect(cx).await?,
        _ => upstream.connect_for_call(cx).await?,
    };
    connection.flush_notifications().await;
    let version = client.connection().protocol_version();
    if method == Some(Method::CallTool) {
        if connection.take_state_loss() {
            let loss = upstream.describe_state_loss();
            return Err(RpcError::internal(format!("{loss}; this call did not run")));
        }
        connection.record_tool_call();
    }
    let used_connection = Arc::clone(&connection);
    let result = match (caller_has_session, version.has_sessions()) {
        (false, false) => call.forward_stateless(connection, &client, &request).await,
        (false, true) => {
            Box::pin(call.forward_stateless_to_session(connection, &client, request)).await
        }
        (true, true) => Box::pin(call.forward_in_session(connection, &client, &request)).await,
        (true, false) => {
            Box::pin(call.forward_session_to_stateless(connection, &client, request)).await
        }
    };
    used_connection.catalog.record_call();
    if method == Some(Method::CallTool) && result.is_ok() {
        used_connection.record_tool_result();
    }
    result.map(|result| downgrade_result(cx, version, result, tool))
}

/// Converts a result from `upstream_version` to the caller's revision, if that is older.
pub(super) fn downgrade_result(
    cx: &Context,
    upstream_version: ProtocolVersion,
    result: Payload,
    tool: Option<&Tool>,
) -> Payload {
    match upstream_version > cx.protocol_version() {
        true => cx.fit_result(cx.method(), result, tool),
        false => result,
    }
}

/// Removes every member that an upstream's parser could read as `requestState`, and returns the
/// last. JSON parsers differ on duplicate keys, and Go's ignores case.
fn take_request_state(params: &mut Payload) -> Result<Option<String>, RpcError> {
    let (mut state, mut is_present) = (None, false);
    for (key, value) in json::members(params.as_str()) {
        if !key
            .chars()
            .flat_map(char::to_uppercase)
            .eq("REQUESTSTATE".chars())
        {
            continue;
        }
        (state, is_present) = (json::parse_string(value).map(String::from), true);
        if key != REQUEST_STATE || state.is_none() && value != "null" {
            return Err(RpcError::invalid_params(format!(
                "invalid member {key:?}: expected `requestState` with the string from the last result"
            )));
        }
    }
    if is_present {
        params.remove(REQUEST_STATE);
    }
    Ok(state)
}

struct ForwardedCall<'a> {
    upstream: &'a Upstream,
    cx: &'a Context,
    /// The level that a stateless caller requested.
    log_level: Option<LoggingLevel>,
}

impl ForwardedCall<'_> {
    fn send_request(
        &self,
        connection: Arc<Connection>,
        client: &Client,
        request: &Message,
    ) -> PendingRequest {
        let method = request.method();
        let mut call = client
            .connection()
            .raw(request)
            .quota_key(caller::get_quota_key(self.cx));
        if !messages::is_core_method(method) {
            // It may be an extension's subscription, so only its caller can time it out.
            call = call.long_lived();
            // Only the upstream knows which parameter `Mcp-Name` mirrors in a custom request.
            if let Some(name) = self.cx.headers().get(header::NAME).and_then(header::decode) {
                call = call.subject(name);
            }
        }
        if method != Method::Complete.name() {
            call = call.take_questions();
        }
        PendingRequest::new(connection, call.send())
    }

    /// Waits while the caller is behind, which applies back-pressure to the upstream.
    async fn relay_notification(&self, notification: Message) -> Result<(), RpcError> {
        if notification.method() == Method::Log.name() && !self.cx.protocol_version().has_sessions()
        {
            let level = notification.params().get::<LoggingLevel>("level");
            if (self.log_level).is_none_or(|min_level| level.is_some_and(|level| level < min_level))
            {
                return Ok(());
            }
        }
        let _reservation = match messages::estimate_bytes(&notification) {
            // The outbox holds a second copy.
            bytes if bytes > UNMETERED_BYTES => Some(caller::reserve_memory(self.cx, 2 * bytes)?),
            _ => None,
        };
        self.cx.relay(notification).await
    }

    /// Forwards one round verbatim, except for the handles in its result.
    async fn forward_stateless(
        &self,
        connection: Arc<Connection>,
        client: &Client,
        request: &Message,
    ) -> Response {
        let mut pending = self.send_request(connection, client, request);
        let result = loop {
            match pending.next_event().await {
                UpstreamEvent::Notification(notification) => {
                    self.relay_notification(notification).await?
                }
                UpstreamEvent::InputRequest(request) => request.respond(Err(
                    RpcError::invalid_request("a server sends no requests under 2026-07-28"),
                )),
                UpstreamEvent::Result(result) => break result,
            }
        };
        let mut result = result.map_err(|error| {
            self.upstream
                .handle_error(self.cx, &pending.connection, error)
        })?;
        let (mut handle, mut has_subscription_id) = (None, false);
        for (key, value) in json::members(result.as_str()) {
            match &*key {
                "resultType" => {
                    handle = match json::parse_string(value).as_deref() {
                        Some("input_required") => Some((REQUEST_STATE, SealedKind::RequestState)),
                        Some("task") => Some(("taskId", SealedKind::TaskId)),
                        _ => None,
                    }
                }
                "_meta" => {
                    has_subscription_id = json::find_member(value, keys::SUBSCRIPTION_ID).is_some()
                }
                _ => {}
            }
        }
        if let Some((member, kind)) = handle
            && let Some(handle) = result.get::<String>(member)
        {
            result.insert(member, self.upstream.seal(self.cx, kind, &handle)?);
        }
        if has_subscription_id {
            result.insert_meta(keys::SUBSCRIPTION_ID, json!(self.cx.request_id()));
        }
        Ok(result)
    }

    /// Sends the upstream's input requests on the call's stream.
    async fn forward_in_session(
        &self,
        connection: Arc<Connection>,
        client: &Client,
        request: &Message,
    ) -> Response {
        let (version, finished) = (
            client.connection().protocol_version(),
            CancellationToken::new(),
        );
        let mut pending = self.send_request(connection, client, request);
        let forward_input = async |mut request: AssignedRequest| {
            let message = request.message().clone();
            tokio::select! {
                biased;
                response = self.request_input(version, message) => {
                    // An error that only reports the cancellation of this call is not a response.
                    if response.is_ok() || !self.cx.is_cancelled() {
                        request.respond(response);
                    }
                }
                () = request.wait_for_cancellation() => {}
                () = finished.cancelled() => request.reassign(),
            }
        };
        let mut inputs = FuturesUnordered::new();
        let result = loop {
            tokio::select! {
                biased;
                Some(()) = inputs.next() => {}
                event = pending.next_event() => match event {
                    UpstreamEvent::Notification(notification) => self.relay_notification(notification).await?,
                    UpstreamEvent::InputRequest(request) => inputs.push(forward_input(request)),
                    UpstreamEvent::Result(result) => break result,
                },
            }
        };
        finished.cancel();
        while inputs.next().await.is_some() {}
        let result = result.map_err(|error| {
            self.upstream
                .handle_error(self.cx, &pending.connection, error)
        })?;
        let task_id =
            json::find_path(result.as_str(), &["task", "taskId"]).and_then(json::parse_string);
        if let Some(id) = task_id.filter(|id| id.len() <= MAX_TASK_ID_BYTES) {
            let mut task_ids = pending.connection.task_ids.lock();
            if task_ids.len() >= MAX_TASK_IDS {
                task_ids.pop_first();
            }
            task_ids.insert(id.into_owned());
        }
        Ok(result)
    }

    async fn request_input(
        &self,
        upstream_version: ProtocolVersion,
        mut request: Message,
    ) -> Response {
        if upstream_version > self.cx.protocol_version() {
            request = self.cx.fit_request(request)?;
        }
        self.cx
            .request(request)
            .await
            .map_err(inbox::convert_ask_error)
    }

    /// Runs the input rounds in the proxy, and sends their requests in the caller's session.
    async fn forward_session_to_stateless(
        &self,
        connection: Arc<Connection>,
        client: &Client,
        mut request: Message,
    ) -> Response {
        let (version, mut backoff) = (client.connection().protocol_version(), Backoff::new());
        // The proxy never gives this caller a `requestState`, so one that it sends is not its own.
        take_request_state(request.params_mut())?;
        // The default is that of any server of this SDK.
        let level = connection
            .settings
            .log_level()
            .unwrap_or(LoggingLevel::Info);
        request
            .params_mut()
            .insert_meta(keys::LOG_LEVEL, level.to_string());
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self
                .forward_in_session(Arc::clone(&connection), client, &request)
                .await;
            let result = result
                .map_err(|error| self.translate_not_found(error, RpcError::INVALID_PARAMS))?;
            if result.get::<String>("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }
            let _reservation = caller::reserve_memory(self.cx, 3 * result.as_str().len())?;
            let inputs: BTreeMap<String, Payload> = result.get("inputRequests").unwrap_or_default();
            if inputs.len() > MAX_INPUT_REQUESTS {
                return Err(RpcError::internal(format!(
                    "the upstream server sent more than {MAX_INPUT_REQUESTS} input requests in one result"
                )));
            }
            if inputs.is_empty() {
                // The upstream only wants a retry, as when it sheds load.
                tokio::time::sleep(backoff.next_delay(Duration::ZERO).min(MAX_ROUND_DELAY)).await;
            }
            let responses = try_join_all(inputs.into_iter().map(|(key, input)| async move {
                let method: String = input.get("method").unwrap_or_default();
                let input = Message::new(method, input.get("params").unwrap_or_default());
                Ok::<_, RpcError>((key, self.request_input(version, input).await?))
            }));
            let (responses, params) = (BTreeMap::from_iter(responses.await?), request.params_mut());
            messages::set_member(params, "inputResponses", &responses);
            match result.get::<String>(REQUEST_STATE) {
                Some(state) => params.insert(REQUEST_STATE, state),
                None => params.remove(REQUEST_STATE),
            }
        }
        Err(RpcError::internal(format!(
            "the upstream server requested more than {MAX_INPUT_ROUNDS} rounds of input for one call"
        )))
    }

    /// Keeps the call open upstream across the caller's input rounds.
    async fn forward_stateless_to_session(
        &self,
        connection: Arc<Connection>,
        client: &Client,
        mut request: Message,
    ) -> Response {
        request.params_mut().remove_meta(keys::LOG_LEVEL);
        let call = MultiRoundCall {
            request: self.send_request(connection, client, &request),
            input_requests: BTreeMap::new(),
            input_request_count: 0,
        };
        self.run_round(call).await
    }

    async fn resume(&self, sealed: &str, params: &Payload) -> Response {
        let kind = SealedKind::SuspendedCall(self.cx.method(), self.cx.name());
        let id = self
            .upstream
            .unseal(self.cx, kind, sealed)
            .and_then(|id| id.parse().ok());
        let id = id.ok_or_else(|| {
            RpcError::invalid_params(
                "`requestState` was altered, or belongs to another request or caller",
            )
        })?;
        let mut call = self
            .upstream
            .pool
            .suspended_calls
            .resume(id)
            .ok_or_else(|| {
                RpcError::invalid_params(
                    "`requestState` has expired or was already used: start the call again",
                )
            })?;
        let responses: BTreeMap<String, Payload> = params.get("inputResponses").unwrap_or_default();
        for (key, response) in responses {
            if let Some(request) = call.input_requests.remove(&key) {
                request.respond(Ok(response));
            }
        }
        (call.input_requests)
            .retain(|_, request| request.wait_for_cancellation().now_or_never().is_none());
        self.run_round(call).await
    }

    /// Runs `call` to its result, or suspends it and returns `input_required`.
    async fn run_round(&self, mut call: MultiRoundCall) -> Response {
        loop {
            // Input requests that arrive together go out in one round.
            let event = match call.input_requests.is_empty() || call.request.has_result() {
                true => call.request.next_event().await,
                false => match call.request.next_event().now_or_never() {
                    Some(event) => event,
                    None => break,
                },
            };
            match event {
                UpstreamEvent::Notification(notification) => {
                    self.relay_notification(notification).await?
                }
                UpstreamEvent::InputRequest(request) => {
                    call.input_request_count += 1;
                    let key = format!("question-{}", call.input_request_count);
                    call.input_requests.insert(key, request);
                }
                UpstreamEvent::Result(result) => {
                    call.input_requests
                        .into_values()
                        .for_each(AssignedRequest::reassign);
                    return result
                        .map(|result| self.add_cache_hints(result))
                        .map_err(|error| {
                            let error = self.upstream.handle_error(
                                self.cx,
                                &call.request.connection,
                                error,
                            );
                            self.translate_not_found(error, RpcError::RESOURCE_NOT_FOUND)
                        });
                }
            }
        }
        let inputs = BTreeMap::from_iter(call.input_requests.iter().map(|(key, request)| {
            let mut input = Payload::new().with("method", request.message().method());
            messages::set_member(&mut input, "params", request.message().params());
            (key.clone(), input)
        }));
        // The client keeps the request until the call ends.
        let bytes = SUSPENDED_CALL_BYTES + self.cx.raw_arguments().len();
        let reservation = caller::reserve_memory(self.cx, bytes)?;
        let id = self
            .upstream
            .pool
            .suspended_calls
            .suspend(call, reservation);
        let kind = SealedKind::SuspendedCall(self.cx.method(), self.cx.name());
        let state = self.upstream.seal(self.cx, kind, &id.to_string())?;
        let mut result = Payload::new()
            .with("resultType", "input_required")
            .with(REQUEST_STATE, state);
        messages::set_member(&mut result, "inputRequests", &inputs);
        Ok(result)
    }

    /// A session-based upstream sends no cache hints, so its resources must not be cached.
    fn add_cache_hints(&self, mut result: Payload) -> Payload {
        if self.cx.method() == Method::ReadResource.name() {
            result.insert("ttlMs", 0);
            result.insert("cacheScope", "private");
        }
        result
    }

    /// The revisions have different codes for a resource that does not exist.
    fn translate_not_found(&self, mut error: RpcError, upstream_code: i64) -> RpcError {
        if self.cx.method() == Method::ReadResource.name() && error.code == upstream_code {
            error.code = messages::get_resource_not_found_code(self.cx.protocol_version());
        }
        error
    }
}
