use mcp_sdk::mcp_tool;

#[mcp_tool]
unsafe fn a() {}

fn main() {}
