use mcp_sdk::mcp_tool;

struct Row;
#[mcp_tool]
fn a() -> Row {
    Row
}

fn main() {}
