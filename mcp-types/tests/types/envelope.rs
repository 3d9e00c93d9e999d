use std::borrow::Cow;

use mcp_types::jsonrpc::{Malformed, Message};
use mcp_types::{CallToolRequestParams, RequestId, RpcError};
use serde_json::json;

fn parse(text: &str) -> Result<Message<'_, CallToolRequestParams>, Malformed> {
    Message::parse(text)
}

fn parse_error(text: &str) -> (i64, Option<RequestId>) {
    let Malformed { id, error } = parse(text).expect_err(text);
    (error.code, id)
}

#[test]
fn each_kind_of_message_is_written_as_it_was_read() {
    for text in [
        r#"{"jsonrpc":"2.0","id":-1,"method":"tools/call","params":{"name":"add"}}"#,
        r#"{"jsonrpc":"2.0","id":"1","method":"ping"}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"b":1.50,"a":[]}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":null}"#,
        r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no","data":[1]}}"#,
        r#"{"jsonrpc":"2.0","error":{"code":-32700,"message":"no"}}"#,
    ] {
        assert_eq!(serde_json::to_string(&parse(text).unwrap()).unwrap(), text);
    }
}

#[test]
fn members_may_come_in_any_order_and_unknown_ones_are_ignored() {
    let text =
        r#" {"params":{"name":"add"},"x":[{}],"method":"tools/call","\u0069d":7,"jsonrpc":"2.0"} "#;
    let Ok(Message::Request {
        id,
        params: Some(params),
        ..
    }) = parse(text)
    else {
        panic!("{text}")
    };
    assert_eq!((id, &*params.name), (7.into(), "add"));
}

#[test]
fn a_method_is_borrowed_unless_it_has_escapes() {
    let plain = parse(r#"{"jsonrpc":"2.0","method":"a/b"}"#);
    assert!(matches!(
        plain,
        Ok(Message::Notification {
            method: Cow::Borrowed("a/b"),
            ..
        })
    ));
    let escaped = parse(r#"{"jsonrpc":"2.0","method":"a\/b"}"#);
    assert!(matches!(escaped, Ok(Message::Notification { method, .. }) if method == "a/b"));
}

#[test]
fn null_in_an_unused_member_is_absent() {
    let request = parse(r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":null}"#);
    assert!(matches!(request, Ok(Message::Request { params: None, .. })));
    let response = parse(r#"{"jsonrpc":"2.0","id":1,"result":{},"error":null}"#);
    assert!(matches!(response, Ok(Message::Response { .. })));
    let error =
        parse(r#"{"jsonrpc":"2.0","id":null,"result":null,"error":{"code":1,"message":""}}"#);
    assert!(matches!(error, Ok(Message::Error { id: None, .. })));
}

#[test]
fn text_that_is_not_json_is_a_parse_error_even_after_an_earlier_error() {
    for text in [
        "",
        "{",
        r#"{"jsonrpc":"2.0","id":1,"method":"ping"} x"#,
        r#"{"id":1.5,"#,
    ] {
        assert_eq!(parse_error(text), (RpcError::PARSE_ERROR, None), "{text}");
    }
}

#[test]
fn an_id_that_is_no_string_or_integer_is_an_invalid_request() {
    for id in ["null", "1.5", "true", "[1]", "{}", "9223372036854775808"] {
        let text = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#);
        assert_eq!(
            parse_error(&text),
            (RpcError::INVALID_REQUEST, None),
            "{text}"
        );
    }
}

#[test]
fn json_that_is_no_object_is_an_invalid_request() {
    for text in ["[1]", "[]", "1", "null", r#""ping""#] {
        assert_eq!(
            parse_error(text),
            (RpcError::INVALID_REQUEST, None),
            "{text}"
        );
    }
}

#[test]
fn a_bad_envelope_is_an_invalid_request_that_keeps_its_id() {
    for members in [
        r#""method":"ping""#,
        r#""jsonrpc":"1.0","method":"ping""#,
        r#""jsonrpc":2,"method":"ping""#,
        r#""jsonrpc":"2.0""#,
        r#""jsonrpc":"2.0","method":1"#,
        r#""jsonrpc":"2.0","method":"ping","method":"tools/call""#,
        r#""jsonrpc":"2.0","method":"ping","result":{}"#,
        r#""jsonrpc":"2.0","result":{},"error":{"code":1,"message":""}"#,
        r#""jsonrpc":"2.0","error":"no""#,
        r#""params":{"name":1},"jsonrpc":"1.0","method":"tools/call""#,
    ] {
        let text = format!(r#"{{{members},"id":"a"}}"#);
        assert_eq!(
            parse_error(&text),
            (RpcError::INVALID_REQUEST, Some("a".into())),
            "{text}"
        );
    }
}

#[test]
fn params_that_do_not_fit_are_invalid_params_with_the_cause() {
    let Malformed { id, error } =
        parse(r#"{"params":{},"jsonrpc":"2.0","method":"m","id":4}"#).unwrap_err();
    assert_eq!((error.code, id), (RpcError::INVALID_PARAMS, Some(4.into())));
    assert!(error.message.contains("`name`"), "{error}");
}

#[test]
fn deep_nesting_is_rejected_without_overflowing_the_stack() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let text = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"m","params":{{"name":"n","arguments":{{"a":{deep}}}}}}}"#
    );
    assert_eq!(
        parse_error(&text),
        (RpcError::INVALID_PARAMS, Some(1.into()))
    );
}

#[test]
fn an_id_decodes_from_a_value() {
    let ids: Vec<RequestId> = serde_json::from_value(json!([1, -1, "1"])).unwrap();
    assert_eq!(ids, [1.into(), (-1).into(), "1".into()]);
}
