//! Delivers a tool's stream: as live items to this SDK's client, or as progress and one array.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::Stream;
use schemars::JsonSchema;
use serde::Serialize;

use super::error::ErrorReport;
use super::failure;
use super::tool::structured;
use crate::handler::call::control::Flag;
use crate::handler::call::outbox::Overflow;
use crate::handler::context::Context;
use crate::handler::descriptor::Generate;
use crate::handler::outcome::Outcome;
use mcp_protocol::method::Method;
use mcp_protocol::{json, keys};
use mcp_store::budget::MemoryReservation;

/// Items that are ready go into one write, up to this size and this age.
const MAX_BATCH_BYTES: usize = 32 * 1024;
const MAX_BATCH_AGE: Duration = Duration::from_millis(1);
/// The minimum interval between progress notifications for new items.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(20);

#[diagnostic::on_unimplemented(
    message = "a tool cannot stream `{Self}`",
    note = "derive `serde::Serialize` and `schemars::JsonSchema` for it"
)]
pub trait StreamItem {
    const SCHEMA: Generate;

    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> StreamItem for T {
    const SCHEMA: Generate = T::json_schema;

    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        json::write_finite(out, self)
    }
}

/// Sends all of `stream`. `split` separates items from errors.
pub(crate) async fn deliver<S: Stream, T: StreamItem, E>(
    cx: &Context,
    stream: S,
    split: fn(S::Item) -> Result<T, E>,
    describe: fn(E) -> ErrorReport,
) -> Outcome {
    let mut stream = pin!(stream);
    let mut sink = Sink::open(cx);
    poll_fn(|task| {
        let started_at = Instant::now();
        loop {
            if sink.is_window_full() {
                // An acknowledgement wakes the exchange, which polls this again. Check again,
                // because one that arrived before the waker was registered wakes nothing.
                cx.control().register(task.waker());
                if sink.is_window_full() {
                    return Poll::Pending;
                }
            }
            let flush = match stream.as_mut().poll_next(task).map(|next| next.map(split)) {
                Poll::Pending => {
                    sink.report();
                    return Poll::Pending;
                }
                Poll::Ready(None) => return Poll::Ready(sink.finish()),
                Poll::Ready(Some(Err(error))) => return Poll::Ready(sink.fail(describe(error))),
                Poll::Ready(Some(Ok(item))) => match sink.push(&|out| item.write_json(out)) {
                    Ok(full) => full || started_at.elapsed() >= MAX_BATCH_AGE,
                    Err(outcome) => return Poll::Ready(outcome),
                },
            };
            if flush {
                sink.report();
                task.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
    })
    .await
}

fn format_item_prefix(cx: &Context) -> Vec<u8> {
    let id = json::to_vec(&cx.current_request_id());
    [br#"{"requestId":"#, &id[..], br#","seq":"#].concat()
}

/// Notifies the client that live items follow, and returns the prefix of their `params`.
fn announce_stream(cx: &Context) -> Vec<u8> {
    let params = serde_json::json!({"requestId": cx.current_request_id()});
    let write_params = |out: &mut Vec<u8>| serde_json::to_writer(out, &params);
    // Serializing a `Value` cannot fail.
    let _ = cx.write_notification(Method::StreamOpen, Overflow::Queue, &write_params);
    format_item_prefix(cx)
}

struct Sink<'a> {
    cx: &'a Context,
    mode: Mode,
    count: u64,
    reported_at: Option<Instant>,
}

enum Mode {
    /// Each item is a notification whose `params` start with `prefix`.
    Live {
        prefix: Vec<u8>,
        window: Option<u64>,
    },
    /// The array so far, without its closing bracket.
    Aggregated(Vec<u8>, MemoryReservation),
}

impl<'a> Sink<'a> {
    fn open(cx: &'a Context) -> Self {
        cx.control().raise(Flag::StreamOpened);
        let live = cx
            .incoming_request()
            .live
            .filter(|_| cx.caller().can_stream && !cx.input_requests().is_for_task());
        let reservation = || {
            cx.environment()
                .budget
                .new_reservation(cx.caller().quota_key())
        };
        let mode = live.map_or_else(
            || Mode::Aggregated(vec![b'['], reservation()),
            |live| {
                let prefix = announce_stream(cx);
                // Without a channel, no acknowledgement could come.
                Mode::Live {
                    prefix,
                    window: live.window.filter(|_| cx.caller().channel.is_some()),
                }
            },
        );
        Self {
            cx,
            mode,
            count: 0,
            reported_at: None,
        }
    }

    /// Announces the stream again if an input request has ended the round since it was opened.
    fn follow_retry(&mut self) {
        if let Mode::Live { prefix, .. } = &mut self.mode
            && self.count == 0
            && *prefix != format_item_prefix(self.cx)
        {
            *prefix = announce_stream(self.cx);
        }
    }

    fn is_window_full(&self) -> bool {
        matches!(self.mode, Mode::Live { window: Some(window), .. }
            if self.cx.progress_state().items_unacknowledged() >= window.max(1))
    }

    /// Adds an item, and returns whether the buffered items should be flushed.
    fn push(
        &mut self,
        write_json: &dyn Fn(&mut Vec<u8>) -> serde_json::Result<()>,
    ) -> Result<bool, Outcome> {
        self.follow_retry();
        let (cx, count) = (self.cx, self.count);
        let sent = matches!(self.mode, Mode::Live { .. }).then_some(count);
        let to_failure = |error| {
            let error = failure::report_serialization_error(
                cx,
                &format!("item {count} of the result"),
                &error,
            );
            failure::from_stream_error(cx, error, sent)
        };
        let buffered_bytes = match &mut self.mode {
            Mode::Live { prefix, .. } => {
                let params = |out: &mut Vec<u8>| {
                    out.extend_from_slice(prefix);
                    json::write_value(out, &self.count);
                    out.extend_from_slice(br#","item":"#);
                    write_json(out)?;
                    out.push(b'}');
                    Ok(())
                };
                cx.write_notification(Method::StreamItem, Overflow::Queue, &params)
                    .map_err(to_failure)?
            }
            Mode::Aggregated(array, reservation) => {
                if self.count > 0 {
                    array.push(b',');
                }
                write_json(array).map_err(to_failure)?;
                let limit = cx.environment().limits.aggregated_bytes;
                if array.len() > limit {
                    let message = format!(
                        "the stream exceeded {limit} bytes after {} items (`Limits::aggregated_bytes`): ask for less",
                        self.count
                    );
                    return Err(failure::from_message(cx, &message));
                }
                if let Err(error) = reservation.try_grow_to(array.capacity()) {
                    let message = format!("the stream stopped after {} items: {error}", self.count);
                    return Err(failure::from_message(cx, &message));
                }
                0
            }
        };
        self.count += 1;
        cx.progress_state().set_items_sent(self.count);
        Ok(self.count == 1 || buffered_bytes >= MAX_BATCH_BYTES)
    }

    /// Reports the count of items as progress.
    fn report(&mut self) {
        if self.cx.progress_token().is_some()
            && self.count > 0
            && self
                .reported_at
                .is_none_or(|instant| instant.elapsed() >= PROGRESS_INTERVAL)
        {
            self.reported_at = Some(Instant::now());
            self.cx.report_item_count();
        }
    }

    fn finish(&mut self) -> Outcome {
        self.follow_retry();
        self.reported_at = None;
        self.report();
        let writer = match &mut self.mode {
            Mode::Live { .. } => {
                let mut writer = structured(self.cx, b"[]");
                json::write_value(writer.meta(keys::COUNT), &self.count);
                writer
            }
            Mode::Aggregated(array, _) => {
                array.push(b']');
                if let Some(error) = super::tool::find_output_error(self.cx, array) {
                    return error;
                }
                structured(self.cx, array)
            }
        };
        Outcome(Ok(writer.finish()))
    }

    fn fail(&self, error: ErrorReport) -> Outcome {
        failure::from_stream_error(
            self.cx,
            error,
            matches!(self.mode, Mode::Live { .. }).then_some(self.count),
        )
    }
}
