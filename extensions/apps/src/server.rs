//! The server side of the extension.

use mcp_sdk::Context;
use mcp_sdk::server::{Extension, Hook, Item, Setup};

use crate::Visibility;
use crate::wire::{self, ClientSettings};

/// The extension, for [`Server::extension`](mcp_sdk::Server::extension). With mounts, only the root
/// server needs it.
///
/// It hides the tools that are not for the model from a host that shows no views, and keeps the
/// server from starting if a tool names a view that it does not have.
pub fn extension() -> Extension {
    Extension::new(wire::ID)
        .configure(|server| server.hook(HideAppTools))
        .require(check_views_exist)
}

/// Whether the caller has declared that it shows views.
pub fn is_supported(cx: &Context) -> bool {
    let settings = cx.client_extension::<ClientSettings>(wire::ID);
    settings.is_some_and(|settings| {
        settings
            .mime_types
            .iter()
            .any(|mime_type| wire::is_view_type(mime_type))
    })
}

/// A host without the extension does not know `visibility`, and would give every tool to its model.
struct HideAppTools;

impl Hook for HideAppTools {
    fn is_visible(&self, cx: &Context, item: Item<'_>) -> bool {
        let Item::Tool(tool) = item else { return true };
        Visibility::of(tool).includes_model() || is_supported(cx) || has_unknown_capabilities(cx)
    }
}

/// Whether the caller's capabilities are unknown, because the server keeps no session for its
/// `initialize`.
///
/// Its views may need the tools.
fn has_unknown_capabilities(cx: &Context) -> bool {
    cx.protocol_version().has_method("initialize") && cx.client_info().is_none()
}

fn check_views_exist(setup: &Setup<'_>) -> Result<(), String> {
    let tools_with_views = setup.items().filter_map(|item| match item {
        Item::Tool(tool) => Some((&tool.name, wire::get_view_uri(tool)?)),
        _ => None,
    });
    for (tool, uri) in tools_with_views {
        let is_matching_view = |item| {
            let mime_type = match item {
                Item::Resource(resource) if resource.uri == uri => &resource.mime_type,
                Item::Template(template) if may_match(&template.uri_template, uri) => {
                    &template.mime_type
                }
                _ => return false,
            };
            mime_type.as_deref().is_some_and(wire::is_view_type)
        };
        if !uri.starts_with(wire::SCHEME) || !setup.items().any(is_matching_view) {
            return Err(format!(
                "the tool `{tool}` names the view `{uri}`, which is no `ui://` resource of type `{}` \
                 here: give the tool a `View` with `#[mcp_tool(with = ..)]`",
                wire::MIME_TYPE
            ));
        }
    }
    Ok(())
}

fn may_match(template: &str, uri: &str) -> bool {
    uri.starts_with(template.split('{').next().unwrap_or(template))
}
