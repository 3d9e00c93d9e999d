use mcp_sdk::mcp_tool;

struct Oops;
#[mcp_tool]
fn a() -> Result<u8, Oops> {
    Err(Oops)
}

fn main() {}
