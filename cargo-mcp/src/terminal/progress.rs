//! The progress bar. It is drawn on standard error, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use mcp_sdk::client::Progress;
use parking_lot::Mutex;

use super::text;

/// Progress is a real number, and a bar counts steps.
const STEPS: u64 = 1000;

struct State {
    bar: Option<ProgressBar>,
    is_paused: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    bar: None,
    is_paused: false,
});

pub(crate) fn show(report: Progress) {
    let mut state = STATE.lock();
    if state.is_paused {
        return;
    }
    let bar = state.bar.get_or_insert_with(|| ProgressBar::new(STEPS));
    let total = report.total.filter(|total| *total > 0.0);
    let (template, count) = match total {
        Some(total) => (
            "{bar:30} {prefix} {wide_msg}",
            format!("{}/{total}", report.progress),
        ),
        None => ("{spinner} {prefix} {wide_msg}", report.progress.to_string()),
    };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    bar.set_position(total.map_or(0, |total| (report.progress / total * STEPS as f64) as u64));
    bar.set_prefix(count);
    bar.set_message(text::escape_line(&report.message.unwrap_or_default()));
}

/// Hides the bar while `write` runs.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    let bar = STATE.lock().bar.clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Hides the bar, or lets it reappear with the next report.
pub(super) fn pause(is_paused: bool) {
    STATE.lock().is_paused = is_paused;
    clear();
}

pub(crate) fn clear() {
    if let Some(bar) = STATE.lock().bar.take() {
        bar.finish_and_clear();
    }
}
