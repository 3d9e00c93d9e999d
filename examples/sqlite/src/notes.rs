//! The tools.

use std::sync::{Arc, Mutex};

use futures::{Stream, TryStreamExt, stream};
use mcp_sdk::{Context, mcp_tool};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Note {
    id: i64,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    /// Delete them for good.
    confirm: bool,
}

pub(crate) struct Notes(Arc<Mutex<Connection>>);

#[mcp_tool]
impl Notes {
    pub(crate) fn open(file: &str) -> rusqlite::Result<Self> {
        let db = Connection::open(file)?;
        db.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL)", ())?;
        Ok(Self(Arc::new(Mutex::new(db))))
    }

    /// Saves a note, and returns its id.
    #[mcp_tool(destructive = false)]
    async fn add(
        &self,
        #[schemars(length(min = 1, max = 10_000))] text: String,
    ) -> Result<i64, Error> {
        self.query(|db| {
            db.query_row(
                "INSERT INTO notes (text) VALUES (?) RETURNING id",
                [text],
                |row| row.get(0),
            )
        })
        .await
    }

    /// Lists the notes that contain some text, oldest first.
    #[mcp_tool(read_only)]
    fn search(&self, #[mcp(default)] text: String) -> impl Stream<Item = Result<Note, Error>> {
        // A page at a time, so that a slow reader holds no lock on the database.
        let pages = stream::try_unfold(0, move |after| self.page(text.clone(), after));
        pages
            .map_ok(|page| stream::iter(page.into_iter().map(Ok)))
            .try_flatten()
    }

    /// Deletes the notes that contain some text, once the user agrees. Returns how many.
    #[mcp_tool(destructive)]
    async fn delete(
        &self,
        cx: &Context,
        #[schemars(length(min = 1))] text: String,
    ) -> Result<usize, Error> {
        let (sql, pattern) = (
            "SELECT count(*), max(id) FROM notes WHERE instr(text, ?)",
            text.clone(),
        );
        let (count, newest): (i64, Option<i64>) = self
            .query(|db| db.query_row(sql, [pattern], |row| row.try_into()))
            .await?;
        if count == 0
            || !cx
                .elicit::<Confirmation>("sure", format!("Delete {count} notes?"))
                .await?
                .confirm
        {
            return Ok(0);
        }
        // A note that was added meanwhile was not agreed to.
        self.query(move |db| {
            db.execute(
                "DELETE FROM notes WHERE instr(text, ?) AND id <= ?",
                (text, newest),
            )
        })
        .await
    }

    /// The notes after the id `after`, and the last id among them.
    async fn page(&self, text: String, after: i64) -> Result<Option<(Vec<Note>, i64)>, Error> {
        let read = move |db: &Connection| {
            let mut select = db.prepare_cached(
                "SELECT id, text FROM notes WHERE id > ? AND instr(text, ?) ORDER BY id LIMIT 100",
            )?;
            select
                .query_map((after, text), |row| {
                    Ok(Note {
                        id: row.get(0)?,
                        text: row.get(1)?,
                    })
                })?
                .collect()
        };
        let page: Vec<Note> = self.query(read).await?;
        Ok(page.last().map(|last| last.id).map(|last| (page, last)))
    }

    /// Runs SQL off the async runtime.
    async fn query<T: Send + 'static>(
        &self,
        run: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let db = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || {
            Ok(run(&*db.lock().map_err(|error| error.to_string())?)?)
        })
        .await?
    }
}
