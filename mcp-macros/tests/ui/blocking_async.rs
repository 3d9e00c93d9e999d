use mcp_sdk::mcp_tool;

#[mcp_tool(blocking)]
async fn a() {}

fn main() {}
