//! The products of all branches, in SQLite.

use std::sync::{Arc, Mutex, PoisonError};

use mcp_sdk::types::RpcError;
use rusqlite::{Connection, Params};

pub(crate) struct Product {
    pub(crate) id: i64,
    pub(crate) title: String,
}

/// A connection, which clones share.
#[derive(Clone, Debug)]
pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub(crate) fn sample() -> rusqlite::Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(
            "CREATE TABLE products (id INTEGER PRIMARY KEY, branch TEXT NOT NULL, title TEXT NOT NULL);
             INSERT INTO products (branch, title) VALUES
                 ('north', 'Desk lamp'), ('north', 'Floor lamp'), ('north', 'Oil lamp'),
                 ('north', 'Bookcase'), ('north', 'Rug'), ('south', 'Lava lamp');",
        )?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// `query` selects an id and a title. SQLite blocks, so it runs off the runtime's threads.
    pub(crate) async fn select(
        &self,
        query: &'static str,
        params: impl Params + Send + 'static,
    ) -> Result<Vec<Product>, RpcError> {
        let connection = Arc::clone(&self.0);
        let rows = tokio::task::spawn_blocking(move || {
            let connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let mut statement = connection.prepare_cached(query)?;
            let rows = statement.query_map(params, |row| {
                Ok(Product {
                    id: row.get(0)?,
                    title: row.get(1)?,
                })
            })?;
            rows.collect::<rusqlite::Result<_>>()
        });
        let rows = rows
            .await
            .map_err(|error| RpcError::internal(error.to_string()))?;
        rows.map_err(|error| RpcError::internal(error.to_string()))
    }
}
