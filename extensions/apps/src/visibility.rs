//! Who may call a tool.

use mcp_sdk::server::{ToolDecorator, ToolHandler};
use mcp_sdk::types::Tool;
use serde_json::Value;

use crate::wire;

/// Whether a tool is for the model, for the server's views, or for both, which is the default.
///
/// Apply it to a tool as `#[mcp_tool(with = Visibility::APP)]`. The host enforces it, since a server
/// cannot distinguish the two callers. It is not access control: use scopes for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visibility {
    model: bool,
    app: bool,
}

impl Visibility {
    /// Only a view of this server calls the tool. The model does not see it.
    pub const APP: Self = Self {
        model: false,
        app: true,
    };
    /// Only the model calls the tool.
    pub const MODEL: Self = Self {
        model: true,
        app: false,
    };

    /// The visibility that `tool` declares, or the default.
    pub fn of(tool: &Tool) -> Self {
        let audiences = wire::get_tool_member(tool, "visibility").and_then(Value::as_array);
        let has = |audience: &str| {
            audiences.is_none_or(|names| names.iter().any(|name| name == audience))
        };
        Self {
            model: has("model"),
            app: has("app"),
        }
    }

    /// Whether the model may see and call the tool.
    pub fn includes_model(self) -> bool {
        self.model
    }

    /// Whether a view of the same server may call the tool.
    pub fn includes_app(self) -> bool {
        self.app
    }
}

impl ToolDecorator for Visibility {
    fn decorate(&self, tool: ToolHandler) -> ToolHandler {
        let audiences = [self.model.then_some("model"), self.app.then_some("app")];
        let audiences = audiences.into_iter().flatten().collect();
        let ui = wire::set_tool_member(tool.definition(), "visibility", audiences);
        tool.meta(wire::UI, ui)
    }
}
