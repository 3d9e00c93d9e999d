use mcp_sdk::mcp_tool;

#[mcp_tool]
trait Calc {
    fn a() -> u8;
}

fn main() {}
