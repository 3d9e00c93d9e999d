//! An `https` endpoint on loopback, for webhooks.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use axum::body::Bytes;
use axum::http::{HeaderMap, Response};
use axum::{Router, routing::post};
use rcgen::{CertifiedKey, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap()
});

pub(crate) fn certificate() -> String {
    IDENTITY.cert.pem()
}

pub(crate) struct Endpoint {
    pub(crate) url: String,
    listener: TcpListener,
    tls: TlsAcceptor,
}

impl Endpoint {
    pub(crate) async fn bind() -> Self {
        let key = PrivateKeyDer::Pkcs8(IDENTITY.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(Arc::new(default_provider()));
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = config
            .with_single_cert(vec![IDENTITY.cert.der().clone()], key)
            .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self {
            url: format!("https://{}/hooks", listener.local_addr().unwrap()),
            listener,
            tls: TlsAcceptor::from(Arc::new(config)),
        }
    }

    pub(crate) fn serve<F>(
        self,
        respond: impl Fn(HeaderMap, Bytes) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<String>> + Send + 'static,
    {
        let app = Router::new().route("/hooks", post(respond));
        tokio::spawn(axum::serve(self, app).into_future());
    }
}

impl axum::serve::Listener for Endpoint {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, peer) = self.listener.accept().await.unwrap();
            if let Ok(stream) = self.tls.accept(socket).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
