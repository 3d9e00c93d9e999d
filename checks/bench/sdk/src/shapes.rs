//! Tools with constraints, rows and paced items.

use mcp_sdk::{Server, Stream, mcp_tool};
use workload::table::{Row, Status, Table};

/// Looks up a ticket.
#[mcp_tool]
async fn find(
    #[schemars(pattern(r"^[A-Z]{2,5}-\d{1,6}$"))] key: String,
    #[schemars(range(min = 1, max = 100))] limit: u32,
    status: Status,
    labels: Option<Vec<String>>,
) -> i64 {
    std::hint::black_box((key, status));
    i64::from(limit) + labels.map_or(0, |labels| labels.len() as i64)
}

/// Saves rows.
#[mcp_tool]
async fn save(rows: Vec<Row>) -> i64 {
    rows.len() as i64
}

/// Loads rows.
#[mcp_tool]
async fn load(to: u64) -> Table {
    workload::table::table(to)
}

/// Counts up from zero, one number at a time.
#[mcp_tool]
fn pace(to: u64) -> impl Stream<Item = u64> {
    workload::paced(to)
}

pub fn server() -> Server {
    Server::new("bench", "1.0.0")
        .tool(FindTool)
        .tool(SaveTool)
        .tool(LoadTool)
        .tool(PaceTool)
}
