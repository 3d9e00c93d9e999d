// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! Notices that something on the server has changed.

use serde::Deserialize;
use serde::Serialize;

use crate::*;

/// The parameters of `notifications/resources/updated`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResourceUpdatedNotificationParams {
    /// The URI of the resource.
    pub uri: String,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ResourceUpdatedNotificationParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `resources/subscribe`, before 2026-07-28.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscribeRequestParams {
    /// The URI of the resource.
    pub uri: String,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SubscribeRequestParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The notifications that a listening stream carries. Absent means not wanted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionFilter {
    /// Changes to the list of prompts.
    #[serde(rename = "promptsListChanged", skip_serializing_if = "Option::is_none")]
    pub prompts_list_changed: Option<bool>,
    /// Updates to the resources with these URIs.
    #[serde(
        rename = "resourceSubscriptions",
        skip_serializing_if = "Option::is_none"
    )]
    pub resource_subscriptions: Option<Vec<String>>,
    /// Changes to the list of resources.
    #[serde(
        rename = "resourcesListChanged",
        skip_serializing_if = "Option::is_none"
    )]
    pub resources_list_changed: Option<bool>,
    /// Changes to the tasks with these ids, under the tasks extension.
    #[serde(rename = "taskIds", skip_serializing_if = "Option::is_none")]
    pub task_ids: Option<Vec<String>>,
    /// Changes to the list of tools.
    #[serde(rename = "toolsListChanged", skip_serializing_if = "Option::is_none")]
    pub tools_list_changed: Option<bool>,
}

impl SubscriptionFilter {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            prompts_list_changed: None,
            resource_subscriptions: None,
            resources_list_changed: None,
            task_ids: None,
            tools_list_changed: None,
        }
    }

    /// Sets [`prompts_list_changed`](Self::prompts_list_changed).
    #[must_use]
    pub fn with_prompts_list_changed(mut self, prompts_list_changed: bool) -> Self {
        self.prompts_list_changed = Some(prompts_list_changed);
        self
    }

    /// Sets [`resource_subscriptions`](Self::resource_subscriptions).
    #[must_use]
    pub fn with_resource_subscriptions(
        mut self,
        resource_subscriptions: impl Into<Vec<String>>,
    ) -> Self {
        self.resource_subscriptions = Some(resource_subscriptions.into());
        self
    }

    /// Sets [`resources_list_changed`](Self::resources_list_changed).
    #[must_use]
    pub fn with_resources_list_changed(mut self, resources_list_changed: bool) -> Self {
        self.resources_list_changed = Some(resources_list_changed);
        self
    }

    /// Sets [`task_ids`](Self::task_ids).
    #[must_use]
    pub fn with_task_ids(mut self, task_ids: impl Into<Vec<String>>) -> Self {
        self.task_ids = Some(task_ids.into());
        self
    }

    /// Sets [`tools_list_changed`](Self::tools_list_changed).
    #[must_use]
    pub fn with_tools_list_changed(mut self, tools_list_changed: bool) -> Self {
        self.tools_list_changed = Some(tools_list_changed);
        self
    }
}

/// The parameters of `notifications/subscriptions/acknowledged`, which opens a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionsAcknowledgedNotificationParams {
    /// The part of the request that the server will honour.
    pub notifications: SubscriptionFilter,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SubscriptionsAcknowledgedNotificationParams {
    /// Creates one from its required fields.
    pub fn new(notifications: impl Into<SubscriptionFilter>) -> Self {
        Self {
            notifications: notifications.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `subscriptions/listen`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionsListenRequestParams {
    /// What the client wants to hear.
    pub notifications: SubscriptionFilter,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SubscriptionsListenRequestParams {
    /// Creates one from its required fields.
    pub fn new(notifications: impl Into<SubscriptionFilter>) -> Self {
        Self {
            notifications: notifications.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The answer to `subscriptions/listen`, with which a server ends the stream in good order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionsListenResult {
    /// `complete` for a finished result. Peers before 2026-07-28 do not send it.
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    pub result_type: Option<String>,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SubscriptionsListenResult {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            result_type: None,
            meta: None,
        }
    }

    /// Sets [`result_type`](Self::result_type).
    #[must_use]
    pub fn with_result_type(mut self, result_type: impl Into<String>) -> Self {
        self.result_type = Some(result_type.into());
        self
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}

/// The parameters of `resources/unsubscribe`, before 2026-07-28.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnsubscribeRequestParams {
    /// The URI of the resource.
    pub uri: String,
    /// Metadata for programs, under keys with a reverse-DNS prefix.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl UnsubscribeRequestParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            meta: None,
        }
    }

    /// Sets [`meta`](Self::meta).
    #[must_use]
    pub fn with_meta(mut self, meta: impl Into<JsonObject>) -> Self {
        self.meta = Some(meta.into());
        self
    }
}
