//! Parses the URL of a Redis primary, a cluster or a group of Sentinels.
//!
//! The `redis` crate parses the URL of one node, but has no syntax for several. So this accepts
//! those of two other Rust clients: `redis+sentinel://` of rustis, and `redis-sentinel://` of fred.

use percent_encoding::percent_decode_str;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};

use crate::StoreError;

const NODE_SYNTAX: &str = "redis://[USER:PASSWORD@]HOST[:PORT][/DB]";
const CLUSTER_SYNTAX: &str = "redis+cluster://[USER:PASSWORD@]HOST[:PORT],..";
const SENTINEL_SYNTAX: &str =
    "redis+sentinel://[USER:PASSWORD@]HOST[:PORT],../SERVICE[/DB][?sentinel_password=..]";

#[derive(Clone)]
pub(super) struct Address {
    /// One node, some nodes of a cluster, or the Sentinels, each with its own credentials.
    pub(super) nodes: Vec<ConnectionInfo>,
    /// The name of the service that the Sentinels monitor.
    pub(super) service: Option<String>,
    /// The credentials and the database of the nodes that hold data.
    pub(super) settings: RedisConnectionInfo,
    /// The URL has `allow_eviction=true`.
    pub(super) allows_eviction: bool,
}

/// Never quotes the URL: any part of it may be a part of a password that was not encoded.
fn build_url_error(cause: &str, syntax: &str) -> StoreError {
    StoreError::new(format!(
        "the Redis URL is invalid{cause}; write {syntax}, or `rediss` for TLS, and percent-encode the password"
    ))
}

fn parse_node(url: &str, syntax: &str) -> Result<ConnectionInfo, StoreError> {
    let info = url
        .into_connection_info()
        .map_err(|_| build_url_error("", syntax))?;
    let tcp = info.tcp_settings().clone().set_nodelay(true);
    Ok(info.set_tcp_settings(tcp))
}

fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        let url = url.trim();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let address = match scheme.to_ascii_lowercase().split_once(['+', '-']) {
            Some((scheme, "sentinel")) => Self::parse_multi_node(scheme, rest, true),
            Some((scheme, "cluster")) => Self::parse_multi_node(scheme, rest, false),
            _ => parse_node(url, NODE_SYNTAX).map(Self::from_node),
        };
        let (_, query) = url.split_once('?').unwrap_or_default();
        Ok(Self {
            allows_eviction: query.split('&').any(|pair| pair == "allow_eviction=true"),
            ..address?
        })
    }

    pub(super) fn from_node(node: ConnectionInfo) -> Self {
        Self {
            settings: node.redis_settings().clone(),
            nodes: vec![node],
            service: None,
            allows_eviction: false,
        }
    }

    fn parse_multi_node(scheme: &str, rest: &str, is_sentinel: bool) -> Result<Self, StoreError> {
        let (syntax, default_port) = match is_sentinel {
            true => (SENTINEL_SYNTAX, 26379),
            false => (CLUSTER_SYNTAX, 6379),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let mut hosts: Vec<_> = hosts
            .split(',')
            .map(|host| host.trim().to_owned())
            .collect();
        let (mut service, mut sentinel_settings) = (None, RedisConnectionInfo::default());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match &*name.replace('_', "").to_ascii_lowercase() {
                "node" => hosts.push(percent_decode(value)),
                "sentinelservicename" if is_sentinel => service = Some(percent_decode(value)),
                "sentinelusername" if is_sentinel => {
                    sentinel_settings = sentinel_settings.set_username(percent_decode(value))
                }
                "sentinelpassword" if is_sentinel => {
                    sentinel_settings = sentinel_settings.set_password(percent_decode(value))
                }
                // Accepted for compatibility with rustis. The store has its own backoff.
                "waitbetweenfailures" if is_sentinel => {}
                "alloweviction" => {}
                _ => return Err(build_url_error(": it has an unknown parameter", syntax)),
            }
        }
        let mut database = path.trim_end_matches('/');
        if is_sentinel && service.is_none() {
            let (name, rest) = database.split_once('/').unwrap_or((database, ""));
            (service, database) = (Some(percent_decode(name)), rest);
        }
        if service.as_deref() == Some("") {
            return Err(build_url_error(": it names no service", syntax));
        }
        let data = parse_node(&format!("{scheme}://{user}@host/{database}"), syntax)?;
        let settings = data.redis_settings().clone();
        let parse_host = |host: &String| {
            let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
            let url = match has_port {
                true => format!("{scheme}://{host}"),
                false => format!("{scheme}://{host}:{default_port}"),
            };
            let credentials = if is_sentinel {
                &sentinel_settings
            } else {
                &settings
            };
            Ok(parse_node(&url, syntax)?.set_redis_settings(credentials.clone()))
        };
        Ok(Self {
            nodes: hosts
                .iter()
                .map(parse_host)
                .collect::<Result<_, StoreError>>()?,
            service,
            allows_eviction: false,
            settings,
        })
    }

    pub(super) fn is_tls(&self) -> bool {
        matches!(self.nodes[0].addr(), ConnectionAddr::TcpTls { .. })
    }

    pub(super) fn hosts(&self) -> String {
        let hosts: Vec<_> = self.nodes.iter().map(|n| n.addr().to_string()).collect();
        hosts.join(",")
    }

    /// Formats `cause` with the passwords redacted, since a server may echo one in an error.
    pub(super) fn format_error(&self, cause: impl ToString) -> String {
        let passwords = [&self.settings, self.nodes[0].redis_settings()]
            .into_iter()
            .filter_map(RedisConnectionInfo::password)
            .filter(|password| !password.is_empty());
        let cause = passwords.fold(cause.to_string(), |text, password| {
            text.replace(password, "***")
        });
        format!("Redis at {}: {cause}", self.hosts())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sentinel_urls_of_rustis_and_fred_are_equivalent() {
        for url in [
            "rediss+sentinel://app:p%40ss@a,[::1]:7/main/3?sentinel_username=s&sentinel_password=x%26y",
            " REDISS+Sentinel://app:p%40ss@a:26379, [::1]:7/main/3/?wait_between_failures=250&sentinel_username=s&sentinel_password=x%26y\r\n",
            "rediss-sentinel://app:p%40ss@a/3?sentinelServiceName=main&node=[::1]:7&sentinelUsername=s&sentinelPassword=x%26y",
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(address.hosts(), "a:26379,::1:7");
            assert_eq!(address.service.as_deref(), Some("main"));
            assert!(address.is_tls());
            let (data, sentinel_settings) = (&address.settings, address.nodes[1].redis_settings());
            assert_eq!(
                (data.username(), data.password(), data.db()),
                (Some("app"), Some("p@ss"), 3)
            );
            assert_eq!(
                (
                    sentinel_settings.username(),
                    sentinel_settings.password(),
                    sentinel_settings.db()
                ),
                (Some("s"), Some("x&y"), 0)
            );
            assert!(address.format_error("p@ss x&y").ends_with(": *** ***"));
        }
    }

    #[test]
    fn a_cluster_url_gives_each_node_the_credentials() {
        for url in [
            "redis+cluster://:pw@a,b:7",
            "redis-cluster://:pw@a?node=b:7",
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(address.hosts(), "a:6379,b:7");
            assert_eq!(address.nodes[1].redis_settings().password(), Some("pw"));
        }
    }

    #[test]
    fn no_generated_url_panics_or_is_quoted() {
        const PARTS: &str = ": @ / ? & = , [ ] % %ff é a 7 secret node= sentinelServiceName= #";
        let (parts, mut random) = (
            Vec::from_iter(PARTS.split(' ')),
            fastrand::Rng::with_seed(1),
        );
        for scheme in ["redis+sentinel://", "rediss-cluster://"].repeat(2000) {
            let rest = (0..random.usize(..9)).map(|_| parts[random.usize(..parts.len())]);
            match Address::parse(&format!("{scheme}{}", String::from_iter(rest))) {
                Ok(address) => assert_eq!(address.is_tls(), scheme.starts_with("rediss")),
                Err(error) => assert!(!error.to_string().contains("secret")),
            }
        }
    }

    #[test]
    fn an_invalid_url_is_rejected_with_its_syntax_and_without_its_text() {
        for (url, cause) in [
            ("redis+sentinel://:secret@a", "names no service"),
            ("redis+sentinel://a/m?secret=1", "unknown parameter"),
            ("redis+sentinel://:secret/x@a/m", "/SERVICE"),
            ("redis+sentinel://a/m/secret", "/SERVICE"),
            ("redis+cluster://a,,b:secret", "redis+cluster://"),
            ("secret", "redis://"),
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains(cause), "{url}: {error}");
            assert!(!error.contains("secret"), "{error}");
        }
    }
}
