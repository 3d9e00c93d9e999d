struct Calc;
fn serve() {
    let _ = mcp_sdk::Server::new("calc", "1").tools(Calc);
}

fn main() {}
