//! `logging/setLevel`.

use mcp_types::LoggingLevel;
use serde::Deserialize;

use crate::handler::caller::Caller;
use crate::handler::outcome::Reply;
use crate::handler::params::decode_params;
use crate::handler::request_error::RequestError;
use crate::server::core::Core;
use crate::server::state::session;
use mcp_protocol::envelope::Request;

pub(crate) async fn set_level(
    core: &Core,
    request: &Request,
    caller: &Caller,
) -> Result<Reply, RequestError> {
    #[derive(Deserialize)]
    struct Params {
        level: LoggingLevel,
    }
    let Params { level } = decode_params(request)?;
    session::update(&core.cluster, caller.channel()?, &|record| {
        record.log_level = level
    })
    .await?;
    Ok(core.replier(request, caller).begin(0).finish())
}
