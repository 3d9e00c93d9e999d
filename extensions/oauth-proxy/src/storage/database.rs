//! The records of a single server, in an embedded database.

use std::fs::{DirBuilder, File};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mcp_sdk::store::StoreError;
use redb::{ReadableTable, Table, TableDefinition};

use crate::crypto::get_unix_time;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
/// A record's expiry in seconds since 1970, and its bytes.
type Row = (u64, &'static [u8]);

/// The name has the version of the file's layout.
const RECORDS: TableDefinition<'_, &str, Row> = TableDefinition::new("records-1");
const CACHE_BYTES: usize = 16 * 1024 * 1024;

#[derive(Clone)]
pub(crate) struct Database {
    file: Arc<redb::Database>,
    namespace: Arc<str>,
}

impl Database {
    /// Opens or creates the file, which only its owner may read, and locks it against other processes.
    pub(crate) fn open(path: &Path, namespace: &str) -> Result<Self, BoxError> {
        let (mut directory_builder, mut options) = (DirBuilder::new(), File::options());
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut directory_builder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        directory_builder
            .recursive(true)
            .create(path.with_file_name(""))?;
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let mut builder = redb::Builder::new();
        builder
            .set_cache_size(CACHE_BYTES)
            .create_with_file_format_v3(true);
        let database = Self {
            file: Arc::new(builder.create_file(file)?),
            namespace: namespace.into(),
        };
        database.write_blocking(|_| Ok(()))?;
        Ok(database)
    }

    /// Reads on the calling thread, because the pages of live grants are cached.
    pub(super) fn get(&self, key: &str) -> Result<Option<Bytes>, StoreError> {
        let read = || {
            read_live_record(
                &self.file.begin_read()?.open_table(RECORDS)?,
                &self.qualify_key(key),
            )
        };
        read().map_err(StoreError::new)
    }

    pub(super) async fn replace(
        &self,
        key: &str,
        expected: Option<Bytes>,
        new: Vec<u8>,
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let key = self.qualify_key(key);
        self.write(move |table| {
            let is_unchanged = read_live_record(table, &key)? == expected;
            if is_unchanged {
                table.insert(
                    key.as_str(),
                    (get_unix_time().saturating_add(ttl.as_secs()), &new[..]),
                )?;
            }
            Ok(is_unchanged)
        })
        .await
    }

    pub(super) async fn delete(&self, key: &str) -> Result<(), StoreError> {
        let key = self.qualify_key(key);
        self.write(move |table| Ok(table.remove(key.as_str()).map(drop)?))
            .await
    }

    pub(crate) async fn delete_expired(&self) -> Result<(), StoreError> {
        let now = get_unix_time();
        self.write(move |table| Ok(table.retain(|_, (expires_at, _)| expires_at > now)?))
            .await
    }

    fn qualify_key(&self, key: &str) -> String {
        format!("{}:{key}", self.namespace)
    }

    async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Table<'_, &str, Row>) -> Result<T, BoxError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let database = self.clone();
        let result = tokio::task::spawn_blocking(move || database.write_blocking(change)).await;
        result.map_err(StoreError::new)?.map_err(StoreError::new)
    }

    fn write_blocking<T>(
        &self,
        change: impl FnOnce(&mut Table<'_, &str, Row>) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let transaction = self.file.begin_write()?;
        let result = change(&mut transaction.open_table(RECORDS)?)?;
        transaction.commit()?;
        Ok(result)
    }
}

fn read_live_record(
    table: &impl ReadableTable<&'static str, Row>,
    key: &str,
) -> Result<Option<Bytes>, BoxError> {
    Ok(table.get(key)?.and_then(|row| {
        let (expires_at, bytes) = row.value();
        (expires_at > get_unix_time()).then(|| Bytes::copy_from_slice(bytes))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_expired_record_is_absent_and_is_deleted() {
        let directory = tempfile::tempdir().unwrap();
        let database = Database::open(&directory.path().join("state/grants.redb"), "n").unwrap();
        for (key, seconds) in [("expired", 0), ("live", 60)] {
            assert!(
                database
                    .replace(key, None, vec![1], Duration::from_secs(seconds))
                    .await
                    .unwrap()
            );
        }
        assert_eq!(database.get("expired").unwrap(), None);
        assert!(
            !database
                .replace("live", None, vec![2], Duration::ZERO)
                .await
                .unwrap()
        );
        database.delete_expired().await.unwrap();
        // The table's name and types are version 1 of the layout.
        let layout = TableDefinition::<&str, (u64, &[u8])>::new("records-1");
        let table = database
            .file
            .begin_read()
            .unwrap()
            .open_table(layout)
            .unwrap();
        assert!(table.get("n:expired").unwrap().is_none());
        assert_eq!(table.get("n:live").unwrap().unwrap().value().1, [1]);
    }
}
