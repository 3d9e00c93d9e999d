use mcp_sdk::mcp_tool;

struct Calc;
impl Calc {
    #[mcp_tool]
    fn a(&self) {}
}

fn main() {}
