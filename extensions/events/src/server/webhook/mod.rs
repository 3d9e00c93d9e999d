//! Delivery by webhook. Any replica accepts a subscription and stores it. For each event type, the
//! replica that holds its lease sends the deliveries.

mod address;
pub(super) mod methods;
mod migration;
mod record;
pub(super) mod sender;
pub(crate) mod settings;
mod storage;
pub(super) mod supervisor;
mod worker;
