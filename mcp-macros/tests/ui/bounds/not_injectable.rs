use mcp_sdk::mcp_tool;

struct Db;
#[mcp_tool]
fn a(_db: &Db) {}

fn main() {}
