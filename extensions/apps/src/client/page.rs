//! A view's page, as a host reads it.

use mcp_sdk::types::{JsonObject, ReadResourceResult, ResourceContents};
use serde::Deserialize;
use serde_json::Value;

use crate::wire::{self, ViewMeta};
use crate::{DisplayMode, Permission};

/// Each permission with its name in a Permissions Policy.
const FEATURES: [(Permission, &str); 4] = [
    (Permission::Camera, "camera"),
    (Permission::Microphone, "microphone"),
    (Permission::Geolocation, "geolocation"),
    (Permission::ClipboardWrite, "clipboard-write"),
];

/// A view's HTML, and its sandbox settings. Show it only in a sandboxed frame, under
/// [`content_security_policy`](Self::content_security_policy).
#[derive(Clone, Debug)]
pub struct Page {
    uri: String,
    html: String,
    meta: ViewMeta,
    /// Whether `meta` is from a `_meta.ui`, and not the default.
    pub(super) has_meta: bool,
}

impl Page {
    pub(super) fn parse(uri: &str, result: ReadResourceResult) -> Result<Self, String> {
        let view_contents = result
            .contents
            .into_iter()
            .find_map(|contents| match contents {
                ResourceContents::Text(contents) if contents.uri == uri => {
                    Some((Some(contents.text), contents.mime_type, contents.meta))
                }
                ResourceContents::Blob(contents) if contents.uri == uri => {
                    let html = contents
                        .to_bytes()
                        .and_then(|bytes| String::from_utf8(bytes).ok());
                    Some((html, contents.mime_type, contents.meta))
                }
                _ => None,
            });
        let (html, mime_type, meta) = view_contents.ok_or("no contents have its URI")?;
        let mime_type = mime_type.unwrap_or_default();
        if !wire::is_view_type(&mime_type) {
            return Err(format!(
                "its type is {mime_type:?}, not {:?}",
                wire::MIME_TYPE
            ));
        }
        let mut page = Self {
            uri: uri.to_owned(),
            html: html.ok_or("its blob is not UTF-8 in base64")?,
            meta: ViewMeta::default(),
            has_meta: false,
        };
        page.apply_meta(meta.as_ref())?;
        Ok(page)
    }

    /// Uses the `ui` member of `meta`, if it has one.
    pub(super) fn apply_meta(&mut self, meta: Option<&JsonObject>) -> Result<(), String> {
        let Some(ui) = meta
            .and_then(|meta| meta.get(wire::UI))
            .filter(|ui| !ui.is_null())
        else {
            return Ok(());
        };
        self.meta = ViewMeta::deserialize(ui)
            .map_err(|error| format!("its `_meta.ui` is not valid: {error}"))?;
        self.has_meta = true;
        self.meta.validate_domains()
    }

    /// The view's `ui://` URI.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The document.
    pub fn html(&self) -> &str {
        &self.html
    }

    /// The value of a `Content-Security-Policy` header that allows inline code, the origins that the
    /// view declares, and nothing else.
    pub fn content_security_policy(&self) -> String {
        let csp = self.meta.csp.clone().unwrap_or_default();
        let [connect, resources, frames, bases] = [
            csp.connect_domains,
            csp.resource_domains,
            csp.frame_domains,
            csp.base_uri_domains,
        ]
        .map(|origins| origins.unwrap_or_default().join(" "));
        let code = match csp.wasm_unsafe_eval {
            Some(true) => "'self' 'unsafe-inline' 'wasm-unsafe-eval'",
            _ => "'self' 'unsafe-inline'",
        };
        let default_base = if bases.is_empty() { "'self'" } else { "" };
        let directives = [
            ("default-src", "", ""),
            ("script-src", code, resources.as_str()),
            ("style-src", "'self' 'unsafe-inline'", &resources),
            ("img-src", "'self' data:", &resources),
            ("media-src", "'self' data:", &resources),
            ("font-src", "", &resources),
            ("connect-src", "", &connect),
            ("frame-src", "", &frames),
            ("object-src", "", ""),
            ("base-uri", default_base, &bases),
        ];
        let formatted = directives.map(|(name, default_sources, declared)| {
            match format!("{default_sources} {declared}").trim() {
                "" => format!("{name} 'none'"),
                sources => format!("{name} {sources}"),
            }
        });
        formatted.join("; ")
    }

    /// Whether the view asks for `permission`.
    pub fn asks_for(&self, permission: Permission) -> bool {
        let permissions = self.meta.permissions.as_ref();
        permissions
            .and_then(|permissions| permissions.get(permission.as_str())?.as_ref())
            .is_some()
    }

    /// The frame's `allow` attribute, for a host that grants all that the view asks for.
    pub fn allow_attribute(&self) -> String {
        let requested = FEATURES
            .iter()
            .filter(|(permission, _)| self.asks_for(*permission));
        requested
            .map(|(_, name)| *name)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// The origin that the view requests, in the host's own format. It is untrusted.
    pub fn domain(&self) -> Option<&str> {
        self.meta.domain.as_deref()
    }

    /// Whether the view prefers a border and a background, if it declares a preference.
    pub fn prefers_border(&self) -> Option<bool> {
        self.meta.prefers_border
    }

    /// The known display modes that the resource declares. If it declares none, use those in the
    /// view's `ui/initialize` request.
    pub fn display_modes(&self) -> Option<Vec<DisplayMode>> {
        let names = self.meta.available_display_modes.as_ref()?.as_array()?;
        Some(names.iter().filter_map(parse_display_mode).collect())
    }

    /// The mode in which the view prefers to be displayed first, unless its declared modes omit it.
    pub fn preferred_display_mode(&self) -> Option<DisplayMode> {
        let mode = parse_display_mode(self.meta.preferred_display_mode.as_ref()?)?;
        self.display_modes()
            .is_none_or(|modes| modes.contains(&mode))
            .then_some(mode)
    }
}

fn parse_display_mode(name: &Value) -> Option<DisplayMode> {
    DisplayMode::ALL
        .into_iter()
        .find(|mode| name == mode.as_str())
}
