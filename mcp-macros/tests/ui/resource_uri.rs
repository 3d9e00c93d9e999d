#[mcp_sdk::mcp_resource]
fn a() {}
#[mcp_sdk::mcp_resource(uri = "a://{id")]
fn b() {}
#[mcp_sdk::mcp_resource(uri = "a://{id}")]
fn c(_key: u8) {}

fn main() {}
