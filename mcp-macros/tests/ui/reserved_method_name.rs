use mcp_sdk::mcp_tool;

#[mcp_tool]
fn connection() {}
#[mcp_tool]
fn prompts() {}
#[mcp_tool]
fn resources() {}
#[mcp_tool]
fn tasks() {}
#[mcp_tool]
fn tools() {}
#[mcp_tool]
fn clone() {}
#[mcp_tool]
fn into() {}
#[mcp_tool]
fn try_into() {}

fn main() {}
