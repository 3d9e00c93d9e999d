use mcp_sdk::mcp_tool;

trait Api {
    fn a(&self);
}
struct Calc;
#[mcp_tool]
impl Api for Calc {
    fn a(&self) {}
}

fn main() {}
