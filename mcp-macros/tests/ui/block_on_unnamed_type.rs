use mcp_sdk::mcp_tool;

trait Api {}
#[mcp_tool]
impl dyn Api {
    #[mcp_tool]
    fn a(&self) {}
}

fn main() {}
