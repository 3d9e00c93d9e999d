struct Row;
#[mcp_sdk::mcp_prompt]
fn a() -> u8 {
    0
}
#[mcp_sdk::mcp_resource(uri = "a://")]
fn b() -> Row {
    Row
}

fn main() {}
