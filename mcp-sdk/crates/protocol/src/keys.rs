//! Reserved `_meta` keys, and the names in this SDK's extension (see `docs/streaming.md`).

pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// On a tool: it returns a stream. On a request: send each item as a notification.
pub const STREAM: &str = "rs.mcp-sdk/stream";
/// On a tool or result: the structured content is wrapped as `{"result": value}`.
pub const WRAPPED: &str = "rs.mcp-sdk/wrapped";
/// On a result: how many live items were sent.
pub const COUNT: &str = "rs.mcp-sdk/count";
/// On an `isError` result: the payload of a typed error.
pub const ERROR: &str = "rs.mcp-sdk/error";

/// The member of `_meta` that belongs to MCP Apps.
pub const UI: &str = "ui";
