//! Parses a message from a client in one pass, and enforces the rules of JSON-RPC.

use std::sync::Arc;

use mcp_types::jsonrpc::Malformed;
use mcp_types::{RequestId, RpcError};
use serde::de::IgnoredAny;

use super::params::{RawParams, non_null};
use super::parser::{Envelope, Field, parse_error_object, parse_id};
use super::request::Request;
use super::truncated::find_leading_id;
use crate::json::{self, JsonText};
use crate::message::Message;
use crate::method::Method;

/// The JSON text of a longer method name is rejected.
const MAX_METHOD_BYTES: usize = 8 * 1024;
/// The `data` of an error stays JSON text, in a string, if it is longer.
const MAX_DECODED_DATA_BYTES: usize = 8 * 1024;

/// A message from a client.
pub enum Incoming {
    Request(Request),
    Notification {
        method: String,
        /// The complete message.
        body: Arc<String>,
    },
    /// The response to a request of the server.
    Response {
        id: Option<RequestId>,
        result: Result<JsonText, RpcError>,
    },
}

impl Incoming {
    pub fn parse(body: String) -> Result<Self, Malformed> {
        Self::parse_within(body, usize::MAX)
    }

    /// Like [`parse`](Self::parse), but rejects a message that nests deeper than `max_depth`.
    pub fn parse_within(body: String, max_depth: usize) -> Result<Self, Malformed> {
        let body = Arc::new(body);
        let mut params = RawParams::default();
        let envelope = Envelope::parse_with(&body, max_depth, |field, offset| match field {
            Field::Params => params.scan(&body, offset, max_depth - 1),
            Field::Result => json::skip_value_within(body.as_bytes(), offset, max_depth - 1),
        });
        let Some(envelope) = envelope else {
            return Err(diagnose_syntax(&body, max_depth));
        };
        Self::from_envelope(&envelope, &params, &body).map_err(|error| Malformed {
            id: (envelope.id.filter(|_| envelope.duplicate != Some("id"))).and_then(parse_id),
            error,
        })
    }

    #[inline]
    fn from_envelope(
        envelope: &Envelope<'_>,
        params: &RawParams<'_>,
        body: &Arc<String>,
    ) -> Result<Self, RpcError> {
        // A gateway and this server could each act on a different value of a repeated member.
        if let Some(name) = envelope.duplicate {
            return Err(invalid_message(&format!("duplicate field `{name}`")));
        }
        let version = envelope.jsonrpc.and_then(json::parse_string);
        if version.as_deref() != Some("2.0") {
            return Err(invalid_message("`jsonrpc` must be \"2.0\""));
        }
        let id_error = || invalid_message("`id` must be a string or a signed 64-bit integer");
        let id = non_null(envelope.id).map(|id| parse_id(id).ok_or_else(id_error));
        let id = id.transpose()?;
        // Some peers write every member, with `null` in the unused ones.
        let has_result = non_null(envelope.result).is_some();
        let method = match (envelope.method, envelope.result, non_null(envelope.error)) {
            (Some(method), _, None) if !has_result => method,
            (None, _, Some(error)) if !has_result => {
                let error = parse_error_object(error, |data| data.len() <= MAX_DECODED_DATA_BYTES);
                let result = Err(error.map_err(invalid_message)?);
                return Ok(Self::Response { id, result });
            }
            (None, Some(result), None) if id.is_some() => {
                let result = Ok(JsonText::from_valid_json(result));
                return Ok(Self::Response { id, result });
            }
            (None, Some(_), None) => {
                return Err(invalid_message("a result needs the `id` of its request"));
            }
            _ => {
                return Err(invalid_message(
                    "exactly one of `method`, `result` and `error` is needed",
                ));
            }
        };
        check_method_length(method)?;
        let method = json::parse_string(method);
        let method = method.ok_or_else(|| invalid_message("`method` must be a string"))?;
        if id.is_none() && envelope.id.is_some() {
            return Err(invalid_message(
                "`id` must not be null; omit it from a notification",
            ));
        }
        let raw_params = non_null(envelope.params);
        if raw_params.is_some_and(|params| !params.starts_with('{')) {
            return Err(invalid_params("`params` must be an object"));
        }
        let core_method = Method::parse(&method);
        let meta = params.validate(core_method.is_some());
        let meta = meta.map_err(|reason| invalid_params(&reason))?;
        let Some(id) = id else {
            return Ok(Self::Notification {
                method: method.into_owned(),
                body: Arc::clone(body),
            });
        };
        let method = core_method.ok_or(method);
        Ok(Self::Request(Request::new(
            id, method, body, raw_params, params, meta,
        )))
    }
}

impl Request {
    /// Returns this request with its method and parameters replaced by those of `message`.
    pub fn with_message(&self, message: &Message) -> Result<Self, RpcError> {
        if self.matches_message(message) {
            return Ok(self.clone());
        }
        check_method_length(message.method())?;
        let body = Arc::new(message.params().as_str().to_owned());
        let mut params = RawParams::default();
        let end = params.scan(&body, 0, usize::MAX);
        end.ok_or_else(|| invalid_params("`params` must be an object"))?;
        let core_method = Method::parse(message.method());
        let meta = params.validate(core_method.is_some());
        let meta = meta.map_err(|reason| invalid_params(&reason))?;
        let method = core_method.ok_or(message.method().into());
        let request = Self::new(self.id.clone(), method, &body, Some(&body), &params, meta);
        Ok(request.derived_from(self))
    }
}

#[inline]
fn check_method_length(method: &str) -> Result<(), RpcError> {
    if method.len() > MAX_METHOD_BYTES {
        return Err(invalid_message(&format!(
            "`method` is longer than {MAX_METHOD_BYTES} bytes"
        )));
    }
    Ok(())
}

#[cold]
fn invalid_message(reason: &str) -> RpcError {
    RpcError::invalid_request(format!("invalid JSON-RPC message: {reason}"))
}

#[cold]
fn invalid_params(reason: &str) -> RpcError {
    RpcError::invalid_params(format!("invalid params: {reason}"))
}

/// Determines why `text` is not a JSON object within `max_depth`.
#[cold]
fn diagnose_syntax(text: &str, max_depth: usize) -> Malformed {
    if let Err(malformed) = check_nesting(text, max_depth) {
        return malformed;
    }
    let error = match serde_json::from_str::<IgnoredAny>(text) {
        Err(cause) => RpcError::parse_error(format!("the message is not JSON: {cause}")),
        Ok(_) => invalid_message("expected a JSON-RPC object"),
    };
    Malformed { id: None, error }
}

/// Rejects a message or a batch that nests deeper than `max_depth`.
pub fn check_nesting(text: &str, max_depth: usize) -> Result<(), Malformed> {
    if !json::exceeds_depth(text, max_depth) {
        return Ok(());
    }
    let message = format!("the message nests deeper than {max_depth} levels (`Limits::nesting`)");
    Err(Malformed {
        id: find_leading_id(text.as_bytes()),
        error: RpcError::invalid_request(message),
    })
}

/// Asserts that [`Incoming`] and the serde parser of `mcp_types` agree on `body`. Returns whether
/// it is a valid request.
#[cfg(any(fuzzing, test))]
pub fn assert_envelope_matches_serde(body: &str, max_depth: usize) -> bool {
    use mcp_types::jsonrpc::Message as Expected;
    use serde_json::Value;
    use serde_json::value::RawValue;

    let mut bytes = body.as_bytes().to_vec();
    json::replace_lone_surrogates(&mut bytes);
    let body = str::from_utf8(&bytes).unwrap();
    let expected = check_nesting(body, max_depth).and_then(|()| Expected::<&RawValue>::parse(body));
    let is_array = |key| json::find_member(body, key).is_some_and(|value| value.starts_with('['));
    match (Incoming::parse_within(body.to_owned(), max_depth), expected) {
        (Ok(Incoming::Request(request)), Ok(Expected::Request { id, method, params })) => {
            assert_eq!((&request.id, &request.method), (&id, &method), "{body}");
            assert_eq!(request.raw_params(), params.map_or("{}", RawValue::get));
            // A number such as `1e999` is valid JSON, but not a `Value`.
            let Ok(params) = serde_json::from_str::<Value>(request.raw_params()) else {
                return true;
            };
            let (meta, core_method) = (&params["_meta"], Method::parse(&method));
            let target = core_method.and_then(Method::target);
            let name = target.and_then(|target| params[target.key()].as_str());
            assert_eq!(request.name.as_deref(), name, "{body}");
            let arguments = params.get("arguments").filter(|value| !value.is_null());
            let actual: Value = serde_json::from_str(request.arguments()).unwrap();
            assert_eq!(
                &actual,
                arguments.unwrap_or(&serde_json::json!({})),
                "{body}"
            );
            let version = request
                .version
                .map(|version| version.map_or_else(|text| text, |version| version.to_string()));
            let actual = serde_json::json!([version, request.log_level, request.progress_token]);
            let keys = [
                crate::keys::PROTOCOL_VERSION,
                crate::keys::LOG_LEVEL,
                "progressToken",
            ];
            assert_eq!(
                (&actual[0], &actual[2]),
                (&meta[keys[0]], &meta[keys[2]]),
                "{body}"
            );
            assert_eq!(actual[1].is_null(), meta[keys[1]].is_null(), "{body}");
            return true;
        }
        (
            Ok(Incoming::Notification { method, .. }),
            Ok(Expected::Notification {
                method: expected, ..
            }),
        ) => {
            assert_eq!(method, expected);
        }
        (
            Ok(Incoming::Response {
                id,
                result: Ok(result),
            }),
            Ok(Expected::Response {
                id: expected_id,
                result: expected,
            }),
        ) => {
            assert_eq!((id, result.as_str()), (Some(expected_id), expected.get()));
        }
        (
            Ok(Incoming::Response {
                id,
                result: Err(error),
            }),
            Ok(Expected::Error {
                id: expected_id,
                error: expected,
            }),
        ) => {
            assert_eq!(
                (id, error.code, error.message),
                (expected_id, expected.code, expected.message)
            );
        }
        // `data` that is not a `Value` is kept as text, where serde rejects the message.
        (
            Ok(Incoming::Response {
                result: Err(error), ..
            }),
            Err(_),
        ) => assert!(error.data.is_some(), "{body}"),
        (Err(actual), Err(expected)) => {
            assert_eq!(actual.error.code, expected.error.code, "{body}")
        }
        // serde does not look into `params`, has no length limit, and accepts an array as `error`.
        (Err(actual), Ok(_)) => assert!(
            actual.error.code == RpcError::INVALID_PARAMS
                || body.len() > MAX_METHOD_BYTES
                || is_array("error"),
            "{body}: {actual}"
        ),
        (Ok(_), expected) => panic!("{body}: serde returns {expected:?}"),
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_request(method: &str, params: &str) -> Result<Request, Malformed> {
        let body = format!(r#"{{"jsonrpc":"2.0","params":{params},"method":"{method}","id":7}}"#);
        match Incoming::parse(body)? {
            Incoming::Request(request) => Ok(request),
            _ => panic!("not a request"),
        }
    }

    #[test]
    fn mutated_messages_parse_as_in_serde() {
        let request = r#" {"jsonrpc":"2.0", "id":10,"method":"tools/call","params":{"name":"a","uri":"b","cursor":null,
            "arguments":{"x":[1]},"requestState":"","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",
            "io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/logLevel":"info",
            "progressToken":"t","rs.mcp-sdk/stream":{"window":4},"other":[]}}} "#;
        assert!(assert_envelope_matches_serde(request, 4));
        assert!(!assert_envelope_matches_serde(request, 3));
        let originals = [
            request,
            request,
            r#"{"jsonrpc":"2.0","id":"a","result":{"x":[1]},"error":null}"#,
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"m","data":[1]}}"#,
        ];
        let insertions = r#"{ } [ ] , : " \ - .5 0 e1 null é \u0061 \ud800 "id":1, "name":"c", "n\u0061me":"c", "arguments":{}, "_meta":{}, "params":{}, "progressToken":1, "result":{}, 99999999999999999999"#;
        let insertions = Vec::from_iter(insertions.split(' ').chain([" ", "\n"]));
        let (mut rng, mut request_count) = (fastrand::Rng::with_seed(1), 0);
        for original in originals.into_iter().cycle().take(20_000) {
            let (mut body, start) = (original.to_owned(), rng.usize(..original.len()));
            let length = [0, 0, 1, rng.usize(..30)][rng.usize(..4)];
            let insertion = rng
                .bool()
                .then(|| insertions[rng.usize(..insertions.len())]);
            body.replace_range(
                start..original.len().min(start + length),
                insertion.unwrap_or_default(),
            );
            request_count += usize::from(assert_envelope_matches_serde(&body, rng.usize(3..6)));
        }
        assert!((2000..8000).contains(&request_count), "{request_count}");
    }

    #[test]
    fn invalid_params_are_rejected_with_the_member_name() {
        for (params, expected) in [
            (r#"{"name":"a","n\u0061me":"b"}"#, "duplicate field `name`"),
            (
                r#"{"arguments":null,"arguments":{}}"#,
                "duplicate field `arguments`",
            ),
            (
                r#"{"_meta":{"progressToken":1,"progressToken":2}}"#,
                "duplicate field `progressToken`",
            ),
            (r#"{"name":1}"#, "`name` must be a string, got 1"),
            (r#"{"_meta":[]}"#, "`_meta` must be an object"),
            (
                r#"{"_meta":{"progressToken":1.5}}"#,
                "`progressToken` must be",
            ),
            (r#"["a"]"#, "`params` must be an object"),
        ] {
            let Malformed { id, error } = parse_request("tools/call", params).err().unwrap();
            assert_eq!((id, error.code), (Some(7.into()), RpcError::INVALID_PARAMS));
            assert!(error.message.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_custom_method_may_give_name_any_type() {
        let request = parse_request("com.example/find", r#"{"name":1,"arguments":[]}"#).unwrap();
        assert_eq!(request.name, None);
    }

    #[test]
    fn an_error_message_does_not_repeat_a_long_value() {
        let params = format!(
            r#"{{"_meta":{{"{}":"{}"}}}}"#,
            crate::keys::LOG_LEVEL,
            "x".repeat(50_000)
        );
        assert!(
            parse_request("ping", &params)
                .err()
                .unwrap()
                .error
                .message
                .len()
                < 400
        );
    }

    #[test]
    fn the_nesting_limit_applies_to_every_member() {
        for (depth, max_depth) in [(3, 5), (3, 6), (70, 72), (70, 73), (1, 1), (1, 0)] {
            let nested = "[".repeat(depth) + &"]".repeat(depth);
            for members in [
                format!(r#""params":{{"arguments":{{"x":{nested}}}}}"#),
                format!(r#""params":{{"_meta":{{"x":{nested}}}}}"#),
                format!(r#""other":[[{nested}]]"#),
            ] {
                let body = format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call",{members}}}"#);
                let malformed = Incoming::parse_within(body, max_depth).err();
                let is_rejected = malformed
                    .is_some_and(|malformed| malformed.error.message.contains("nests deeper"));
                assert_eq!(is_rejected, depth + 3 > max_depth, "{members}");
            }
        }
    }
}
