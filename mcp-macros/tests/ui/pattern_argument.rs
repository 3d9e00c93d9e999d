use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a((_x, _y): (u8, u8)) {}

fn main() {}
