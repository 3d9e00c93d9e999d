use mcp_sdk::mcp_tool;

struct Calc;
#[mcp_tool]
impl Calc {
    fn a(&self) {}
}

fn main() {}
