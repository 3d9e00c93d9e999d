use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a<T>(_value: T) {}

fn main() {}
