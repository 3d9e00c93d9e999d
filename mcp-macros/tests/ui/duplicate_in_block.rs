use mcp_sdk::mcp_tool;

#[mcp_tool]
trait Calc {
    fn a(&self);
    #[mcp_tool(name = "a")]
    fn b(&self);
}

fn main() {}
