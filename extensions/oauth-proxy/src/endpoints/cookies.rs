//! The cookies that bind a sign-in to one browser. There are at most four.

use bytes::Bytes;
use cookie::{Cookie, SameSite};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, Response};

use crate::service::Service;

/// A random value to which each consent form is bound.
pub(super) const BROWSER_COOKIE: &str = "mcp_browser";
/// Each holds one sign-in that the user has approved, so three can be in progress at once.
pub(super) const SIGN_IN_COOKIES: [&str; 3] = ["mcp_sign_in_0", "mcp_sign_in_1", "mcp_sign_in_2"];
/// How long a user has for the consent page, and then for the provider's pages.
pub(super) const SIGN_IN_SECONDS: u64 = 600;

fn is_secure(service: &Service) -> bool {
    service.resource.scheme() == "https"
}

/// The prefix stops a sibling domain from setting the cookie. Browsers accept it only over HTTPS.
fn qualify_name(service: &Service, name: &str) -> String {
    format!("{}{name}", if is_secure(service) { "__Host-" } else { "" })
}

pub(super) fn get_cookie(service: &Service, headers: &HeaderMap, name: &str) -> Option<String> {
    let name = qualify_name(service, name);
    (headers.get_all(COOKIE).iter())
        .flat_map(|header| {
            Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())).flatten()
        })
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}

/// An empty `value` deletes the cookie.
pub(super) fn set_cookie(
    service: &Service,
    response: &mut Response<Bytes>,
    name: &str,
    value: &str,
) {
    let seconds = if value.is_empty() { 0 } else { SIGN_IN_SECONDS };
    let cookie = Cookie::build((qualify_name(service, name), value))
        .path("/")
        .http_only(true)
        .secure(is_secure(service))
        .same_site(SameSite::Lax)
        .max_age(cookie::time::Duration::seconds(seconds.cast_signed()));
    let header = cookie.to_string().try_into().expect("the value is Base64");
    response.headers_mut().append(SET_COOKIE, header);
}
