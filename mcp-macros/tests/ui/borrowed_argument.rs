use mcp_sdk::mcp_tool;

#[mcp_tool]
fn a(_text: &str, _ids: &[u32], _path: &std::path::Path, _inner: Option<&str>) {}

fn main() {}
