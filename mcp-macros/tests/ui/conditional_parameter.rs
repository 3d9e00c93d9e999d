use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a(#[cfg(unix)] _n: u8) {}

fn main() {}
