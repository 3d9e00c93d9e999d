//! Fixed responses to a server's input requests.

use mcp_sdk::Client;
use mcp_sdk::client::ClientBuilder;
use mcp_sdk::types::{
    CreateMessageResult, ElicitAction, ElicitResult, JsonObject, LoggingLevel, Role, Root,
    SamplingContent, SamplingMessageContentBlock,
};

/// What [`build_responding_client`] puts in a form's `name`.
pub const USER_NAME: &str = "Ada";
/// What the model of [`build_responding_client`] always says.
pub const MODEL_REPLY: &str = "Forty-two.";
/// The only root of [`build_responding_client`].
pub const ROOT: &str = "file:///srv/project";

/// A client that accepts forms, URLs, sampling, roots and logs.
pub fn build_responding_client() -> ClientBuilder {
    let meta = || JsonObject::from_iter([("com.example/note".to_owned(), true.into())]);
    Client::builder()
        .info(crate::identity("interop-client"))
        .on_elicit(|_| async {
            let content = JsonObject::from_iter([("name".to_owned(), USER_NAME.into())]);
            ElicitResult::new(ElicitAction::Accept).with_content(content)
        })
        .on_elicit_url(|_| async { ElicitResult::new(ElicitAction::Accept) })
        .on_sample(|request| async move {
            // An input request in several parts gets its response as a list, which old revisions lack.
            let block = SamplingMessageContentBlock::text(MODEL_REPLY);
            let content = match request.messages.len() {
                1 => SamplingContent::One(block),
                _ => SamplingContent::Many(vec![block]),
            };
            Ok(CreateMessageResult::new(Role::Assistant, content, "fixed"))
        })
        .on_roots(
            move || async move { vec![Root::new(ROOT).with_name("Project").with_meta(meta())] },
        )
        .on_log(LoggingLevel::Debug, |_| {})
}
