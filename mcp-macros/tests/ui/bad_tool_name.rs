use mcp_sdk::mcp_tool;

#[mcp_tool(name = "two words")]
fn a() {}

fn main() {}
