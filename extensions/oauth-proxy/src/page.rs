//! The consent page and the error page. They have no script and load no other resource.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use html_escape::encode_quoted_attribute as escape;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use http::{Response, StatusCode};
use sha2::{Digest, Sha256};
use url::Url;

use crate::client::redirect_uri::is_loopback;

pub(crate) const CONSENT_PATH: &str = "/oauth/consent";

/// What the author controls on the pages.
#[derive(Clone, Debug, Default)]
pub(crate) struct Branding {
    pub(crate) name: String,
    /// A `data:` URL.
    pub(crate) logo: Option<String>,
    pub(crate) stylesheet: String,
    pub(crate) scope_descriptions: BTreeMap<String, String>,
}

pub(crate) struct Consent<'a> {
    pub(crate) client_name: Option<&'a str>,
    /// The `client_id`, if it is the URL of a metadata document.
    pub(crate) document_url: Option<&'a str>,
    pub(crate) redirect_uri: &'a Url,
    pub(crate) scopes: &'a BTreeSet<String>,
    pub(crate) provider_name: &'a str,
    pub(crate) provider_scopes: &'a [String],
    pub(crate) sealed_request: &'a str,
}

impl Branding {
    pub(crate) fn render_consent(&self, consent: &Consent<'_>) -> Response<Bytes> {
        let (server, provider) = (escape(&self.name), escape(consent.provider_name));
        let client = escape(consent.client_name.unwrap_or("An unnamed application"));
        let client_origin = match consent.document_url {
            Some(url) => format!("Published at <code>{}</code>", escape(url)),
            None => "The application chose this name itself.".to_owned(),
        };
        let redirect_uri = consent.redirect_uri;
        let destination = match redirect_uri.host_str() {
            Some(host) if redirect_uri.scheme() == "https" && !is_loopback(redirect_uri) => {
                escape(host)
            }
            _ => "A program on this device".into(),
        };
        let scopes = consent
            .scopes
            .iter()
            .map(|scope| self.scope_descriptions.get(scope).unwrap_or(scope));
        let body = format!(
            r#"<h1>Allow <bdi>{client}</bdi> to use {server} as you?</h1>
<dl>
<dt>Application</dt><dd><bdi>{client}</bdi><br>{client_origin}</dd>
<dt>Your access goes to</dt><dd><strong>{destination}</strong><br><code>{redirect_uri}</code></dd>
{scopes}{provider_scopes}</dl>
<p>Allow this only if you have just started to connect this application. You will then sign in with {provider}.</p>
<form method="post" action="{CONSENT_PATH}">
<input type="hidden" name="request" value="{request}">
<button type="submit" name="action" value="approve">Allow</button>
<button type="submit" name="action" value="deny">Deny</button>
</form>"#,
            redirect_uri = escape(redirect_uri.as_str()),
            scopes = render_list(&format!("Permissions in {server}"), scopes),
            provider_scopes = render_list(
                &format!("Permissions that {server} gets at {provider}"),
                consent.provider_scopes.iter()
            ),
            request = escape(consent.sealed_request),
        );
        self.render_page(StatusCode::OK, "Authorize access", &body)
    }

    pub(crate) fn render_error(
        &self,
        status: StatusCode,
        code: &str,
        description: &str,
    ) -> Response<Bytes> {
        let body = format!(
            "<h1>Sign-in failed</h1>\n<p><code>{code}</code>: {}</p>\n<p>Return to your application and connect again.</p>",
            escape(description)
        );
        self.render_page(status, "Sign-in failed", &body)
    }

    fn render_page(&self, status: StatusCode, title: &str, body: &str) -> Response<Bytes> {
        // `\3c ` is the CSS escape of `<`, with which a stylesheet could end its element.
        let style = [include_str!("page.css"), &self.stylesheet]
            .concat()
            .replace('\r', "")
            .replace("</", "\\3c /");
        let logo =
            (self.logo.iter()).map(|url| format!("<img src=\"{}\" alt=\"\">\n", escape(url)));
        let html = format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: {name}</title>
<style>{style}</style>
</head>
<body>
<main>
{logo}{body}
</main>
</body>
</html>
"#,
            name = escape(&self.name),
            logo = logo.collect::<String>(),
        );
        // There is no `form-action`, because browsers apply it to the redirects that follow the form.
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{}'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
            STANDARD.encode(Sha256::digest(&style))
        );
        Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "text/html; charset=utf-8")
            .header(CONTENT_SECURITY_POLICY, policy)
            .header(X_FRAME_OPTIONS, "DENY")
            .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
            // With `no-referrer`, the form would be sent with `Origin: null`.
            .header(REFERRER_POLICY, "same-origin")
            .header(CACHE_CONTROL, "no-store")
            .body(html.into())
            .expect("the headers are ASCII")
    }
}

/// `title` is HTML, and `items` are text.
fn render_list<'a>(title: &str, items: impl Iterator<Item = &'a String>) -> String {
    let items: String = items
        .map(|item| format!("<li>{}</li>", escape(item)))
        .collect();
    match items.is_empty() {
        true => items,
        false => format!("<dt>{title}</dt><dd><ul>{items}</ul></dd>\n"),
    }
}
