//! The tools of a source, and its prompts and resources.

use mcp_codegen::ToolList;
use mcp_sdk::client::{Listing, SkippedEntry};
use mcp_sdk::types::{RpcError, Tool};
use mcp_sdk::{CallError, Client};
use serde_json::json;

use crate::connect::{ConnectedClient, Purpose, connect};
use crate::failure::{Failure, Outcome};
use crate::input_file::{in_file, read};
use crate::source::{Options, Source, host_config};
use crate::terminal::{self, text};

pub(crate) async fn load_tools(source: Source, options: &Options) -> Outcome<ToolList> {
    match source {
        Source::Server(server) => {
            fetch_tools(&connect(server, options, Purpose::List).await?).await
        }
        Source::File(path) => {
            let bytes = read(&path)?;
            let list = ToolList::from_slice(&bytes).map_err(|error| {
                host_config::mistaken(&bytes, &path).unwrap_or_else(|| in_file(&path, error))
            })?;
            if list.is_partial() {
                terminal::warning(&format!(
                    "{} has a `nextCursor`, so it is one page of a longer list",
                    path.display()
                ));
            }
            Ok(list)
        }
    }
}

/// Warns of each tool that is skipped.
pub(crate) async fn fetch_tools(client: &ConnectedClient) -> Outcome<ToolList> {
    let (list, unreadable) = fetch_tool_listing(client).await?;
    unreadable.iter().for_each(warn_of_skipped);
    Ok(list)
}

/// A server's tools, and the entries of its list that are not valid tool definitions.
pub(crate) async fn fetch_tool_listing(
    client: &ConnectedClient,
) -> Outcome<(ToolList, Vec<SkippedEntry>)> {
    let mut listing: Listing<Tool> = match client.connection().capabilities().tools {
        Some(_) => client.tools().listing().await?,
        None => Listing::default(),
    };
    listing
        .entries
        .retain(|tool| client.tool_filter.allows(&tool.name));
    let (unusable, unreadable): (Vec<_>, Vec<_>) = (listing.skipped.into_iter())
        .partition(|entry| serde_json::from_str::<Tool>(entry.json()).is_ok());
    unusable.iter().for_each(warn_of_skipped);
    let list = ToolList::new(listing.entries)
        .map_err(|error| Failure::usage(format!("in the server's tools, {error}")))?;
    Ok((list, unreadable))
}

fn warn_of_skipped(entry: &SkippedEntry) {
    terminal::warning(&text::escape_line(&format!("skipping a tool, {entry}")));
}

/// As [`load_tools`], with a server's prompts, resources and templates too.
pub(crate) async fn load_snapshot(source: Source, options: &Options) -> Outcome<ToolList> {
    let Source::Server(server) = source else {
        return load_tools(source, options).await;
    };
    let client = connect(server, options, Purpose::List).await?;
    fetch_snapshot(&fetch_tools(&client).await?, &client).await
}

/// `tools` with the server's prompts, resources and templates.
pub(crate) async fn fetch_snapshot(tools: &ToolList, client: &Client) -> Outcome<ToolList> {
    let mut snapshot = json!(tools);
    let capabilities = client.connection().capabilities();
    if capabilities.prompts.is_some() {
        snapshot["prompts"] = json!(empty_if_unsupported(client.prompts().list().await)?);
    }
    if capabilities.resources.is_some() {
        snapshot["resources"] = json!(empty_if_unsupported(client.resources().list().await)?);
        snapshot["resourceTemplates"] =
            json!(empty_if_unsupported(client.resources().templates().await)?);
    }
    Ok(ToolList::new(snapshot)?)
}

/// Treats "method not found" as an empty list: servers declare a capability without all its lists.
pub(crate) fn empty_if_unsupported<T>(list: Result<Vec<T>, CallError>) -> Outcome<Vec<T>> {
    match list {
        Err(CallError::Rpc(error)) if error.code == RpcError::METHOD_NOT_FOUND => Ok(Vec::new()),
        list => Ok(list?),
    }
}
