//! Checks each message as the most specific type that its revision has for it.

use std::collections::BTreeSet;

use mcp_sdk::types::ProtocolVersion;
use serde_json::Value;

use crate::schemas::Schema;
use crate::tap::Transcript;

/// Our stream extension, which a peer opts into. Only its envelope is the protocol's.
const EXTENSION: &str = "notifications/rs.mcp-sdk/";

/// The optional methods that the SDK never sends: the experimental tasks of 2025-11-25, the notification
/// that a URL elicitation has ended, and pushed task statuses.
fn unused(version: ProtocolVersion) -> &'static [&'static str] {
    match version {
        ProtocolVersion::V2025_11_25 => &[
            "tasks/get",
            "tasks/result",
            "tasks/cancel",
            "tasks/list",
            "notifications/tasks/status",
            "notifications/elicitation/complete",
        ],
        ProtocolVersion::V2026_07_28 => &["notifications/tasks"],
        _ => &[],
    }
}

pub(crate) struct Validation<'a> {
    /// The revision's schema, and then those of its extensions.
    schemas: &'a [Schema],
    messages: usize,
    methods: BTreeSet<String>,
    codes: BTreeSet<i64>,
    violations: BTreeSet<String>,
}

impl<'a> Validation<'a> {
    pub(crate) fn new(schemas: &'a [Schema]) -> Self {
        Self {
            schemas,
            messages: 0,
            methods: BTreeSet::new(),
            codes: BTreeSet::new(),
            violations: BTreeSet::new(),
        }
    }

    pub(crate) fn validate(&mut self, transcript: &Transcript) {
        let Transcript {
            client,
            server,
            rejections,
        } = transcript;
        for (sent, other_side) in [
            (client, server),
            (server, client),
            (rejections, &Vec::new()),
        ] {
            for message in sent {
                self.messages += 1;
                self.expect("JSONRPCMessage", message, false);
                self.message(message, other_side);
            }
        }
    }

    fn message(&mut self, message: &Value, other_side: &[Value]) {
        if message.get("method").is_some() {
            self.call(message);
        } else if message.get("error").is_some() {
            self.error(message);
        } else if let Some(result) = message.get("result") {
            let is_request =
                |other: &&Value| other["id"] == message["id"] && other.get("method").is_some();
            match other_side.iter().find(is_request) {
                Some(request) => self.result(request, result),
                None => drop(
                    self.violations
                        .insert(format!("nothing asked for {message}")),
                ),
            }
        }
    }

    /// A request or a notification.
    fn call(&mut self, message: &Value) {
        let method = message["method"].as_str().unwrap_or_default();
        if method.starts_with(EXTENSION) {
            return;
        }
        self.methods.insert(method.to_owned());
        // The extension's schema does not add its keys to the types of the revision.
        let extended = method.starts_with("tasks/")
            || message["params"]["notifications"].get("taskIds").is_some();
        match self.definition(method) {
            Some(name) => self.expect(name, message, !extended),
            None => drop(
                self.violations
                    .insert(format!("the revision has no method {method}")),
            ),
        }
    }

    fn result(&mut self, request: &Value, result: &Value) {
        let requested = self.definition(request["method"].as_str().unwrap_or_default());
        let paired = requested.unwrap_or_default().replace("Request", "Result");
        let name = match result["resultType"].as_str() {
            Some("input_required") => "InputRequiredResult",
            Some("task") => "CreateTaskResult",
            _ if self.has(&paired) => &paired,
            _ => "EmptyResult",
        };
        self.expect(name, result, true);
        let input_requests = result["inputRequests"].as_object().into_iter().flatten();
        input_requests.for_each(|(_, question)| self.call(question));
        if name == "GetTaskResult" && result["status"] == "completed" {
            self.expect("CallToolResult", &result["result"], true);
        }
    }

    fn error(&mut self, message: &Value) {
        let code = message["error"]["code"].as_i64().unwrap_or_default();
        self.codes.insert(code);
        let (name, value) = match code {
            -32700 => ("ParseError", &message["error"]),
            -32600 => ("InvalidRequestError", &message["error"]),
            -32601 => ("MethodNotFoundError", &message["error"]),
            -32602 => ("InvalidParamsError", &message["error"]),
            -32603 => ("InternalError", &message["error"]),
            -32020 => ("HeaderMismatchError", message),
            -32021 => ("MissingRequiredClientCapabilityError", message),
            -32022 => ("UnsupportedProtocolVersionError", message),
            _ => return,
        };
        // Only 2026-07-28 has a type for each code, and only it has the last three codes.
        if self.has(name) || code > -32100 {
            self.expect(name, value, false);
        }
    }

    fn definition(&self, method: &str) -> Option<&'a str> {
        let found = self
            .schemas
            .iter()
            .find_map(|schema| schema.methods.get(method));
        found.map(String::as_str)
    }

    fn has(&self, name: &str) -> bool {
        self.schemas
            .iter()
            .any(|schema| schema.check(name, &Value::Null, false).is_some())
    }

    fn expect(&mut self, name: &str, value: &Value, closed: bool) {
        let outcome = self
            .schemas
            .iter()
            .find_map(|schema| schema.check(name, value, closed));
        if let Err(why) = outcome.unwrap_or(Err("the revision has no such type".to_owned())) {
            self.violations
                .insert(format!("not a {name}: {value}\n{why}"));
        }
    }

    /// Prints the counts and the violations, and returns the number of violations. A method that was never
    /// sent is one, since nothing was shown about it.
    pub(crate) fn report(mut self, version: ProtocolVersion) -> usize {
        for method in self.schemas.iter().flat_map(|schema| schema.methods.keys()) {
            if !unused(version).contains(&method.as_str()) && !self.methods.contains(method) {
                self.violations.insert(format!("{method} was never sent"));
            }
        }
        println!(
            "{version}: {} messages of {} methods and {} error codes, {} faults",
            self.messages,
            self.methods.len(),
            self.codes.len(),
            self.violations.len()
        );
        self.violations
            .iter()
            .for_each(|violation| println!("  {violation}"));
        self.violations.len()
    }
}
