use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a(#[mcp(header = "a b")] _x: u8, #[mcp(header = "Zone")] _y: u8, #[mcp(header = "zone")] _z: u8) {}

fn main() {}
