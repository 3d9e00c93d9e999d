//! A provider: each product of the caller's branch is a resource, paged by the database.

use mcp_sdk::Context;
use mcp_sdk::server::{Page, ResourceHandler, ResourceProvider};
use mcp_sdk::types::{
    ReadResourceResult, Resource, ResourceContents, RpcError, TextResourceContents,
};

use crate::branch;
use crate::database::{Database, Product};

const PREFIX: &str = "shop://products/";
const PAGE: usize = 2;

pub(crate) struct Products(pub(crate) Database);

fn resource(product: &Product) -> Resource {
    Resource::new(format!("{PREFIX}{}", product.id), &product.title)
}

impl ResourceProvider for Products {
    async fn list(&self, cx: &Context, cursor: Option<&str>) -> Result<Page<Resource>, RpcError> {
        let after = cursor.map_or(Ok(0), str::parse::<i64>);
        let after =
            after.map_err(|_| RpcError::invalid_params("the cursor is not of this list"))?;
        let select =
            "SELECT id, title FROM products WHERE branch = ?1 AND id > ?2 ORDER BY id LIMIT ?3";
        let products = self
            .0
            .select(select, (branch::from_context(cx), after, PAGE))
            .await?;
        let next = products.get(PAGE - 1).map(|last| last.id.to_string());
        Ok(Page::new(products.iter().map(resource)).next_cursor(next))
    }

    async fn get(&self, cx: &Context, uri: &str) -> Result<Option<ResourceHandler>, RpcError> {
        let Some(id) = uri
            .strip_prefix(PREFIX)
            .and_then(|id| id.parse::<i64>().ok())
        else {
            return Ok(None);
        };
        // A client can name what was never listed to it, so the branch is checked here too.
        let select = "SELECT id, title FROM products WHERE branch = ?1 AND id = ?2";
        let Some(product) = self
            .0
            .select(select, (branch::from_context(cx), id))
            .await?
            .pop()
        else {
            return Ok(None);
        };
        let handler = ResourceHandler::new(resource(&product), move |cx| {
            let contents =
                ResourceContents::Text(TextResourceContents::new(cx.name(), &product.title));
            async { Ok::<_, RpcError>(ReadResourceResult::new(vec![contents])) }
        });
        handler
            .map(Some)
            .map_err(|error| RpcError::internal(error.to_string()))
    }
}
