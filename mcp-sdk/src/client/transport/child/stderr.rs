//! A child's standard error, where it is piped.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::lines::{Line, LineReader};
use parking_lot::Mutex;
use tokio::process::ChildStderr;
use tokio::task::JoinHandle;

use crate::runtime;

/// How many lines an error quotes, and how many characters of each.
const LINES: usize = 20;
const WIDTH: usize = 256;

pub(super) struct StderrTail {
    lines: Arc<Mutex<VecDeque<String>>>,
    reader: JoinHandle<()>,
}

impl StderrTail {
    /// Logs each line and keeps the last. An unread pipe would fill up and stall the server.
    pub(super) fn read(stderr: ChildStderr) -> Self {
        let lines = Arc::<Mutex<VecDeque<String>>>::default();
        let kept = lines.clone();
        let reader = tokio::spawn(runtime::boxed(async move {
            let mut lines = LineReader::new(stderr, 64 * 1024);
            while let Ok(Some(Line::Text(line) | Line::TooLong(line))) = lines.next().await {
                let line = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
                tracing::info!(?line, "the server's standard error");
                let mut kept = kept.lock();
                if kept.len() == LINES {
                    kept.pop_front();
                }
                kept.push_back(line.chars().take(WIDTH).collect());
            }
        }));
        Self { lines, reader }
    }

    /// Returns the last lines, if any. A descendant may keep the pipe open past `time_limit`.
    pub(super) async fn end(self, time_limit: Duration) -> Option<String> {
        let _ = tokio::time::timeout(time_limit, self.reader).await;
        let text = self.lines.lock().make_contiguous().join("\n");
        (!text.is_empty()).then_some(text)
    }
}
