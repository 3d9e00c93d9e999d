use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a(_n: u8, #[mcp(rename = "_n")] _m: u8) {}

fn main() {}
