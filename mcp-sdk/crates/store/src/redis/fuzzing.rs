//! The fuzz target for Redis URLs.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use redis::{IntoConnectionInfo, RedisConnectionInfo};

use super::address::Address;

/// Uses `text` as a URL, and then as a user name, a password and a service name.
pub fn redis_url(text: &str) {
    match Address::parse(text) {
        Ok(address) => {
            let mut nodes = address.nodes.iter().cloned().map(Address::from_node);
            assert!(nodes.all(|node| node.is_tls() == address.is_tls()));
            assert_ne!(address.service.as_deref(), Some(""));
            if let Ok(node) = text.trim().into_connection_info() {
                assert_eq!(address.hosts(), node.addr().to_string());
                assert_eq!(
                    get_credentials(&address.settings),
                    get_credentials(node.redis_settings())
                );
            }
        }
        // No error message contains a digit, so a digit would come from the URL.
        Err(error) => assert!(!error.to_string().contains(char::is_numeric), "{error}"),
    }
    if text.is_empty() {
        return;
    }
    let encoded = utf8_percent_encode(text, NON_ALPHANUMERIC);
    let sentinel_query = format!("sentinel_username={encoded}&sentinel_password={encoded}");
    for url in [
        format!("rediss+sentinel://{encoded}:{encoded}@a:1,[::1]:2/{encoded}/3?{sentinel_query}"),
        format!(
            "rediss-sentinel://{encoded}:{encoded}@a:1/3?node=[::1]:2&sentinelServiceName={encoded}&{sentinel_query}"
        ),
        format!("rediss+cluster://{encoded}:{encoded}@a:1,[::1]:2/3"),
    ] {
        let address = Address::parse(&url).unwrap();
        let service = url[7..].starts_with("sentinel").then_some(text);
        assert_eq!(address.hosts(), "a:1,::1:2");
        assert_eq!(address.service.as_deref(), service);
        assert_eq!(
            get_credentials(&address.settings),
            (Some(text), Some(text), 3)
        );
        assert_eq!(address.nodes[1].redis_settings().password(), Some(text));
        assert!(address.format_error(text).ends_with("***"));
    }
}

fn get_credentials(settings: &RedisConnectionInfo) -> (Option<&str>, Option<&str>, i64) {
    (settings.username(), settings.password(), settings.db())
}
