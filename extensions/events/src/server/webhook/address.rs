//! SSRF protection. A webhook's URL is caller input, and must not address the server's own network.

use std::net::IpAddr;

use reqwest::Url;

const MAX_URL_BYTES: usize = 2048;

/// Parses and validates `url`. The addresses of a host name are checked when it is resolved.
pub(super) fn parse_url(url: &str, is_allowed: impl Fn(IpAddr) -> bool) -> Result<Url, String> {
    if url.len() > MAX_URL_BYTES {
        return Err(format!("is longer than {MAX_URL_BYTES} bytes"));
    }
    let url = Url::parse(url).map_err(|error| format!("is not a URL: {error}"))?;
    if url.scheme() != "https" {
        return Err("must start with https://".to_owned());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must have no user or password: deliveries are signed instead".to_owned());
    }
    // Parsing has rewritten forms such as `0x7f.1` and `2130706433`.
    match url
        .host_str()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .parse()
    {
        Ok(address) if !is_allowed(address) => {
            Err("has an address that is not globally routable".to_owned())
        }
        _ => Ok(url),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_globally_routable_addresses_are_global() {
        let special = "0.0.0.0 0.255.1.1 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 169.254.0.1 \
            172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.255.255 198.18.0.0 198.19.255.255 \
            198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 \
            ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:1ff::1 2001:db8::1 2002:7f00:1:: \
            3fff:fff::1 5f00::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        let global = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 128.0.0.0 169.255.0.0 \
            172.15.255.255 172.32.0.0 192.0.1.0 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 \
            64:ff9b::11.0.0.1 2001:200::1 2001:db9::1 2003::1 2a00::1 3fff:1000::1";
        for (addresses, expected) in [(special, false), (global, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(
                    mcp_sdk::server::is_public_address(address.parse().unwrap()),
                    expected,
                    "{address}"
                );
            }
        }
    }

    #[test]
    fn a_url_is_rejected_with_the_cause() {
        for (url, cause) in [
            ("http://hooks.example/a", "https://"),
            ("file:///etc/hosts", "https://"),
            ("/hooks", "not a URL"),
            ("https://", "not a URL"),
            ("https://a:b@hooks.example/", "password"),
            ("https://127.0.0.1/", "routable"),
            ("HTTPS://127.0.0.1.:8443/", "routable"),
            ("https://0x7f.1/", "routable"),
            ("https://2130706433/", "routable"),
            ("https://012.0.0.1/", "routable"),
            ("https://１２７.0.0.1/", "routable"),
            ("https://[::ffff:7f00:1]/", "routable"),
            (
                &format!("https://hooks.example/{}", "a".repeat(2048)),
                "longer",
            ),
        ] {
            let error = parse_url(url, mcp_sdk::server::is_public_address).unwrap_err();
            assert!(error.contains(cause), "{url}: {error}");
        }
        assert!(
            parse_url(
                "https://hooks.example:8443/a?b=c",
                mcp_sdk::server::is_public_address
            )
            .is_ok()
        );
        assert!(parse_url("https://127.0.0.1/", |address| address.is_loopback()).is_ok());
    }
}
