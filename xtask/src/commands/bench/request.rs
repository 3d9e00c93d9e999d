//! The benchmark's requests, and enough HTTP to send one and read its reply.
//!
//! wrk needs a request as bytes, and the memory rows need bare sockets, so no HTTP crate would help.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const STATELESS: &str = "2026-07-28";
const WITH_SESSIONS: &str = "2025-11-25";
/// `checks/bench/load.lua` looks for this id.
pub(super) const ID: u64 = 1_000_000_000;

pub(super) fn add() -> Value {
    json!({"name": "add", "arguments": {"a": 40, "b": 2}})
}

pub(super) fn initialize() -> String {
    let client = json!({"name": "bench", "version": "1.0.0"});
    let params =
        json!({"protocolVersion": WITH_SESSIONS, "capabilities": {}, "clientInfo": client});
    message("initialize", &params)
}

pub(super) const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

pub(super) fn message(method: &str, params: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{ID},"method":"{method}","params":{params}}}"#)
}

fn post(headers: &str, body: &str) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// A request under 2026-07-28, with the `_meta` and the headers that a client must send.
pub(super) fn stateless(method: &str, mut params: Value) -> String {
    let meta = &mut params["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
    meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "bench", "version": "1.0.0"});
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let mut headers = format!("MCP-Protocol-Version: {STATELESS}\r\nMcp-Method: {method}\r\n");
    if let Some(name) = params["name"].as_str() {
        headers += &format!("Mcp-Name: {name}\r\n");
    }
    post(&headers, &message(method, &params))
}

pub(super) fn in_session(session: &str, body: &str) -> String {
    post(
        &format!("MCP-Protocol-Version: {WITH_SESSIONS}\r\nMcp-Session-Id: {session}\r\n"),
        body,
    )
}

/// The JSON-RPC messages in a body of JSON or of events.
pub(super) fn messages(body: &str) -> impl Iterator<Item = &str> {
    let lines = body
        .lines()
        .map(|line| line.strip_prefix("data: ").unwrap_or(line));
    lines.filter(|line| line.starts_with('{'))
}

pub(super) struct Connection(BufReader<TcpStream>);

type Headers = HashMap<String, String>;

impl Connection {
    pub(super) fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        Ok(Self(BufReader::with_capacity(1024, stream)))
    }

    /// The body of the reply to `request`.
    pub(super) fn exchange(&mut self, request: &str) -> Result<String> {
        let headers = self.send(request)?;
        self.body(&headers)
    }

    /// Opens a session, and returns its id.
    pub(super) fn initialize(&mut self) -> Result<String> {
        let mut headers = self.send(&post("", &initialize()))?;
        self.body(&headers)?;
        let session = headers
            .remove("mcp-session-id")
            .context("no session was opened")?;
        self.exchange(&in_session(&session, INITIALIZED))?;
        Ok(session)
    }

    /// Sends `request`, and reads the reply up to its body.
    pub(super) fn send(&mut self, request: &str) -> Result<Headers> {
        self.0.get_mut().write_all(request.as_bytes())?;
        let (status, mut headers) = (self.line()?, Headers::new());
        while let Some((name, value)) = self.line()?.split_once(": ") {
            headers.insert(name.to_ascii_lowercase(), value.to_owned());
        }
        ensure!(
            status.starts_with("HTTP/1.1 20"),
            "the server responded {status}: {}",
            self.body(&headers)?
        );
        Ok(headers)
    }

    /// The next chunk of the body. The last is empty.
    pub(super) fn chunk(&mut self) -> Result<Vec<u8>> {
        let length = usize::from_str_radix(&self.line()?, 16)?;
        let chunk = self.bytes(length)?;
        self.line().map(|_| chunk)
    }

    fn body(&mut self, headers: &Headers) -> Result<String> {
        let mut body = Vec::new();
        if let Some(length) = headers.get("content-length") {
            body = self.bytes(length.parse()?)?;
        } else {
            while let chunk @ [_, ..] = &self.chunk()?[..] {
                body.extend_from_slice(chunk);
            }
        }
        Ok(String::from_utf8(body)?)
    }

    fn bytes(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(
            self.0.read_line(&mut line)? > 0,
            "the server closed the connection"
        );
        Ok(line.trim_end().to_owned())
    }
}
