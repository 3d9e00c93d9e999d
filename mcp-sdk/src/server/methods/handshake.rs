//! The handshake: `server/discover`, or `initialize` in the session-based revisions.

use mcp_types::{Implementation, ProtocolVersion, RpcError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{list, session_start};
use crate::handler::caller::Caller;
use crate::handler::outcome::{Replier, Reply};
use crate::handler::params::decode_params;
use crate::handler::request_error::RequestError;
use crate::server::catalog::registry::List;
use crate::server::core::Core;
use mcp_protocol::envelope::Request;
use mcp_protocol::json::{self, JsonText};
use mcp_protocol::message::Payload;
use mcp_protocol::revision::{LATEST_WITH_SESSIONS, Revision, supported_versions};
use mcp_protocol::{downgrade, keys, payload};

use crate::server::state::session::{self, SessionRecord};

fn describe_server(core: &Core, caller: &Caller, version: ProtocolVersion) -> Value {
    // Change notifications need a session's stream, and the log level needs its record.
    let (list, resources) = match caller.lacks_session() {
        true => (json!({}), json!({})),
        false => (
            json!({"listChanged": true}),
            json!({"listChanged": true, "subscribe": true}),
        ),
    };
    let mut capabilities = json!({"tools": list});
    if !caller.lacks_session() {
        capabilities["logging"] = json!({});
    }
    if core.offers(List::Prompts) {
        capabilities["prompts"] = list;
        capabilities["completions"] = json!({});
    }
    if core.offers(List::Resources) {
        capabilities["resources"] = resources;
        capabilities["completions"] = json!({});
    }
    version.prune("ServerCapabilities", &mut capabilities);
    // The older schemas have no `extensions`, but extensions such as Apps are negotiated there too.
    let mut extensions = core.extensions.clone();
    for (id, _) in (core.extensions_since.iter()).filter(|(_, since)| version < *since) {
        extensions.remove(id);
    }
    if caller.can_have_tasks() && core.offers_tasks() {
        extensions.insert(keys::TASKS_EXTENSION.to_owned(), json!({}));
    }
    if !extensions.is_empty() {
        capabilities["extensions"] = extensions.into();
    }
    let mut description = json!({"capabilities": capabilities});
    if let Some(instructions) = &core.instructions {
        description["instructions"] = instructions.as_str().into();
    }
    description
}

pub(crate) fn discover(core: &Core, request: &Request, caller: &Caller) -> Reply {
    let mut writer = Replier {
        server_info: &[],
        ..core.replier(request, caller)
    }
    .begin(512);
    json::write_value(writer.field("supportedVersions"), &supported_versions());
    writer.fields(&describe_server(core, caller, caller.version));
    list::write_cache_hints(core, caller, &mut writer);
    json::write_value(writer.meta(keys::SERVER_INFO), &core.info);
    writer.finish()
}

pub(crate) async fn initialize(
    core: &Core,
    request: &Request,
    caller: &Caller,
) -> Result<Reply, RequestError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        protocol_version: String,
        capabilities: Option<JsonText>,
        client_info: Option<JsonText>,
    }
    let params: Params = decode_params(request)?;
    let requested = params.protocol_version.parse::<ProtocolVersion>().ok();
    let version = requested
        .filter(|version| version.has_sessions())
        .unwrap_or(LATEST_WITH_SESSIONS);

    let mut record = match &caller.record {
        Some(existing) => SessionRecord::decode(existing)?,
        None => SessionRecord::new(caller.principal.as_ref()),
    };
    let is_new = record.version.replace(version).is_none();
    let limit = core.limits().session_bytes;
    record.capabilities =
        (params.capabilities).unwrap_or_else(|| JsonText::from_value(&Payload::new()));
    session::check_size(record.capabilities.as_str().len(), limit)?;
    if !record.capabilities.as_str().starts_with('{') {
        return Err(RpcError::invalid_params("`capabilities` must be an object").into());
    }
    let client =
        (params.client_info).and_then(|info| payload::from_json(info.as_str().to_owned()).ok());
    if let Some(mut client) = client {
        // Icons can be inline images, and a session's record must stay small.
        client.remove("icons");
        session::check_size(client.as_str().len(), limit)?;
        record.client = JsonText::from_value(&client.decode::<Implementation>().ok());
    }
    if let Some(channel) = &caller.channel {
        session::create(&core.cluster, channel, &record).await?;
        #[cfg(feature = "metrics")]
        crate::server::observe::count_sessions(core);
        if is_new {
            session_start::begin(core, request, caller, version).await?;
        }
    }

    let mut result = describe_server(core, caller, version);
    result["protocolVersion"] = version.as_str().into();
    result["serverInfo"] = downgrade::to_value(version, "Implementation", &core.info);
    Ok(Replier {
        version,
        ..core.replier(request, caller)
    }
    .object(&result))
}
