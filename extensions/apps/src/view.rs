//! A page that shows a tool's result.

use std::convert::Infallible;
use std::future::ready;

use mcp_sdk::server::{ResourceHandler, ToolDecorator, ToolHandler};
use mcp_sdk::types::{JsonObject, ReadResourceResult, Resource, TextResourceContents};
use serde_json::json;

use crate::document;
use crate::wire::{self, Csp, ViewMeta};

/// A page that shows a tool's result. Name it in the tool's attribute, as
/// `#[mcp_tool(with = chart())]`, and the server offers it as a resource too.
///
/// The host runs the page in a sandbox with no network, except for the origins that it declares.
///
/// ```
/// use mcp_apps::{Permission, View};
///
/// fn map() -> View {
///     View::new("ui://atlas/map", "<!doctype html><title>Map</title><main></main>")
///         .script("app.onResult('locate', ({ text }) => document.querySelector('main').append(text));")
///         .resource_domains(["https://*.tiles.example.com"])
///         .permission(Permission::Geolocation)
/// }
/// ```
///
/// # Panics
///
/// When it is registered, if its URI does not start with `ui://` or a domain is not an origin.
#[derive(Clone, Debug)]
#[must_use = "name it in a tool's attribute: `#[mcp_tool(with = ..)]`"]
pub struct View {
    uri: String,
    html: String,
    script: Option<String>,
    description: Option<String>,
    display_modes: Vec<DisplayMode>,
    meta: ViewMeta,
}

/// A browser feature that a view requests. The host need not grant it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// The camera.
    Camera,
    /// The microphone.
    Microphone,
    /// The user's location.
    Geolocation,
    /// Writing to the clipboard.
    ClipboardWrite,
}

impl Permission {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Camera => "camera",
            Self::Microphone => "microphone",
            Self::Geolocation => "geolocation",
            Self::ClipboardWrite => "clipboardWrite",
        }
    }
}

/// A way to display a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DisplayMode {
    /// Over the whole window.
    Fullscreen,
    /// Floating above the conversation.
    PictureInPicture,
    /// Inside the conversation. Every [`View`] supports this.
    Inline,
}

impl DisplayMode {
    pub(crate) const ALL: [Self; 3] = [Self::Inline, Self::Fullscreen, Self::PictureInPicture];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Inline => "inline",
            Self::Fullscreen => "fullscreen",
            Self::PictureInPicture => "pip",
        }
    }
}

impl View {
    /// The HTML5 document `html`, at a URI such as `ui://sales/chart`.
    pub fn new(uri: impl Into<String>, html: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            html: html.into(),
            script: None,
            description: None,
            display_modes: Vec::new(),
            meta: ViewMeta::default(),
        }
    }

    /// Runs the JavaScript module `source` in the page, with the global `app` connected to the host.
    ///
    /// Without a script the page is served as it is, and must implement the host protocol itself.
    pub fn script(mut self, source: impl Into<String>) -> Self {
        self.script = Some(source.into());
        self
    }

    /// Describes the view in the list of resources.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Lets the page reach these origins with `fetch` or a WebSocket.
    pub fn connect_domains(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.add_origins(|csp| &mut csp.connect_domains, origins)
    }

    /// Lets the page load scripts, styles, images, fonts and media from these origins. `blob:` and
    /// `data:` are also valid here.
    pub fn resource_domains(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.add_origins(|csp| &mut csp.resource_domains, origins)
    }

    /// Lets the page embed frames from these origins.
    pub fn frame_domains(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.add_origins(|csp| &mut csp.frame_domains, origins)
    }

    /// Lets the page's `<base>` name these origins.
    pub fn base_uri_domains(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.add_origins(|csp| &mut csp.base_uri_domains, origins)
    }

    fn add_origins(
        mut self,
        list: fn(&mut Csp) -> &mut Option<Vec<String>>,
        origins: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let list = list(self.meta.csp.get_or_insert_default()).get_or_insert_default();
        list.extend(origins.into_iter().map(Into::into));
        self
    }

    /// Lets the page compile WebAssembly.
    pub fn wasm(mut self) -> Self {
        self.meta.csp.get_or_insert_default().wasm_unsafe_eval = Some(true);
        self
    }

    /// Requests a browser feature.
    pub fn permission(mut self, permission: Permission) -> Self {
        let permissions = self.meta.permissions.get_or_insert_default();
        permissions.insert(permission.as_str().to_owned(), Some(JsonObject::new()));
        self
    }

    /// Requests a dedicated, stable origin. The format of `domain` depends on the host.
    pub fn domain(mut self, domain: impl Into<String>) -> Self {
        self.meta.domain = Some(domain.into());
        self
    }

    /// Requests a border and a background around the view, or for none. Hosts differ by default.
    pub fn border(mut self, has_border: bool) -> Self {
        self.meta.prefers_border = Some(has_border);
        self
    }

    /// Declares that the view supports `mode`, in addition to inline.
    pub fn display_mode(mut self, mode: DisplayMode) -> Self {
        self.display_modes.push(mode);
        self
    }

    /// Asks the host to display the view in `mode` first, and declares that the view supports it.
    pub fn preferred_display_mode(mut self, mode: DisplayMode) -> Self {
        self.meta.preferred_display_mode = Some(mode.as_str().into());
        self.display_mode(mode)
    }

    fn list_display_modes(&self) -> Vec<&'static str> {
        let is_supported =
            |mode: &DisplayMode| *mode == DisplayMode::Inline || self.display_modes.contains(mode);
        DisplayMode::ALL
            .into_iter()
            .filter(is_supported)
            .map(DisplayMode::as_str)
            .collect()
    }

    fn name(&self) -> &str {
        self.uri.strip_prefix(wire::SCHEME).unwrap_or_default()
    }

    fn render_page(&self) -> String {
        // A host passes the page as a string, in which a byte order mark would hide the doctype.
        let html = self.html.trim_start_matches('\u{feff}');
        let Some(script) = &self.script else {
            return html.to_owned();
        };
        let settings = json!({
            "name": self.name(),
            "version": env!("CARGO_PKG_VERSION"),
            "displayModes": self.list_display_modes(),
            "script": script,
        });
        document::inject_runtime(html, &settings)
    }

    fn build_resource(&self) -> Result<ResourceHandler, String> {
        if self.name().is_empty() {
            return Err("its URI needs `ui://` and a name, as in `ui://sales/chart`".to_owned());
        }
        self.meta.validate_domains()?;
        let mut ui = self.meta.clone();
        // A page without the runtime may declare its own modes in `ui/initialize`.
        if self.script.is_some() || !self.display_modes.is_empty() {
            ui.available_display_modes = Some(self.list_display_modes().into());
        }
        let meta = JsonObject::from_iter([(wire::UI.to_owned(), json!(ui))]);
        let page = self.render_page();
        let mut entry = Resource::new(&self.uri, self.name())
            .with_mime_type(wire::MIME_TYPE)
            .with_meta(meta.clone());
        entry.description.clone_from(&self.description);
        entry.size = page.len().try_into().ok();
        let contents = TextResourceContents::new(&self.uri, page)
            .with_mime_type(wire::MIME_TYPE)
            .with_meta(meta);
        let result = ReadResourceResult::new(vec![contents.into()]);
        ResourceHandler::new(entry, move |_| ready(Ok::<_, Infallible>(result.clone())))
            .map_err(|cause| cause.to_string())
    }
}

/// For a view whose tools come from a provider: `server.resource(&view)`.
impl From<&View> for ResourceHandler {
    fn from(view: &View) -> Self {
        (view.build_resource())
            .unwrap_or_else(|cause| panic!("the view `{}` cannot be served: {cause}", view.uri))
    }
}

impl ToolDecorator for View {
    fn decorate(&self, tool: ToolHandler) -> ToolHandler {
        let ui = wire::set_tool_member(tool.definition(), "resourceUri", json!(self.uri));
        tool.meta(wire::UI, ui).resource(self)
    }
}
