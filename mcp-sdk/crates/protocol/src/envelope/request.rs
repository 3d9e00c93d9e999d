//! A parsed request.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use mcp_types::{LoggingLevel, ProtocolVersion, RequestId, RpcError};
use serde::de::DeserializeOwned;

use super::params::{LiveItems, RawParams, RequestMeta, non_null};
use crate::message::{Message, Payload};
use crate::method::{Method, Target};
use crate::revision::Revision;
use crate::{json, payload};

/// A request with the fields that dispatch needs. The rest stays JSON text until it is read.
#[derive(Clone)]
pub struct Request {
    pub id: RequestId,
    pub method: Cow<'static, str>,
    /// The target: a tool name, a prompt name, a resource URI or a task id.
    pub name: Option<String>,
    /// The version in `_meta`. `Err` has the text of an unsupported one.
    pub version: Option<Result<ProtocolVersion, String>>,
    pub has_capabilities: bool,
    pub log_level: Option<LoggingLevel>,
    pub progress_token: Option<RequestId>,
    pub live: Option<LiveItems>,
    /// Whether it has `inputResponses` or `requestState`.
    pub is_retry: bool,
    pub cursor: RequestCursor,
    /// The target as the client sent it, if [`rename`](Self::rename) has changed `name`.
    pub public_name: Option<String>,
    body: Arc<String>,
    /// The span of `params` in `body`.
    params: Option<Range<usize>>,
    arguments: ArgumentText,
    /// The arguments that the client sent, if middleware has replaced them.
    sent_arguments: Option<Arc<str>>,
}

/// The `cursor` of a list request.
#[derive(Clone)]
pub enum RequestCursor {
    Absent,
    /// The member of `params`, which has not been decoded.
    InParams,
    /// Overrides the member of `params`, such as for a mounted server. `None` removes it.
    Replaced(Option<Arc<str>>),
}

#[derive(Clone)]
enum ArgumentText {
    Absent,
    InBody(Range<usize>),
    Replaced(Arc<str>),
}

impl Request {
    /// `method` is `Err` for a custom method. `raw_params` and `params` are slices of `body`.
    #[inline]
    pub(super) fn new(
        id: RequestId,
        method: Result<Method, Cow<'_, str>>,
        body: &Arc<String>,
        raw_params: Option<&str>,
        params: &RawParams<'_>,
        meta: RequestMeta<'_>,
    ) -> Self {
        let core_method = method.as_ref().ok().copied();
        let name = core_method
            .and_then(Method::target)
            .and_then(|target| match target {
                Target::Name => params.name,
                Target::Uri => params.uri,
                Target::TaskId => params.task_id,
            });
        let arguments = non_null(params.arguments);
        Self {
            id,
            method: method.map_or_else(
                |custom| custom.into_owned().into(),
                |core| core.name().into(),
            ),
            name: name.and_then(json::parse_string).map(Cow::into_owned),
            version: (meta.version).map(|text| text.parse().map_err(|_| text.into_owned())),
            has_capabilities: params
                .capabilities
                .is_some_and(|value| value.starts_with('{')),
            log_level: meta.log_level,
            progress_token: meta.progress_token,
            live: meta.live,
            is_retry: non_null(params.input_responses)
                .or(non_null(params.request_state))
                .is_some(),
            cursor: non_null(params.cursor)
                .map_or(RequestCursor::Absent, |_| RequestCursor::InParams),
            public_name: None,
            body: Arc::clone(body),
            params: raw_params.map(|params| json::span_of(body, params)),
            arguments: arguments.map_or(ArgumentText::Absent, |arguments| {
                ArgumentText::InBody(json::span_of(body, arguments))
            }),
            sent_arguments: None,
        }
    }

    /// Returns an empty request, for a context that no client's request created.
    pub fn placeholder() -> Self {
        let (body, params) = (Arc::new("{}".to_owned()), RawParams::default());
        Self::new(
            0.into(),
            Err("".into()),
            &body,
            None,
            &params,
            RequestMeta::default(),
        )
    }

    /// Returns the method and the parameters, with the current target name and cursor.
    pub fn to_message(&self) -> Message {
        let mut params = payload::from_valid_json(self.raw_params().to_owned());
        if let (Some(_), Some(name)) = (&self.public_name, &self.name) {
            let method = Method::parse(&self.method);
            if let Some(target) = method.and_then(Method::target) {
                params.insert(target.key(), name.as_str());
            } else if method == Some(Method::Complete)
                && let Some(mut reference) = params.get::<Payload>("ref")
                && reference.get::<String>("type").as_deref() == Some("ref/prompt")
            {
                reference.insert("name", name.as_str());
                payload::set_raw_member(&mut params, "ref", Some(reference.as_str()));
            }
        }
        match &self.cursor {
            RequestCursor::Replaced(Some(cursor)) => params.insert("cursor", &**cursor),
            RequestCursor::Replaced(None) => params.remove("cursor"),
            RequestCursor::Absent | RequestCursor::InParams => {}
        }
        Message::new(self.method.clone(), params)
    }

    /// Whether `message` equals [`to_message`](Self::to_message).
    pub(super) fn matches_message(&self, message: &Message) -> bool {
        let has_overrides =
            self.public_name.is_some() || matches!(self.cursor, RequestCursor::Replaced(_));
        match has_overrides {
            true => *message == self.to_message(),
            false => {
                message.method() == self.method && message.params().as_str() == self.raw_params()
            }
        }
    }

    /// Keeps the target and the arguments that the client sent in `original`.
    pub(super) fn derived_from(self, original: &Self) -> Self {
        Self {
            public_name: original.public_name.clone(),
            sent_arguments: Some(original.sent_arguments().into()),
            ..self
        }
    }

    /// Sets the target name, such as to its name in a mounted server.
    pub fn rename(&mut self, name: String) {
        if self.name.as_ref() != Some(&name) {
            let previous = self.name.replace(name);
            self.public_name = self.public_name.take().or(previous);
        }
    }

    /// The arguments as the client sent them, which its `Mcp-Param-*` headers must match.
    pub fn sent_arguments(&self) -> &str {
        self.sent_arguments
            .as_deref()
            .unwrap_or_else(|| self.arguments())
    }

    /// The JSON text of the arguments; `{}` if there are none.
    #[inline]
    pub fn arguments(&self) -> &str {
        match &self.arguments {
            ArgumentText::Absent => "{}",
            ArgumentText::InBody(span) => &self.body[span.clone()],
            ArgumentText::Replaced(json) => json,
        }
    }

    /// The length in bytes of the message, or of the `params` that have replaced it.
    pub fn size(&self) -> usize {
        self.body.len()
    }

    /// Replaces the arguments. A resource's arguments are the variables of its URI.
    pub fn set_arguments(&mut self, json: &str) {
        self.arguments = ArgumentText::Replaced(json.into());
    }

    /// The target name, or the error for a request that has none.
    #[inline]
    pub fn required_name(&self) -> Result<&str, RpcError> {
        self.name.as_deref().ok_or_else(|| {
            let target = Method::parse(&self.method).and_then(Method::target);
            let key = target.unwrap_or(Target::Name).key();
            RpcError::invalid_params(format!("{} needs `params.{key}`", self.method))
        })
    }

    /// The member `key` of `_meta`, if it is present and is a `T`.
    pub fn meta<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw_meta(key)?).ok()
    }

    /// The JSON text of the member `key` of `_meta`.
    pub fn raw_meta(&self, key: &str) -> Option<&str> {
        json::find_path(self.raw_params(), &["_meta", key])
    }

    /// The JSON text of the parameters; `{}` if there are none.
    pub fn raw_params(&self) -> &str {
        self.params.clone().map_or("{}", |span| &self.body[span])
    }

    /// Whether `_meta` names a version without sessions. An unknown version counts as one.
    #[inline]
    pub fn claims_stateless(&self) -> bool {
        match &self.version {
            Some(Ok(version)) => !version.has_sessions(),
            Some(Err(_)) => true,
            None => false,
        }
    }

    #[inline]
    pub fn opens_session(&self) -> bool {
        self.method == Method::Initialize.name() && !self.claims_stateless()
    }
}
