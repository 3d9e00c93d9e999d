//! A logical request: what to send, and how.

use std::borrow::Cow;
use std::time::Duration;

use mcp_protocol::header::Param;
use mcp_protocol::json::{find_member, for_each_member};
use mcp_protocol::keys;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::{Method, MethodGroup};
use mcp_protocol::uri_template::UriTemplate;
use parking_lot::Mutex;
use serde::Serialize;

use crate::client::codec::arguments::Arguments;
use crate::client::codec::method_name::MethodName;
use crate::client::codec::notification::Progress;
use crate::client::engine::incoming::input::InputRequestSender;
use crate::client::error::ClientError;

pub(crate) const PROGRESS_TOKEN: &str = "progressToken";

/// The mutex is never locked. It makes the request `Sync`, so that it can be borrowed across an
/// `await`.
type Callback<T> = Option<Mutex<Box<dyn FnMut(T) + Send>>>;

/// Whether a request that may have run can be resent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RetryPolicy {
    Never,
    Safe,
    /// According to the annotations in the tool list.
    AsListed,
}

pub(crate) struct OutgoingRequest {
    pub(crate) method: MethodName,
    /// The name, URI or task id. For a custom method it is used only for `Mcp-Name`.
    pub(crate) target: Option<Cow<'static, str>>,
    pub(crate) arguments: Option<Arguments>,
    /// The other members of `params`.
    pub(crate) params: Arguments,
    /// `inputResponses` and `requestState`, from the previous round.
    pub(crate) input_responses: Arguments,
    /// The caller's own entries of `_meta`.
    pub(crate) meta: Option<Payload>,
    /// The arguments that are also sent as headers, and their `x-mcp-header` names.
    pub(crate) headers: &'static [(&'static str, &'static str)],
    /// The arguments that are also sent as headers, from an input schema that the caller supplied.
    pub(crate) header_params: Option<Vec<Param>>,
    /// The tools have been listed again after an error caused by stale hints.
    pub(crate) has_refreshed_hints: bool,
    pub(crate) retry_policy: RetryPolicy,
    /// The caller declares that the tool is read-only, so it may run in a replacement session.
    pub(crate) is_read_only: bool,
    /// How long to retry while the server is unavailable.
    pub(crate) retry_budget: Duration,
    pub(crate) cacheable: bool,
    /// Requests the items of a streaming tool as notifications.
    pub(crate) live: bool,
    /// The caller receives notifications and the result unprocessed.
    pub(crate) raw: bool,
    /// The request has no idle timeout.
    pub(crate) long_lived: bool,
    /// Overrides the quota key of the client's memory budget.
    pub(crate) quota_key: Option<crate::client::transport::meter::QuotaKey>,
    /// The caller cannot set a deadline, so the client's `timeout` limits each attempt.
    pub(crate) has_attempt_timeout: bool,
    /// It is sent even if the client has been closed meanwhile.
    pub(crate) survives_close: bool,
    /// Its items are read as `Value` trees.
    pub(crate) has_untyped_items: bool,
    pub(crate) wants_progress: bool,
    /// The JSON text of the caller's own token. On the wire the token is the request's id.
    pub(crate) progress_token: Option<Box<str>>,
    pub(crate) on_progress: Callback<Progress>,
    /// The caller receives the request's notifications.
    pub(crate) wants_notifications: bool,
    pub(crate) on_notification: Callback<Message>,
    /// Receives the server's requests on behalf of this one, instead of the client's handlers.
    pub(crate) input_requests: Option<InputRequestSender>,
    /// The caller's deadline for the entire call, which replaces the idle timeout.
    pub(crate) deadline: Option<Duration>,
    /// Why the request cannot be sent.
    pub(crate) error: Option<Box<ClientError>>,
}

impl OutgoingRequest {
    pub(crate) fn new(method: Method, retry_policy: RetryPolicy) -> Self {
        Self {
            method: MethodName::Core(method),
            target: None,
            arguments: None,
            params: Arguments::new(),
            input_responses: Arguments::new(),
            has_refreshed_hints: false,
            meta: None,
            headers: &[],
            header_params: None,
            retry_policy,
            is_read_only: false,
            retry_budget: Duration::from_secs(5),
            cacheable: false,
            live: false,
            raw: false,
            long_lived: false,
            quota_key: None,
            has_attempt_timeout: false,
            survives_close: false,
            has_untyped_items: false,
            wants_progress: false,
            progress_token: None,
            on_progress: None,
            wants_notifications: false,
            on_notification: None,
            input_requests: None,
            deadline: None,
            error: None,
        }
    }

    pub(crate) fn tool(
        name: Cow<'static, str>,
        arguments: Arguments,
        retry_policy: RetryPolicy,
    ) -> Self {
        Self {
            arguments: Some(arguments),
            ..Self::new(Method::CallTool, retry_policy).with_target(name)
        }
    }

    pub(crate) fn prompt(name: Cow<'static, str>, arguments: Arguments) -> Self {
        Self {
            arguments: Some(arguments.into_strings()),
            ..Self::new(Method::GetPrompt, RetryPolicy::Safe).with_target(name)
        }
    }

    pub(crate) fn resource(uri: String) -> Self {
        Self {
            cacheable: true,
            ..Self::new(Method::ReadResource, RetryPolicy::Safe).with_target(uri)
        }
    }

    /// A read of the resource that `template` names with these variables.
    pub(crate) fn template(template: &str, variables: &Arguments) -> Self {
        let uri = variables.to_object().and_then(|variables| {
            let template = UriTemplate::parse(template).map_err(ClientError::Invalid)?;
            Ok(template.expand(&variables))
        });
        match uri {
            Ok(uri) => Self::resource(uri),
            Err(error) => Self {
                error: Some(Box::new(error)),
                ..Self::resource(template.to_owned())
            },
        }
    }

    pub(crate) fn with_target(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.target = Some(name.into());
        self
    }

    pub(crate) fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        self.params = self.params.arg(name, value);
        self
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// The tool, if this is a call of one.
    pub(crate) fn tool_name(&self) -> Option<&str> {
        self.name().filter(|_| self.method == Method::CallTool)
    }

    pub(crate) fn check(&self) -> Result<(), ClientError> {
        if let Some(error) = &self.error {
            return Err((**error).clone());
        }
        self.params.check()?;
        self.arguments.as_ref().map_or(Ok(()), Arguments::check)
    }

    /// A request for any method, with the parameters of `message`.
    pub(crate) fn custom(message: &Message) -> Self {
        let mut request = Self::new(Method::Ping, RetryPolicy::Never).with_message(message);
        request.retry_policy = match request.method.core() {
            None => RetryPolicy::Never,
            Some(Method::CallTool) => RetryPolicy::AsListed,
            Some(_) => RetryPolicy::Safe,
        };
        if request.method == Method::Initialize {
            let message = "the client sends `initialize` itself, when it connects";
            request.error = Some(Box::new(ClientError::Invalid(message.into())));
        }
        request
    }

    /// A request that fails with `error` when it is awaited.
    pub(crate) fn invalid(method: &str, error: ClientError) -> Self {
        Self {
            method: MethodName::parse(method),
            error: Some(Box::new(error)),
            ..Self::new(Method::Ping, RetryPolicy::Never)
        }
    }

    /// Copies the request's options, without its parameters and callbacks.
    pub(crate) fn clone_options(&self) -> Self {
        Self {
            method: self.method.clone(),
            target: self.target.clone(),
            arguments: None,
            params: Arguments::new(),
            input_responses: Arguments::new(),
            meta: None,
            header_params: self.header_params.clone(),
            // The input responses will be among the other parameters, where the cache cannot detect
            // them.
            cacheable: self.cacheable && self.input_responses.members().is_empty(),
            progress_token: self.progress_token.clone(),
            input_requests: self.input_requests.clone(),
            on_progress: None,
            on_notification: None,
            error: None,
            ..*self
        }
    }

    /// Applies these options to `message`. The `_meta` entries that the client manages become
    /// options.
    pub(crate) fn with_message(mut self, message: &Message) -> Self {
        let method = MethodName::parse(message.method());
        self.cacheable &= method == self.method;
        let target = method
            .core()
            .and_then(Method::target)
            .map(|target| target.key());
        if target.is_some() {
            self.target = None;
        }
        for_each_member(message.params().as_str(), &mut |name, value| match name {
            "_meta" => self.take_meta(value),
            "arguments" if value.starts_with('{') => {
                self.arguments = Some(Arguments::from_object(value));
            }
            _ if target == Some(name) && value.starts_with('"') => {
                self.target = serde_json::from_str::<String>(value).ok().map(Cow::Owned);
            }
            _ => self.params.push_json(name, value),
        });
        Self { method, ..self }
    }

    /// In one pass, since a proxy does this for each call.
    fn take_meta(&mut self, meta: &str) {
        let mut kept = Arguments::new();
        for_each_member(meta, &mut |key, value| match key {
            PROGRESS_TOKEN => {
                (self.wants_progress, self.progress_token) = (true, Some(value.into()))
            }
            keys::STREAM => self.live = true,
            keys::PROTOCOL_VERSION => {}
            _ => kept.push_json(key, value),
        });
        self.meta = kept.into_payload().ok().filter(|_| meta.starts_with('{'));
    }

    pub(crate) fn report_progress(&mut self, callback: Box<dyn FnMut(Progress) + Send>) {
        (self.wants_progress, self.on_progress) = (true, Some(Mutex::new(callback)));
    }

    pub(crate) fn set_read_only(&mut self) {
        (self.retry_policy, self.is_read_only) = (RetryPolicy::Safe, true);
    }

    pub(crate) fn is_about_task(&self) -> bool {
        self.method
            .core()
            .is_some_and(|method| method.group() == MethodGroup::Tasks)
    }

    pub(crate) fn has_meta(&self, key: &str) -> bool {
        (self.meta.as_ref()).is_some_and(|meta| find_member(meta.as_str(), key).is_some())
    }

    /// Adds a caller's entry to `_meta`, and rejects a key that the client manages.
    pub(crate) fn add_meta(&mut self, key: String, value: serde_json::Value) {
        const OWN: [&str; 5] = [
            PROGRESS_TOKEN,
            keys::STREAM,
            keys::PROTOCOL_VERSION,
            keys::CLIENT_INFO,
            keys::CLIENT_CAPABILITIES,
        ];
        if OWN.contains(&key.as_str()) {
            let message = format!("the client sets `_meta[{key:?}]` itself; use another key");
            self.error = Some(Box::new(ClientError::Invalid(message)));
        }
        self.meta.get_or_insert_default().insert(&key, value);
    }
}
