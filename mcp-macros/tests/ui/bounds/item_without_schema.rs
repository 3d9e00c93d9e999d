use mcp_sdk::mcp_tool;

struct Row;
#[mcp_tool]
fn a() -> impl mcp_sdk::Stream<Item = Row> {
    futures::stream::empty()
}

fn main() {}
