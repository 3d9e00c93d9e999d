use mcp_sdk::mcp_tool;

#[mcp_tool]
struct Calc;

fn main() {}
