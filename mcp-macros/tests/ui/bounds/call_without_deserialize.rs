use mcp_sdk::mcp_tool;

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Row;
#[mcp_tool]
fn a() -> Row {
    Row
}
fn call(client: mcp_sdk::Client) {
    let _ = client.a();
}

fn main() {}
