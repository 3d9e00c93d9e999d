use mcp_sdk::mcp_tool;

struct Calc;
#[mcp_tool]
impl Calc {
    #[mcp_tool]
    #[mcp_prompt]
    fn a(&self) {}
}

fn main() {}
