//! Many servers as one. Start at [`Host`].

mod builder;
mod error;
mod member;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{Stream, stream};
use mcp_sdk::Client;
use mcp_sdk::types::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde_json::Value;
use tokio::sync::watch;

pub use self::builder::{Approval, HostBuilder};
pub use self::error::HostError;
use self::member::Member;
pub use self::member::Status;
use crate::model::{ToolCall, Toolset};

/// Many servers, with one list of tools.
///
/// Each server connects and reconnects independently. The tool `log` of the server `git` is
/// `git__log`. Clones share the connections, which close when the last clone is dropped.
///
/// ```
/// use mcp_host::{Host, Source};
/// use mcp_sdk::{Server, mcp_tool};
///
/// /// Adds two integers.
/// #[mcp_tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// #[tokio::main]
/// async fn main() -> Result<(), Box<dyn std::error::Error>> {
///     let calc = Source::new(|client| client.in_process(Server::new("calc", "1.0.0").tool(AddTool)));
///     let host = Host::builder().server("calc", calc).start();
///     assert_eq!(host.tools().await[0].name, "calc__add");
///     let sum = host.call("calc__add", serde_json::json!({"a": 1, "b": 2})).await?;
///     assert_eq!(sum.text(), "3");
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    members: BTreeMap<String, Member>,
    approve: Option<builder::Approve>,
    startup_wait: Duration,
    changed: watch::Receiver<()>,
}

impl Host {
    /// Starts a host with no servers.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// The tools of every server that is ready, in the order of the servers' names.
    ///
    /// This waits for a server's first connection only until
    /// [`startup_wait`](HostBuilder::startup_wait) after it started. A slower server's tools appear
    /// in a later list.
    pub async fn tools(&self) -> Vec<Tool> {
        let members = self.0.members.values();
        join_all(
            members
                .clone()
                .map(|member| member.wait_for_startup(self.0.startup_wait)),
        )
        .await;
        members.flat_map(Member::tools).collect()
    }

    /// Calls a tool by its name in [`tools`](Self::tools). This waits for no other server.
    ///
    /// `arguments` is a JSON object, or null for none. The result is unmodified, even if it has
    /// `is_error` set. Dropping the future cancels the call.
    pub async fn call(
        &self,
        name: &str,
        arguments: impl Into<Value>,
    ) -> Result<CallToolResult, HostError> {
        let unknown_tool = || HostError::UnknownTool(name.to_owned());
        let arguments = match arguments.into() {
            Value::Null => JsonObject::new(),
            Value::Object(arguments) => arguments,
            _ => {
                return Err(HostError::Refused(
                    "the arguments must be a JSON object".into(),
                ));
            }
        };
        let mut members = self.0.members.iter();
        let (server, member) = members
            .find(|(_, member)| name.starts_with(&member.prefix))
            .ok_or_else(unknown_tool)?;
        let ready = member.wait_until_ready(server).await?;
        let tool = ready.tools.get(name).ok_or_else(unknown_tool)?;
        if let Some(approve) = &self.0.approve {
            let approval = Approval {
                server: server.clone(),
                tool: tool.clone(),
                arguments: arguments.clone(),
            };
            approve(approval).await.map_err(HostError::Refused)?;
        }
        let result = ready.client.tools().call(&tool.name, arguments).await;
        result.map_err(|cause| {
            member.report_call_error(&cause);
            HostError::Call {
                server: server.clone(),
                cause,
            }
        })
    }

    /// Runs the tool calls in a model's `reply`, and returns the messages with their results. The
    /// list is empty if the model called no tool.
    ///
    /// The calls run in the model's order, each after the previous one has finished. They run
    /// concurrently only if every tool is annotated as read-only. Every failure becomes an error
    /// result, so that the model can read it and continue.
    pub async fn answer(&self, tools: &Toolset, reply: &Value) -> Vec<Value> {
        let calls = tools.calls(reply);
        let pending_results = calls.iter().map(|call| self.run_call(call));
        let mut results = Vec::with_capacity(calls.len());
        if calls.iter().all(|call| call.is_read_only) {
            results = join_all(pending_results).await;
        } else {
            for pending_result in pending_results {
                results.push(pending_result.await);
            }
        }
        tools.results(calls.iter().zip(&results))
    }

    async fn run_call(&self, call: &ToolCall) -> CallToolResult {
        let message = match call.arguments() {
            Ok(arguments) => match self.call(call.name(), arguments.clone()).await {
                Ok(result) => return result,
                Err(error) => error.to_string(),
            },
            Err(message) => message.to_owned(),
        };
        CallToolResult::new(vec![ContentBlock::text(message)]).with_is_error(true)
    }

    /// The state of each server, by name. This does not start any server.
    pub fn status(&self) -> BTreeMap<String, Status> {
        let members = self.0.members.iter();
        members
            .map(|(name, member)| (name.clone(), member.status()))
            .collect()
    }

    /// Yields an item whenever the tools or a server's status may have changed since the last one.
    pub fn changes(&self) -> impl Stream<Item = ()> + Send + Unpin + use<> {
        let mut changed = self.0.changed.clone();
        changed.mark_unchanged();
        Box::pin(stream::unfold(changed, |mut changed| async {
            changed.changed().await.ok().map(|()| ((), changed))
        }))
    }

    /// The client of one server, for its prompts, resources and typed calls. Neither the filters
    /// nor the approval apply to it.
    pub async fn client(&self, server: &str) -> Result<Client, HostError> {
        Ok(self
            .get_member(server)?
            .wait_until_ready(server)
            .await?
            .client
            .clone())
    }

    /// Reconnects to a server immediately, for example after its user has signed in.
    pub fn reconnect(&self, server: &str) -> Result<(), HostError> {
        self.get_member(server).map(Member::reconnect)
    }

    /// Ends every session and child process, and waits until they have ended.
    pub async fn close(&self) {
        join_all(self.0.members.values().map(Member::close)).await;
    }

    fn get_member(&self, server: &str) -> Result<&Member, HostError> {
        let member = self.0.members.get(server);
        member.ok_or_else(|| HostError::UnknownServer(server.to_owned()))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.status()).finish()
    }
}

impl HostBuilder {
    /// Starts connecting to each server, and returns immediately.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn start(self) -> Host {
        let (announce, changed) = watch::channel(());
        let members = self.servers.into_iter().map(|(name, source)| {
            let member = Member::start(&name, source, self.settings.clone(), announce.clone());
            (name, member)
        });
        Host(Arc::new(Shared {
            members: members.collect(),
            approve: self.approve,
            startup_wait: self.startup_wait,
            changed,
        }))
    }
}
