use mcp_sdk::mcp_tool;

#[mcp_tool(readonly)]
fn a(/** Docs are stripped beside an error too. */ _n: u8) {}

#[mcp_tool]
fn b(#[mcp(complete = names)] _n: u8) {}

fn main() {}
