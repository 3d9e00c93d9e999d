//! The entry point for `cargo fuzz`. It accepts any text, and panics if an invariant breaks.

use serde_json::json;

use super::page::Page;
use crate::wire::MIME_TYPE;

/// Whether a view may declare `text` as an origin. If so, it is one source of one directive.
pub fn origin(text: &str) -> bool {
    let result = json!({"contents": [{
        "uri": "ui://view",
        "mimeType": MIME_TYPE,
        "text": "",
        "_meta": {"ui": {"csp": {"connectDomains": [text]}}},
    }]});
    let Ok(page) = Page::parse("ui://view", serde_json::from_value(result).unwrap()) else {
        return false;
    };
    let policy = page.content_security_policy();
    let directives = Vec::from_iter(policy.split([';', ',']));
    assert_eq!(directives.len(), 10);
    assert!(directives[6].split_whitespace().eq(["connect-src", text]));
    true
}
