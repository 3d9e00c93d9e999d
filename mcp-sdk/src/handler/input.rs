//! Input requests to the client: elicitation, sampling and roots, under every revision.

use mcp_types::{CreateMessageRequestParams, CreateMessageResult, ListRootsResult, Root, RpcError};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::fmt;

use super::ask_error::AskError;
use super::binding::compute_replay_binding;
use super::caller::NEEDS_SESSION;
use super::context::Context;
use super::observe;
use crate::telemetry::SpanStatus;
use mcp_protocol::json::{find_member, has_object};
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_protocol::{downgrade, payload};
use mcp_schema::{self as schema, Input};

/// # Requesting input
///
/// The function waits for the response and then continues, so its side effects happen once. Under
/// 2026-07-28 the call returns `input_required` meanwhile, and the client's retry resumes it.
///
/// Under that revision, a function that is safe to repeat is instead re-executed from its start,
/// with the responses so far: a prompt, a resource, or a tool marked `read_only`, `idempotent` or
/// `replay`. There, a response counts only if the request is unchanged, and [`once`](Self::once)
/// keeps a value between rounds.
///
/// `key` names the request within the call. Requests that are awaited together, as in `join!`, are
/// sent in one round.
impl Context {
    /// Asks the user to fill in a form whose fields are those of `T`: strings, numbers, booleans,
    /// enums and lists of enums.
    ///
    /// ```
    /// use mcp_sdk::{AskError, Context, mcp_tool};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Guest {
    ///     /// The name on the booking.
    ///     name: String,
    /// }
    ///
    /// /// Books a table.
    /// #[mcp_tool]
    /// async fn book(cx: &Context) -> Result<String, AskError> {
    ///     let guest: Guest = cx.elicit("guest", "Who is the table for?").await?;
    ///     Ok(format!("Booked for {}.", guest.name))
    /// }
    /// ```
    pub async fn elicit<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<T, AskError> {
        let (input, content) = self
            .fill_form(key, message.into(), schema::InputType::of::<T>())
            .await?;
        input
            .decode(&content, schema::DecodeOptions::FORM)
            .map_err(|error| {
                AskError::Invalid(format!("the answer does not fit the form: {error}"))
            })
    }

    async fn fill_form(
        &self,
        key: &str,
        message: String,
        input_type: schema::InputType,
    ) -> Result<(Input, String), AskError> {
        let version = self.protocol_version();
        let declared = find_member(self.capabilities(), "elicitation").unwrap_or_default();
        // An empty capability means forms.
        let forms = has_object(declared, &[])
            && (has_object(declared, &["form"])
                || find_member(declared, "url").is_none_or(|url| url == "null"));
        self.require_capability(
            forms && version.has_type("ElicitResult"),
            "form elicitation",
            json!({"elicitation": {"form": {}}}),
        )?;
        let to_invalid =
            |error| AskError::Invalid(format!("the form for `{key}` cannot be sent: {error}"));
        let mut form = schema::derive_form(input_type.generate).map_err(to_invalid)?;
        if !version.has_elicitation_modes() {
            form = schema::downgrade_form(&form).map_err(to_invalid)?;
        }
        let input = Input::from_type(input_type, Default::default()).map_err(to_invalid)?;
        let mode = if version.has_elicitation_modes() {
            r#""mode":"form","#
        } else {
            ""
        };
        let (message, form) = (
            Value::from(message),
            schema::serialize_form(input_type, &form),
        );
        let params = format!(r#"{{"message":{message},{mode}"requestedSchema":{form}}}"#);
        let content = get_accepted_content(self.request_input(key, Method::Elicit, params).await?)?;
        Ok((input, content))
    }

    /// Asks the user to open `url`, for feature must not pass through the client: a password, a
    /// payment, a sign-in. `Ok` means that the user agreed to go there, not that they are done.
    pub async fn elicit_url(
        &self,
        key: &str,
        message: impl Into<String>,
        url: impl Into<String>,
    ) -> Result<(), AskError> {
        let version = self.protocol_version();
        let declared = has_object(self.capabilities(), &["elicitation", "url"]);
        self.require_capability(
            declared && version.has_elicitation_modes(),
            "URL elicitation",
            json!({"elicitation": {"url": {}}}),
        )?;
        let mut params = json!({"mode": "url", "message": message.into(), "url": url.into()});
        if version.has_elicitation_ids() {
            params["elicitationId"] = mcp_protocol::random::generate_id().into();
        }
        get_accepted_content(self.request_input(key, Method::Elicit, params).await?).map(drop)
    }

    /// Asks the client's language model for a message.
    pub async fn sample(
        &self,
        key: &str,
        request: CreateMessageRequestParams,
    ) -> Result<CreateMessageResult, AskError> {
        let version = self.protocol_version();
        let declared = find_member(self.capabilities(), "sampling").unwrap_or_default();
        self.require_capability(
            has_object(declared, &[]),
            "sampling",
            json!({"sampling": {}}),
        )?;
        let mut params = downgrade::to_value(version, "CreateMessageRequestParams", &request);
        let uses_tools = request.tools.is_some() || request.tool_choice.is_some();
        let is_supported = downgrade::convert_sampling_request(version, &mut params)
            && (!uses_tools
                || has_object(declared, &["tools"]) && version.has_type("ToolUseContent"));
        self.require_capability(
            is_supported,
            "sampling with tools",
            json!({"sampling": {"tools": {}}}),
        )?;
        decode(self.request_input(key, Method::Sample, params).await?)
    }

    /// Requests the directories in which the client allows the server to work.
    pub async fn roots(&self, key: &str) -> Result<Vec<Root>, AskError> {
        self.require_capability(
            has_object(self.capabilities(), &["roots"]),
            "roots",
            json!({"roots": {}}),
        )?;
        Ok(decode::<ListRootsResult>(
            self.request_input(key, Method::ListRoots, json!({}))
                .await?,
        )?
        .roots)
    }

    /// In a function that is re-executed, runs `work` in the first round and returns its recorded
    /// value in later ones. In any other function, it just runs `work`.
    ///
    /// The value travels in the sealed request state, so keep it small. A client can resend an
    /// earlier round, so a tool whose side effects must not repeat should not be marked `replay`.
    pub async fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl Future<Output = T>,
    ) -> T {
        /// Keeps the round open until the value is recorded or `work` is dropped.
        struct RunningMemo<'a>(&'a Context);
        impl Drop for RunningMemo<'_> {
            fn drop(&mut self) {
                self.0.input_requests().running_memo_count -= 1;
                self.0.control().wake();
            }
        }
        let (key, recorded) = self.input_requests().begin_memo(key);
        let _running = RunningMemo(self);
        if let Some(value) = recorded.and_then(|text| serde_json::from_str(&text).ok()) {
            return value;
        }
        let value = work.await;
        if self.is_replayable() {
            let text = serde_json::to_string(&value).ok();
            let mut requests = self.input_requests();
            match text.filter(|text| serde_json::from_str::<T>(text).is_ok()) {
                Some(text) => _ = requests.log.memos.insert(key, text),
                // The next round could not restore the value, and would run `work` again.
                None => requests.must_suspend = true,
            }
        }
        value
    }

    /// Sends a request on this call's stream, and waits for the client's result.
    ///
    /// Only a session has requests from the server. Under 2026-07-28 this fails as
    /// [`Unsupported`](AskError::Unsupported): there, use [`elicit`](Self::elicit) and the like.
    pub async fn request(&self, request: Message) -> Result<Payload, AskError> {
        self.require_session("requests from the server")?;
        if !(self.input_requests().is_on_stream() && self.caller().can_stream) {
            return Err(AskError::Unsupported(format!(
                "requests from the server here, such as `{}`",
                request.method()
            )));
        }
        self.request_on_stream(request).await
    }

    fn require_capability(
        &self,
        supported: bool,
        feature: &str,
        capabilities: Value,
    ) -> Result<(), AskError> {
        self.require_session(feature)?;
        let uses_rounds = self.protocol_version().has_input_required_results();
        if supported && (uses_rounds || self.caller().can_stream) {
            return Ok(());
        }
        let error = AskError::Unsupported(feature.to_owned());
        if uses_rounds {
            self.input_requests().missing_capability =
                Some(missing_capability(&error, capabilities));
        }
        Err(error)
    }

    /// Without a session, a response cannot be routed to the call that awaits it.
    fn require_session(&self, feature: &str) -> Result<(), AskError> {
        if self.caller().lacks_session() {
            return Err(AskError::Unsupported(format!(
                "{feature} here: that {NEEDS_SESSION}"
            )));
        }
        Ok(())
    }

    async fn request_input(
        &self,
        key: &str,
        method: Method,
        params: impl ToString,
    ) -> Result<Payload, AskError> {
        if self.progress_state().items_sent() > 0 {
            return Err(AskError::Invalid(format!(
                "input `{key}` is requested after the first streamed item: request it before that item"
            )));
        }
        let request = Message::new(method.name(), payload::from_valid_json(params.to_string()));
        if self.input_requests().is_on_stream() {
            return self.request_on_stream(request).await;
        }
        let response = self.send_request(key, request, &|_| {});
        match self.record_requester() {
            // A suspended handler expires as a whole, instead of continuing without a client.
            true => response.await.map_err(AskError::Failed),
            false => self.with_answer_timeout(response).await,
        }
    }

    /// Records how the round must end for this context's code. Returns `true` for suspension.
    fn record_requester(&self) -> bool {
        let mut requests = self.input_requests();
        if let Some(descriptor) = self.descriptor() {
            requests.required_scopes.clone_from(&descriptor.scopes);
        }
        requests.must_suspend |= !self.is_replayable();
        if !requests.must_suspend && requests.replay_binding.is_none() {
            requests.replay_binding = Some(compute_replay_binding(self));
        }
        requests.must_suspend && !requests.is_for_task()
    }

    async fn request_on_stream(&self, mut request: Message) -> Result<Payload, AskError> {
        let mut observation = observe::outgoing(self.caller().peer().as_ref(), &mut request);
        let record_id = |id: &str| observation.record_request_id(&id);
        let response = self.send_request("", request, &record_id);
        let response = self.with_answer_timeout(response).await;
        observation.end(to_span_status(&response));
        response
    }

    async fn with_answer_timeout(
        &self,
        response: impl Future<Output = Result<Payload, RpcError>>,
    ) -> Result<Payload, AskError> {
        let timeout = self.environment().limits.answer_time;
        let response = tokio::time::timeout(timeout, response).await;
        (response.map_err(|_| AskError::Timeout(timeout))?).map_err(AskError::Failed)
    }
}

/// How a request to the client ended, for telemetry.
pub(crate) fn to_span_status<T>(response: &Result<T, AskError>) -> SpanStatus<'_> {
    match response {
        Ok(_) => SpanStatus::Ok,
        Err(AskError::Failed(error)) => SpanStatus::Rpc(error),
        Err(AskError::Timeout(_)) => SpanStatus::Failed("timeout"),
        Err(_) => SpanStatus::Failed("_OTHER"),
    }
}

pub(crate) fn missing_capability(message: &dyn fmt::Display, capabilities: Value) -> RpcError {
    RpcError::new(RpcError::MISSING_CAPABILITY, message.to_string())
        .with_data(json!({"requiredCapabilities": capabilities}))
}

/// The JSON text of the content that the user submitted.
fn get_accepted_content(response: Payload) -> Result<String, AskError> {
    let action = find_member(response.as_str(), "action");
    let action = action.and_then(|action| serde_json::from_str::<String>(action).ok());
    match action.as_deref() {
        Some("accept") => {
            let content =
                find_member(response.as_str(), "content").filter(|content| *content != "null");
            Ok(content.unwrap_or("{}").to_owned())
        }
        Some("decline") => Err(AskError::Declined),
        Some("cancel") => Err(AskError::Cancelled),
        _ => Err(AskError::Invalid(
            "the answer's `action` is not accept, decline or cancel".to_owned(),
        )),
    }
}

fn decode<T: DeserializeOwned>(response: Payload) -> Result<T, AskError> {
    let text = response.as_str();
    serde_json::from_str(text).map_err(|error| {
        let reason = mcp_schema::describe_serde_error(text, &error);
        AskError::Invalid(format!("the answer is malformed: {reason}"))
    })
}
