use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a() -> impl Iterator<Item = u8> {
    0..3
}

fn main() {}
