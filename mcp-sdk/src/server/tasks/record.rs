//! The stored form of a task. It is authoritative: any replica responds from it and changes it.

use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use mcp_types::{JsonObject, RpcError, TaskStatus};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::handler::call::input_requests::InputResponses;
use crate::handler::outcome::ResultWriter;
use crate::runtime::{to_millis, unix_millis};
use crate::server::state::cluster::Cluster;
use mcp_protocol::json;
use mcp_store::{Kind, StoreError};

const FORMAT: u8 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TaskRecord {
    format: u8,
    pub(super) owner: String,
    /// The replica that runs it.
    pub(super) replica: String,
    pub(super) status: TaskStatus,
    pub(super) status_message: Option<String>,
    /// Milliseconds since 1970.
    created: u64,
    updated: u64,
    /// The input requests that await the client's response.
    #[serde(rename = "questions")]
    pub(super) input_requests: JsonObject,
    /// The responses that the runner has not yet read.
    #[serde(rename = "answers")]
    pub(super) input_responses: InputResponses,
    pub(super) result: Option<Box<RawValue>>,
    pub(super) error: Option<RpcError>,
}

impl TaskRecord {
    pub(super) fn new(owner: String, replica: &str) -> Self {
        let now = unix_millis();
        Self {
            format: FORMAT,
            owner,
            replica: replica.to_owned(),
            status: TaskStatus::Working,
            status_message: None,
            created: now,
            updated: now,
            input_requests: JsonObject::new(),
            input_responses: InputResponses::new(),
            result: None,
            error: None,
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        let record = json::parse(bytes).filter(|record: &Self| record.format == FORMAT);
        record.ok_or_else(|| {
            StoreError::new("a task record is in a format that this release cannot read")
        })
    }

    fn encode(&self) -> Bytes {
        json::to_vec(self).into_boxed_slice().into()
    }

    pub(super) fn is_terminal(&self) -> bool {
        !matches!(self.status, TaskStatus::Working | TaskStatus::InputRequired)
    }

    /// Sets the pending input requests, and the status that they imply.
    pub(super) fn set_input_requests(&mut self, requests: JsonObject) {
        self.status = if requests.is_empty() {
            TaskStatus::Working
        } else {
            TaskStatus::InputRequired
        };
        self.input_requests = requests;
    }

    pub(super) fn end(&mut self, status: TaskStatus) {
        (self.status, self.status_message) = (status, None);
        self.input_requests.clear();
        self.input_responses.clear();
    }

    pub(super) fn fail(&mut self, error: RpcError) {
        self.end(TaskStatus::Failed);
        self.status_message = Some(error.message.clone());
        self.error = Some(error);
    }

    pub(super) async fn save(&self, cluster: &Cluster, id: &str) -> Result<(), StoreError> {
        cluster
            .store
            .put(Kind::Task, id, self.encode(), cluster.limits.task_retention)
            .await
    }

    /// Reads a task and applies `change` by compare-and-swap, unless its status is terminal.
    /// Returns the record that is then stored.
    pub(super) async fn update(
        cluster: &Cluster,
        id: &str,
        renew: Option<Duration>,
        change: impl Fn(&mut Self),
    ) -> Result<Option<Self>, StoreError> {
        loop {
            let Some(old) = cluster.store.get(Kind::Task, id, renew).await? else {
                return Ok(None);
            };
            let mut record = Self::decode(&old)?;
            if record.is_terminal() {
                return Ok(Some(record));
            }
            change(&mut record);
            if record.encode() == old {
                return Ok(Some(record));
            }
            record.updated = unix_millis();
            if cluster
                .store
                .replace(
                    Kind::Task,
                    id,
                    old,
                    record.encode(),
                    cluster.limits.task_retention,
                )
                .await?
            {
                return Ok(Some(record));
            }
        }
    }

    /// Writes the task's fields in the protocol's format.
    pub(super) fn write_fields(&self, writer: &mut ResultWriter<'_>, id: &str, cluster: &Cluster) {
        let age = if self.is_terminal() {
            self.updated
        } else {
            unix_millis()
        }
        .saturating_sub(self.created);
        json::write_value(writer.field("taskId"), id);
        json::write_value(writer.field("status"), &self.status);
        json::write_value(writer.field("createdAt"), &format_timestamp(self.created));
        json::write_value(
            writer.field("lastUpdatedAt"),
            &format_timestamp(self.updated),
        );
        json::write_value(
            writer.field("ttlMs"),
            &age.saturating_add(to_millis(cluster.limits.task_retention)),
        );
        // The end of a short task is noticed soon, and a long one needs few polls.
        json::write_value(writer.field("pollIntervalMs"), &(age / 4).clamp(50, 2000));
        if let Some(message) = &self.status_message {
            json::write_value(writer.field("statusMessage"), message);
        }
        if !self.input_requests.is_empty() {
            json::write_value(writer.field("inputRequests"), &self.input_requests);
        }
        if let Some(result) = &self.result {
            json::write_value(writer.field("result"), result);
        }
        if let Some(error) = &self.error {
            json::write_value(writer.field("error"), error);
        }
    }
}

/// Formats milliseconds since 1970 as RFC 3339, which ends with the year 9999.
fn format_timestamp(millis: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(millis.min(253_402_300_799_999));
    humantime::format_rfc3339_millis(time).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_round_trips() {
        let stored = r#"{"format":1,"owner":"0::ada","replica":"0123456789abcdef","status":"input_required","statusMessage":"half way","created":1,"updated":2,"questions":{"a":{"method":"roots/list"}},"answers":{"b":{"roots":[]}},"result":{"content":[]},"error":{"code":-32603,"message":"no"}}"#;
        let record = TaskRecord::decode(stored.as_bytes()).unwrap();
        assert_eq!(record.status, TaskStatus::InputRequired);
        assert_eq!(record.encode(), stored);
    }

    #[test]
    fn timestamps_follow_the_calendar() {
        assert_eq!(format_timestamp(0), "1970-01-01T00:00:00.000Z");
        assert_eq!(
            format_timestamp(951_868_799_999),
            "2000-02-29T23:59:59.999Z"
        );
        assert_eq!(
            format_timestamp(1_798_761_599_000),
            "2026-12-31T23:59:59.000Z"
        );
        assert_eq!(
            format_timestamp(4_107_542_400_000),
            "2100-03-01T00:00:00.000Z"
        );
    }
}
