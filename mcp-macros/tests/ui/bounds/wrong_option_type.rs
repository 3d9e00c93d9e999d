use mcp_sdk::{mcp_prompt, mcp_tool};

const SECONDS: u64 = 3;

#[mcp_tool(timeout = SECONDS)]
fn a() {}

fn cities(_typed: String) -> Vec<String> {
    Vec::new()
}

#[mcp_prompt]
fn b(#[mcp(complete = cities)] city: String) -> String {
    city
}

fn main() {}
