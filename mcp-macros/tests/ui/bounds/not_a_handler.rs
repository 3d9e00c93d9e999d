use mcp_sdk::{Server, mcp_tool};

#[mcp_tool]
fn add() {}

struct Calc;

#[mcp_tool]
impl Calc {
    #[mcp_tool]
    fn sum(&self) {}
}

fn main() {
    let _ = Server::new("calc", "1").tool(add);
    let _ = Server::new("calc", "1").tool(Calc);
    let _ = Server::new("calc", "1").prompt(AddTool);
}
