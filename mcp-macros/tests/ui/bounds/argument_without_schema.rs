use mcp_sdk::mcp_tool;

#[derive(serde::Deserialize)]
struct Address;
#[mcp_tool]
fn a(_to: Address) {}

fn main() {}
