use mcp_sdk::mcp_tool;

#[mcp_tool(name = "a", name = "b")]
fn a() {}

fn main() {}
