//! A help desk. A client that depends on this gets `open_ticket` and `ticket_opened`, both typed.

use mcp_events::{EmitError, Events, EventsHandle, Webhooks, mcp_event};
use mcp_sdk::{Server, State, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How soon a ticket needs an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names are self-explanatory")]
pub enum Priority {
    Low,
    High,
}

/// A request for help.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    /// What is wrong, in one line.
    pub title: String,
    /// How soon it needs an answer.
    pub priority: Priority,
}

/// Somebody has opened a ticket.
#[mcp_event(name = "ticket.opened", title = "Ticket opened")]
pub fn ticket_opened(
    ticket: &Ticket,
    /// Only tickets of this priority.
    priority: Option<Priority>,
) -> bool {
    priority.is_none_or(|expected| expected == ticket.priority)
}

/// Opens a ticket.
#[mcp_tool]
pub async fn open_ticket(
    events: &State<EventsHandle>,
    /// What is wrong, in one line.
    title: String,
    /// How soon it needs an answer.
    priority: Priority,
) -> Result<Ticket, EmitError> {
    let ticket = Ticket { title, priority };
    events.emit(TicketOpenedEvent, &ticket).await?;
    Ok(ticket)
}

/// The server, with no store yet.
pub fn server(webhooks: Webhooks) -> Server {
    let events = Events::new().event(TicketOpenedEvent).webhooks(webhooks);
    Server::new("help-desk", env!("CARGO_PKG_VERSION"))
        .tool(OpenTicketTool)
        .extension(events)
}
