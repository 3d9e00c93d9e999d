use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a(#[serde(default)] _n: u8) {}

fn main() {}
