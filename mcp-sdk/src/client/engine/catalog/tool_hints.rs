//! Per-tool information from `tools/list` that affects how the tool is called.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_protocol::header;
use mcp_protocol::header::Param;
use mcp_types::Tool;
use parking_lot::Mutex;

use crate::client::change::Change;
use crate::client::listing::SkippedEntry;

pub(crate) struct ToolHint {
    /// The arguments that are also sent as headers.
    pub(crate) params: Vec<Param>,
    pub(crate) repeatable: bool,
    pub(crate) is_read_only: bool,
    /// `execution.taskSupport` is `required` (2025-11-25).
    pub(crate) requires_task: bool,
}

pub(crate) struct ToolHints {
    limit: usize,
    /// Tools with only default values have no entry.
    tools: Mutex<HashMap<String, Arc<ToolHint>>>,
    /// Every page has been read since the last change.
    pub(crate) is_complete: AtomicBool,
}

impl ToolHints {
    pub(crate) fn new(limit: usize) -> Self {
        let tools = Mutex::default();
        Self {
            limit,
            tools,
            is_complete: AtomicBool::new(false),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<ToolHint>> {
        self.tools.lock().get(name).cloned()
    }

    /// Drops the hints that `change` makes unreliable. `is_read_only` survives a reconnection,
    /// which is when it is needed, and `requires_task` holds until the next list.
    pub(crate) fn invalidate(&self, change: &Change) {
        self.is_complete.store(false, Ordering::Relaxed);
        self.tools.lock().retain(|_, hint| {
            *hint = Arc::new(ToolHint {
                params: Vec::new(),
                repeatable: false,
                is_read_only: hint.is_read_only && *change != Change::Tools,
                requires_task: hint.requires_task,
            });
            hint.is_read_only || hint.requires_task
        });
    }

    /// Records a page of tools. If header parameters are in use, removes each tool with an invalid
    /// `x-mcp-header`, as the specification requires.
    pub(crate) fn record_page(
        &self,
        page: &mut Vec<Tool>,
        routing_headers: bool,
    ) -> Vec<SkippedEntry> {
        let mut skipped = Vec::new();
        page.retain(|tool| {
            let header_params = routing_headers.then(|| header::collect_params(&tool.input_schema));
            let params = match header_params.transpose() {
                Ok(params) => params.unwrap_or_default(),
                Err(reason) => {
                    let json = serde_json::to_string(tool).unwrap_or_default();
                    skipped.push(SkippedEntry::new(json, reason));
                    return false;
                }
            };
            let annotations = tool.annotations.as_ref();
            let is_read_only = annotations.is_some_and(|hints| hints.read_only_hint == Some(true));
            let repeatable = is_read_only
                || annotations.is_some_and(|hints| hints.idempotent_hint == Some(true));
            let requires_task = (tool.extra.get("execution"))
                .is_some_and(|execution| execution["taskSupport"] == "required");
            let mut tools = self.tools.lock();
            if tools.len() > self.limit {
                tools.clear();
            }
            if repeatable || requires_task || !params.is_empty() {
                tools.insert(
                    tool.name.clone(),
                    Arc::new(ToolHint {
                        params,
                        repeatable,
                        is_read_only,
                        requires_task,
                    }),
                );
            } else {
                tools.remove(&tool.name);
            }
            true
        });
        skipped
    }
}
