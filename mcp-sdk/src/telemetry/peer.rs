//! The attributes of the remote end of a connection.

use mcp_types::ProtocolVersion;
use sha2::{Digest, Sha256};

/// For a connection, the role in the protocol. For a message, `Client` is its sender and `Server`
/// its receiver, as in OpenTelemetry's span kinds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Server,
    Client,
}

#[derive(Clone, Copy, Default)]
#[allow(dead_code, reason = "each transport has its own feature")]
pub(crate) enum Network {
    /// A custom transport.
    #[default]
    Unknown,
    Pipe,
    Http(Option<http::Version>),
}

impl Network {
    /// The values of `network.transport`, `network.protocol.name` and `network.protocol.version`.
    pub(super) fn attributes(self) -> [Option<&'static str>; 3] {
        let (transport, version) = match self {
            Self::Unknown => return [None; 3],
            Self::Pipe => return [Some("pipe"), None, None],
            Self::Http(Some(http::Version::HTTP_10)) => ("tcp", Some("1.0")),
            Self::Http(Some(http::Version::HTTP_11)) => ("tcp", Some("1.1")),
            Self::Http(Some(http::Version::HTTP_2)) => ("tcp", Some("2")),
            Self::Http(Some(http::Version::HTTP_3)) => ("quic", Some("3")),
            Self::Http(_) => ("tcp", None),
        };
        [Some(transport), Some("http"), version]
    }
}

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) side: Side,
    pub(crate) version: ProtocolVersion,
    pub(crate) network: Network,
    /// The host and the port.
    pub(crate) address: Option<(String, u16)>,
    pub(super) session: Option<String>,
}

impl Peer {
    pub(crate) fn new(side: Side, version: ProtocolVersion) -> Self {
        Self {
            side,
            version,
            network: Network::Unknown,
            address: None,
            session: None,
        }
    }

    /// A session id grants access to the session, so spans record only its digest.
    pub(crate) fn set_session(&mut self, id: Option<&[u8]>) {
        let hex = |id| {
            Sha256::digest(id)
                .into_iter()
                .map(|byte| format!("{byte:02x}"))
        };
        self.session = id.map(|id| hex(id).take(16).collect());
    }
}
