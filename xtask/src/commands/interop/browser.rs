//! Pages in headless Chromium against the protected example: one on an allowed origin, one not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::support::process::{Service, binary};
use crate::support::runtime::scratch;
use crate::support::workspace;

const NAMES: [&str; 4] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
];
const HEADLESS: [&str; 3] = ["--headless", "--disable-gpu", "--no-first-run"];
/// Keeps the browser on loopback.
pub(super) const OFFLINE: [&str; 6] = [
    "--disable-quic",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const PAGE: &str =
    r#"<!doctype html><title>MCP</title><script type="module" src="/page.js"></script>"#;
const REPORT_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) fn run() -> Result<()> {
    let chromium = find_chromium()?;
    let (allowed, other) = (Site::start()?, Site::start()?);
    let server = Service::start(
        Command::new(binary("protected")?)
            .arg("serve")
            .env("ALLOW_ORIGIN", &allowed.origin),
    )?;
    let url = server.url("/mcp");

    // This page has a valid token too. It runs first, so that a note that it added would be listed
    // below.
    let report = other.visit("browser-other", &chromium, &url)?;
    let blocked = json!({"challenge": "blocked", "added": "blocked", "stateless": "blocked", "session": "blocked"});
    ensure!(
        report == blocked,
        "the page on another origin reports {report}"
    );
    println!("  a page on another origin is blocked");

    let report = allowed.visit("browser-allowed", &chromium, &url)?;
    let metadata = server.url("/.well-known/oauth-protected-resource/mcp");
    let expected = json!({
        "challenge": format!(r#"Bearer scope="notes:read", resource_metadata="{metadata}""#),
        "added": 200,
        "stateless": [allowed.origin],
        "session": {"result": [allowed.origin]},
    });
    ensure!(
        report == expected,
        "the page on the allowed origin reports {report}, and not {expected}"
    );
    println!(
        "  a page on the allowed origin reads its challenge and streams, with and without a session"
    );
    Ok(())
}

pub(super) fn find_chromium() -> Result<PathBuf> {
    if let Some(configured) = std::env::var_os("CHROMIUM").filter(|name| !name.is_empty()) {
        return Ok(configured.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = NAMES
        .iter()
        .flat_map(|name| std::env::split_paths(&path).map(move |directory| directory.join(name)));
    candidates
        .find(|program| program.is_file())
        .context("install Chromium and put it on PATH, or name its binary in $CHROMIUM")
}

/// Chromium's sandbox does not start for root, who then owns the directory that this process made.
fn is_root(_own_directory: &Path) -> bool {
    #[cfg(unix)]
    if let Ok(directory) = fs::metadata(_own_directory) {
        return std::os::unix::fs::MetadataExt::uid(&directory) == 0;
    }
    false
}

/// Serves the page from an origin of its own, and receives its report.
struct Site {
    origin: String,
    reports: Receiver<Vec<u8>>,
}

impl Site {
    fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let script = workspace::read(&workspace::root().join("checks/interop/browser/page.js"))?;
        let (sender, reports) = mpsc::channel();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (script, sender) = (script.clone(), sender.clone());
                thread::spawn(move || respond(&socket, &script, &sender));
            }
        });
        Ok(Self {
            origin: format!("http://127.0.0.1:{port}"),
            reports,
        })
    }

    fn visit(&self, name: &str, chromium: &Path, server: &str) -> Result<Value> {
        let directory = scratch(name)?;
        let log = directory.join("chromium.log");
        let mut browser = Command::new(chromium)
            .args(HEADLESS)
            .args(OFFLINE)
            .args(is_root(&directory).then_some("--no-sandbox"))
            .arg(format!(
                "--user-data-dir={}",
                directory.join("profile").display()
            ))
            .arg(format!("{}/?server={server}", self.origin))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(fs::File::create(&log)?)
            .spawn()
            .with_context(|| format!("cannot run {}", chromium.display()))?;
        let report = self.reports.recv_timeout(REPORT_TIMEOUT);
        // Its other processes end with it.
        let _ = browser.kill();
        browser.wait()?;
        let report =
            report.with_context(|| format!("the page sent no report; see {}", log.display()))?;
        Ok(serde_json::from_slice(&report)?)
    }
}

fn respond(mut socket: &TcpStream, script: &str, reports: &Sender<Vec<u8>>) -> Result<()> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines
        .take_while(|line| !line.is_empty())
        .map(|line| line.to_ascii_lowercase())
        .collect();
    let (kind, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
        Some("/page.js") => ("text/javascript", script),
        Some("/report") => {
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut report = Vec::new();
            reader.take(length.unwrap_or(0)).read_to_end(&mut report)?;
            reports.send(report)?;
            ("text/plain", "")
        }
        _ => ("text/html", PAGE),
    };
    let length = body.len();
    Ok(write!(
        socket,
        "HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    )?)
}
