//! Reads the items of a streaming call, and checks their order and count without decoding them.

use mcp_protocol::method::Method;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::operation::{Operation, OperationEvent};
use super::task;
use crate::client::codec::decode::{RawResult, structured};
use crate::client::codec::memory;
use crate::client::codec::notification::StreamedItem;
use crate::client::codec::parse::ElementCursor;
use crate::client::codec::reply::Reply;
use crate::client::error::ClientError;

pub(crate) enum ItemStep {
    /// The tool has returned its stream or its result, and no item is available yet.
    Opened,
    Item(StreamedItem),
    /// An `isError` result.
    Failed(Reply),
    End,
}

pub(crate) struct ItemReader {
    operation: Operation,
    seen: u64,
    /// The result's array and the position in it, once the result has arrived.
    rest: Option<(String, ElementCursor)>,
}

/// The text of a JSON array.
struct ArrayText(Box<str>);

impl<'de> Deserialize<'de> for ArrayText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        if !text.starts_with('[') {
            return Err(serde::de::Error::custom("expected a sequence"));
        }
        Ok(Self(text))
    }
}

impl ItemReader {
    pub(crate) fn new(operation: Operation) -> Box<Self> {
        Box::new(Self {
            operation,
            seen: 0,
            rest: None,
        })
    }

    /// Returns the next step if it is available without waiting.
    pub(crate) fn ready(&mut self) -> Option<Result<ItemStep, ClientError>> {
        if let Some((array, cursor)) = &mut self.rest {
            let item = cursor
                .next(array)
                .map(|json| StreamedItem::new(self.seen, json.to_owned()));
            return Some(item.map_or(Ok(ItemStep::End), |item| self.admit(item)));
        }
        let item = self.operation.ready_item()?;
        Some(self.admit(item))
    }

    /// Waits for a step, after [`Self::ready`] had none.
    pub(crate) async fn next(&mut self) -> Result<ItemStep, ClientError> {
        loop {
            match self.operation.next().await? {
                OperationEvent::Notification(notification)
                    if notification.is(Method::StreamOpen) =>
                {
                    return Ok(ItemStep::Opened);
                }
                OperationEvent::Notification(notification) => {
                    if let Some(item) = notification.into_item() {
                        return self.admit(item);
                    }
                }
                OperationEvent::Reply(reply) => {
                    let reply = task::await_final_result(&self.operation.connection, reply).await?;
                    return self.finish(reply);
                }
            }
        }
    }

    fn admit(&mut self, item: StreamedItem) -> Result<ItemStep, ClientError> {
        if item.seq != self.seen {
            return Err(ClientError::Protocol(format!(
                "expected item {} of the stream, but got item {}",
                self.seen, item.seq
            )));
        }
        let limit = self
            .operation
            .connection
            .services
            .settings
            .max_decoded_bytes;
        if self.operation.request.has_untyped_items && !memory::is_within_limit(item.json(), limit)
        {
            return Err(ClientError::decoded_size_exceeded(limit));
        }
        self.seen += 1;
        Ok(ItemStep::Item(item))
    }

    /// If the result has a count, all items were sent live. Otherwise it contains the complete
    /// array, a prefix of which may have been sent live.
    fn finish(&mut self, reply: Reply) -> Result<ItemStep, ClientError> {
        let mismatch = |count: u64| {
            ClientError::Protocol(format!(
                "the result counts {count} items, but {} arrived; a gateway may be dropping \
                 notifications or `_meta` that notification does not know",
                self.seen
            ))
        };
        let mut cursor = ElementCursor::default();
        let array = match reply.count {
            Some(count) if count != self.seen => return Err(mismatch(count)),
            _ if reply.is_error => return Ok(ItemStep::Failed(reply)),
            Some(_) => String::new(),
            None => {
                let ArrayText(array) = structured(&RawResult(&reply))?;
                if let Some(length) = (0..self.seen).find(|_| cursor.next(&array).is_none()) {
                    return Err(mismatch(length));
                }
                array.into()
            }
        };
        self.rest = Some((array, cursor));
        Ok(ItemStep::Opened)
    }
}
