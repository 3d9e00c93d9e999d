//! Expiring records with compare-and-swap, in the server's store or in a database file.

mod database;

use std::time::Duration;

use bytes::Bytes;
use mcp_sdk::store::{ExtensionRecords, StoreError};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::database::Database;
use crate::crypto::encode_json;

/// The first byte of each record. JSON follows it.
const FORMAT: u8 = 1;

pub(crate) enum Storage {
    Store(ExtensionRecords),
    File(Database),
}

/// A decoded record, with the bytes that a conditional write compares.
pub(crate) struct Stored<T> {
    pub(crate) value: T,
    pub(crate) bytes: Bytes,
}

impl Storage {
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<Option<Stored<T>>, StoreError> {
        let bytes = match self {
            Self::Store(records) => records.get(key).await?,
            Self::File(database) => database.get(key)?,
        };
        bytes.map(decode_record).transpose()
    }

    /// Writes `value` if the record still has the bytes `expected`, or is absent for `None`.
    pub(crate) async fn replace(
        &self,
        key: &str,
        expected: Option<&Bytes>,
        value: &impl Serialize,
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let new = [vec![FORMAT], encode_json(value)].concat();
        match self {
            Self::Store(records) => {
                let expected = expected.map(AsRef::as_ref);
                records
                    .compare_and_swap(key, expected, Some(&new), ttl)
                    .await
            }
            Self::File(database) => database.replace(key, expected.cloned(), new, ttl).await,
        }
    }

    pub(crate) async fn delete(&self, key: &str) -> Result<(), StoreError> {
        match self {
            Self::Store(records) => records.delete(key).await,
            Self::File(database) => database.delete(key).await,
        }
    }
}

/// A record that cannot be read is an outage and not a missing record, so it signs nobody out.
pub(crate) fn decode_record<T: DeserializeOwned>(bytes: Bytes) -> Result<Stored<T>, StoreError> {
    let Some((&FORMAT, json)) = bytes.split_first() else {
        let format = bytes.first();
        return Err(StoreError::new(format!(
            "an OAuth record has format {format:?}; this release reads format {FORMAT}"
        )));
    };
    let value = serde_json::from_slice(json).map_err(StoreError::new)?;
    Ok(Stored { value, bytes })
}
