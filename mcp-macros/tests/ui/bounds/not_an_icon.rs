use mcp_sdk::mcp_tool;

#[mcp_tool(icons = [1u8])]
fn a() {}

fn main() {}
