//! A mock of a third-party server, so that the example runs with only Rust. It shares no type with
//! the client, and works on plain JSON.

use std::error::Error;
use std::future::ready;

use mcp_sdk::Server;
use mcp_sdk::serde_json::{self, Value, json};
use mcp_sdk::server::ToolHandler;
use mcp_sdk::types::{CallToolResult, ContentBlock, ListToolsResult};

const BOOKS: [(&str, u16); 3] = [
    ("Dracula", 1897),
    ("The Time Machine", 1895),
    ("The Woman in White", 1860),
];

pub(crate) fn server() -> Result<Server, Box<dyn Error>> {
    let list: ListToolsResult = serde_json::from_str(include_str!("../tools.json"))?;
    let mut server = Server::new("library", "1.0.0");
    for tool in list.tools {
        let run = if tool.name == "find-books" {
            find
        } else {
            borrow
        };
        server = server.tool(ToolHandler::new(tool, move |_, arguments| {
            ready(run(&json!(arguments)).map(|result| {
                let text = ContentBlock::text(result.to_string());
                CallToolResult::new(vec![text]).with_structured_content(result)
            }))
        })?);
    }
    Ok(server)
}

fn find(arguments: &Value) -> Result<Value, String> {
    let words = arguments["titleWords"]
        .as_str()
        .unwrap_or_default()
        .to_lowercase();
    let mut books = BOOKS.to_vec();
    books.retain(|(title, _)| title.to_lowercase().contains(&words));
    if arguments["sortBy"] == "year" {
        books.sort_by_key(|(_, year)| *year);
    }
    let books = books
        .iter()
        .map(|(title, year)| json!({ "title": title, "year": year }));
    Ok(json!({ "books": books.collect::<Value>() }))
}

fn borrow(arguments: &Value) -> Result<Value, String> {
    if !BOOKS.iter().any(|(title, _)| arguments["title"] == *title) {
        return Err(format!("there is no book {}", arguments["title"]));
    }
    Ok(json!({ "dueInDays": arguments["weeks"].as_u64().unwrap_or(1) * 7 }))
}
