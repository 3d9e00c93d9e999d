use mcp_sdk::mcp_tool;

#[mcp_tool]
trait Calc<T> {
    fn a(&self);
}

fn main() {}
