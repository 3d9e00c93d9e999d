use mcp_sdk::mcp_tool;

struct Calc;
#[mcp_tool]
impl Calc {
    #[mcp_tool]
    fn a(&mut self) {}
    #[mcp_tool]
    fn b(self) {}
}

fn main() {}
