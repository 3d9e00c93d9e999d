use mcp_sdk::mcp_tool;

#[mcp_tool(timeout = "soon")]
fn a() {}
#[mcp_tool(rate_limit = "10")]
fn b() {}
#[mcp_tool(scopes = ["read write"])]
fn c() {}
#[mcp_tool(meta = 1)]
fn d() {}
#[mcp_tool(task(always))]
fn e() {}

fn main() {}
