//! A shop that is built on each extension point of the SDK, with one module for each.

pub mod branch;
pub mod database;
mod products;
pub mod search;
#[cfg(unix)]
pub mod socket;
pub mod warehouse;

use mcp_sdk::Server;
use mcp_sdk::server::Mount;

/// The shop's server.
pub fn server() -> rusqlite::Result<Server> {
    let database = database::Database::sample()?;
    let warehouse = Mount::new(warehouse::server())
        .prefix("stock_")
        .rename("discard", "write_off")
        .filter(|item| item.name() != "unlock");
    Ok(Server::new("shop", env!("CARGO_PKG_VERSION"))
        .state(database.clone())
        .middleware(branch::ReadBranch)
        .extension(search::server_extension())
        .resource_provider(products::Products(database))
        .mount(warehouse))
}
