//! The method table: the name, group and target of each core method. No other module has a method
//! name as a literal.

use mcp_types::ProtocolVersion;

/// The member of `params` that identifies the target of a request. `Mcp-Name` mirrors it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Name,
    Uri,
    TaskId,
}

impl Target {
    pub const fn key(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Uri => "uri",
            Self::TaskId => "taskId",
        }
    }
}

/// The feature that a method belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodGroup {
    /// The methods of every server, such as initialization, logging and cancellation.
    Base,
    Tools,
    Prompts,
    Resources,
    Completion,
    Tasks,
    /// Elicitation, sampling and roots, which a server requests from its client.
    InputRequests,
    /// This SDK's live items (see `docs/streaming.md`), which no schema lists.
    LiveItems,
}

macro_rules! methods {
    ($($variant:ident $name:literal $group:ident $($target:ident)?;)*) => {
        /// A request or notification of the protocol, of the tasks extension, or of this SDK.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Method {
            $($variant,)*
        }

        impl Method {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant,)*];

            /// `None` is a custom method, or one that does not exist.
            pub fn parse(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub const fn group(self) -> MethodGroup {
                match self {
                    $(Self::$variant => MethodGroup::$group,)*
                }
            }

            pub const fn target(self) -> Option<Target> {
                match self {
                    $(Self::$variant => methods!(@target $($target)?),)*
                }
            }
        }
    };
    (@target) => { None };
    (@target $target:ident) => { Some(Target::$target) };
}

methods! {
    Initialize          "initialize"                               Base;
    Discover            "server/discover"                          Base;
    Ping                "ping"                                     Base;
    SetLogLevel         "logging/setLevel"                         Base;
    Listen              "subscriptions/listen"                     Base;
    ListTools           "tools/list"                               Tools;
    CallTool            "tools/call"                               Tools Name;
    ListPrompts         "prompts/list"                             Prompts;
    GetPrompt           "prompts/get"                              Prompts Name;
    ListResources       "resources/list"                           Resources;
    ListTemplates       "resources/templates/list"                 Resources;
    ReadResource        "resources/read"                           Resources Uri;
    Subscribe           "resources/subscribe"                      Resources Uri;
    Unsubscribe         "resources/unsubscribe"                    Resources Uri;
    Complete            "completion/complete"                      Completion;
    GetTask             "tasks/get"                                Tasks TaskId;
    UpdateTask          "tasks/update"                             Tasks TaskId;
    CancelTask          "tasks/cancel"                             Tasks TaskId;
    Elicit              "elicitation/create"                       InputRequests;
    Sample              "sampling/createMessage"                   InputRequests;
    ListRoots           "roots/list"                               InputRequests;

    Initialized         "notifications/initialized"                Base;
    Cancelled           "notifications/cancelled"                  Base;
    Progress            "notifications/progress"                   Base;
    Log                 "notifications/message"                    Base;
    ListenAcknowledged  "notifications/subscriptions/acknowledged" Base;
    ToolsChanged        "notifications/tools/list_changed"         Tools;
    PromptsChanged      "notifications/prompts/list_changed"       Prompts;
    ResourcesChanged    "notifications/resources/list_changed"     Resources;
    ResourceUpdated     "notifications/resources/updated"          Resources;
    TaskChanged         "notifications/tasks"                      Tasks;
    ElicitationComplete "notifications/elicitation/complete"       InputRequests;
    RootsChanged        "notifications/roots/list_changed"         InputRequests;
    StreamOpen          "notifications/rs.mcp-sdk/open"            LiveItems;
    StreamItem          "notifications/rs.mcp-sdk/item"            LiveItems;
    StreamAck           "notifications/rs.mcp-sdk/ack"             LiveItems;
}

impl Method {
    /// Whether `version` has this method. The answer comes from the types that are generated from
    /// the official schemas.
    pub fn is_in(self, version: ProtocolVersion) -> bool {
        self.group() == MethodGroup::LiveItems || version.has_method(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_method_is_found_by_its_name_and_is_in_some_revision() {
        for &method in Method::ALL {
            assert_eq!(Method::parse(method.name()), Some(method));
            let mut revisions = ProtocolVersion::ALL.iter();
            assert!(
                revisions.any(|&version| method.is_in(version)),
                "{method:?}"
            );
        }
        assert_eq!(Method::parse("com.example/search"), None);
    }
}
