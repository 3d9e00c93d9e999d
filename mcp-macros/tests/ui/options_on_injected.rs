use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a(#[mcp(default)] _cx: &mcp_sdk::Context) {}

fn main() {}
