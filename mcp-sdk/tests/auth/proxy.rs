//! A proxy that the environment names. The variable is the process's, so a child does the connecting.

use std::process::Stdio;

use mcp_sdk::Client;
use mcp_sdk::auth::{JwtVerifier, Verifier};
use serde_json::json;
use test_support::with_timeout;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::fixtures::{MockIssuer, listen, notes};
use crate::support::peers::serve;

const CHILD: &str = "MCP_TEST_BEHIND_A_PROXY";

/// Speaks SOCKS5, reports each name that it is asked for, and connects all of them to `server`.
async fn socks(listener: TcpListener, server: String, names: mpsc::UnboundedSender<String>) {
    loop {
        let (mut socket, _) = listener.accept().await.unwrap();
        let mut greeting = [0; 3];
        socket.read_exact(&mut greeting).await.unwrap();
        socket.write_all(&[5, 0]).await.unwrap();
        let mut head = [0; 5];
        socket.read_exact(&mut head).await.unwrap();
        let mut name = vec![0; head[4].into()];
        socket.read_exact(&mut name).await.unwrap();
        let port = socket.read_u16().await.unwrap();
        names
            .send(format!("{}:{port}", String::from_utf8(name).unwrap()))
            .unwrap();
        socket
            .write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])
            .await
            .unwrap();
        let mut upstream = TcpStream::connect(&server).await.unwrap();
        tokio::spawn(
            async move { tokio::io::copy_bidirectional(&mut socket, &mut upstream).await },
        );
    }
}

#[tokio::test]
async fn the_client_and_a_verifier_go_through_a_socks_proxy() {
    // Names under `.localhost` are this machine's, yet unlike `localhost` they get the proxy.
    if std::env::var_os(CHILD).is_some() {
        let client = Client::connect("http://notes.localhost:1/mcp")
            .await
            .unwrap();
        assert_eq!(client.tools().list().await.unwrap().len(), 3);
        let issuer = MockIssuer::start().await;
        let verifier = JwtVerifier::new(&issuer.url).jwks_uri("https://keys.localhost:1/");
        // The proxy leads to a server with no TLS, so only the attempt counts.
        let rejection = verifier
            .verify(&issuer.mint_token("notes", json!({})), &[])
            .await;
        return assert!(rejection.unwrap_err().is_unavailable());
    }
    let url = serve(notes().allow_host("notes.localhost")).await;
    let server = url.split('/').nth(2).unwrap().to_owned();
    let ((listener, origin), (names, mut asked)) = (listen().await, mpsc::unbounded_channel());
    tokio::spawn(socks(listener, server, names));
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    for (name, _) in std::env::vars().filter(|(name, _)| name.to_lowercase().ends_with("_proxy")) {
        child.env_remove(name);
    }
    child
        .arg("go_through_a_socks_proxy")
        .env(CHILD, "1")
        .env("ALL_PROXY", origin.replace("http", "socks5h"))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = with_timeout(child.output()).await.unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
    let mut asked: Vec<_> = std::iter::from_fn(|| asked.try_recv().ok()).collect();
    asked.dedup();
    assert_eq!(asked, ["notes.localhost:1", "keys.localhost:1"]);
}
