//! Ports for programs that cannot bind port 0.

use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

/// Returns an unused loopback port.
///
/// It is below the ephemeral range, so that no outgoing connection takes it first.
pub fn find_free_port() -> u16 {
    static NEXT_OFFSET: AtomicU16 = AtomicU16::new(0);
    let first_port = 2_000 + (std::process::id() % 30) as u16 * 250;
    std::iter::repeat_with(|| first_port + NEXT_OFFSET.fetch_add(1, Relaxed))
        .take(1000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("one of 1,000 consecutive ports is free")
}
