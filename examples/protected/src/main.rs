//! A server behind OAuth, and clients that sign in to it.
//!
//! `cargo run -p protected` starts an issuer and the server on loopback, calls the server as a user
//! and as a service, and exits. `cargo run -p protected -- serve` keeps both running, for
//! `cargo mcp login`. It reads `PORT`, and `ALLOW_ORIGIN` for a web page that may call the server.

mod issuer;
mod notes;

use anyhow::{Result, bail, ensure};
use futures::TryStreamExt;
use mcp_sdk::auth::{ClientIdentity, JwtVerifier, Loopback, OAuth, Protection};
use mcp_sdk::{Client, Server};
use tokio::net::TcpListener;

use crate::notes::{Notes, NotesClient};

#[tokio::main]
async fn main() -> Result<()> {
    let (keeps_serving, port) = match std::env::args().nth(1).as_deref() {
        None => (false, 0),
        Some("serve") => (
            true,
            std::env::var("PORT").map_or(Ok(8080), |port| port.parse())?,
        ),
        Some(_) => bail!("usage: protected [serve]"),
    };
    let issuer = issuer::start().await?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);

    let protection = Protection::new(&url, JwtVerifier::new(&issuer)).scopes(["notes:read"]);
    let mut server = Server::new("notes", "1.0.0")
        .tools(Notes::default())
        .auth(protection);
    if let Ok(origin) = std::env::var("ALLOW_ORIGIN") {
        server = server.allow_origin(origin);
    }
    let serving = tokio::spawn(server.listen(listener)?.serve());
    println!("{url} takes tokens from {issuer}");
    if keeps_serving {
        return Ok(serving.await??);
    }

    match Client::connect(&url).await {
        Ok(_) => bail!("the server let in a client with no token"),
        Err(error) => println!("With no token: {error}"),
    }
    call_as_user(&url).await?;
    call_as_service(&url, &issuer).await
}

async fn call_as_user(url: &str) -> Result<()> {
    // A real program opens the URL in the user's browser.
    let browser = Loopback::bind(0, issuer::visit).await?;
    let client = Client::builder().auth(OAuth::authorization_code(browser));
    let notes = NotesClient::from(client.connect(url).await?);
    println!("Signed in as {}", notes.whoami().await?);

    // The first of these needs another scope, so the user is asked again.
    notes.add("Buy milk.".into()).await?;
    notes.add("Call home.".into()).await?;
    let listed: Vec<String> = notes.list().await?.try_collect().await?;
    println!("Their notes: {listed:?}");
    ensure!(listed.iter().any(|note| note == "Buy milk."));
    Ok(())
}

async fn call_as_service(url: &str, issuer: &str) -> Result<()> {
    let identity = ClientIdentity::new(issuer::SERVICE).secret(issuer::SERVICE_SECRET);
    let client = Client::builder().auth(OAuth::client_credentials(identity).issuer(issuer));
    let notes = NotesClient::from(client.connect(url).await?);
    let listed: Vec<String> = notes.list().await?.try_collect().await?;
    println!(
        "Signed in as {}, whose notes are: {listed:?}",
        notes.whoami().await?
    );
    ensure!(listed.iter().all(|note| note != "Buy milk."));
    Ok(())
}
