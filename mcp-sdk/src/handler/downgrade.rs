//! Converts raw messages of a newer revision to the caller's.

use mcp_types::{RpcError, Tool};
use serde_json::{Value, json};

use super::context::Context;
use mcp_protocol::message::{Message, Payload};
use mcp_protocol::method::Method;
use mcp_protocol::revision::Revision;
use mcp_protocol::{downgrade, keys};
use mcp_schema as schema;

/// # Forwarding a newer peer's messages
///
/// The SDK converts a typed function's messages to its caller's revision. These do the same for raw
/// ones: they drop the fields that the revision lacks, and replace the kinds of content that it
/// lacks. Fields that no revision has are kept.
impl Context {
    /// Converts the `result` of `method`. For `tools/call`, pass the `tool` as the newer peer lists
    /// it, since its output schema determines whether the structured result must be wrapped.
    pub fn fit_result(&self, method: &str, result: Payload, tool: Option<&Tool>) -> Payload {
        let version = self.protocol_version();
        let name = match Method::parse(method) {
            Some(Method::CallTool) => "CallToolResult",
            Some(Method::GetPrompt) => "GetPromptResult",
            Some(Method::ReadResource) => "ReadResourceResult",
            Some(Method::ListTools) => "ListToolsResult",
            Some(Method::ListPrompts) => "ListPromptsResult",
            Some(Method::ListResources) => "ListResourcesResult",
            Some(Method::ListTemplates) => "ListResourceTemplatesResult",
            _ => return result,
        };
        let Ok(mut value) = result.decode::<Value>() else {
            return result;
        };
        if version.wraps_structured_content() {
            let tools = value.get_mut("tools").and_then(Value::as_array_mut);
            for tool in tools.into_iter().flatten() {
                if let Some(wrapped) = tool["outputSchema"]
                    .as_object()
                    .and_then(schema::wrap_in_object)
                {
                    mark_wrapped(tool, "outputSchema", wrapped.into());
                }
            }
            let declared = tool.and_then(|tool| tool.output_schema.as_ref());
            let needs_wrapping = |content: &&Value| {
                !content.is_object() || declared.and_then(schema::wrap_in_object).is_some()
            };
            if let Some(inner) = value.get("structuredContent").filter(needs_wrapping) {
                let wrapped = json!({"result": inner});
                mark_wrapped(&mut value, "structuredContent", wrapped);
            }
        }
        Payload::encode(&downgrade::to_value(version, name, &value)).unwrap_or(result)
    }

    /// Converts an elicitation or a sampling request. Fails if the caller's revision cannot
    /// represent it.
    pub fn fit_request(&self, request: Message) -> Result<Message, RpcError> {
        let (version, method) = (self.protocol_version(), request.method());
        let unsupported = |feature: &dyn std::fmt::Display| {
            RpcError::invalid_params(format!(
                "a client of protocol {version} cannot take {feature}"
            ))
        };
        let Ok(mut params) = request.params().decode::<Value>() else {
            return Ok(request);
        };
        match Method::parse(method) {
            Some(Method::Sample) => {
                let is_well_formed = params["messages"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .all(Value::is_object);
                params = downgrade::to_value(version, "CreateMessageRequestParams", &params);
                if is_well_formed && !downgrade::convert_sampling_request(version, &mut params) {
                    return Err(unsupported(&"sampling with tools"));
                }
            }
            Some(Method::Elicit) if !version.has_type("ElicitResult") => {
                return Err(unsupported(&"elicitation"));
            }
            Some(Method::Elicit) if params["mode"] == "url" => {
                if !version.has_elicitation_modes() {
                    return Err(unsupported(&"URL elicitation"));
                }
                if params["elicitationId"].is_null() {
                    params["elicitationId"] = mcp_protocol::random::generate_id().into();
                }
                version.prune("ElicitRequestUrlParams", &mut params);
            }
            Some(Method::Elicit) if !version.has_elicitation_modes() => {
                if let Some(form) = params["requestedSchema"].as_object() {
                    let form = schema::downgrade_form(form)
                        .map_err(|reason| unsupported(&format!("this form: {reason}")))?;
                    params["requestedSchema"] = form.into();
                }
                version.prune("ElicitRequestFormParams", &mut params);
            }
            _ => return Ok(request),
        }
        let params = Payload::encode(&params).map_err(|reason| unsupported(&reason))?;
        Ok(Message::new(method, params))
    }
}

fn mark_wrapped(object: &mut Value, member: &str, wrapped: Value) {
    object[member] = wrapped;
    if !object["_meta"].is_object() {
        object["_meta"] = json!({});
    }
    object["_meta"][keys::WRAPPED] = true.into();
}
