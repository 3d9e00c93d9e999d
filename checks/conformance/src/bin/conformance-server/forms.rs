//! Tools that ask for each kind of form field.

use mcp_sdk::{AskError, Context, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) struct Forms;

#[mcp_tool]
impl Forms {
    /// Asks for a user name and an email address.
    #[mcp_tool]
    async fn test_elicitation(&self, cx: &Context, message: String) -> Result<String, AskError> {
        report::<Account>("User response", cx.elicit("account", message).await)
    }

    /// Asks for fields of each primitive type, all with defaults.
    #[mcp_tool]
    async fn test_elicitation_sep1034_defaults(&self, cx: &Context) -> Result<String, AskError> {
        let answer = cx.elicit("profile", "Check your profile.").await;
        report::<Profile>("Elicitation completed", answer)
    }

    /// Asks for each kind of choice.
    #[mcp_tool]
    async fn test_elicitation_sep1330_enums(&self, cx: &Context) -> Result<String, AskError> {
        let answer = cx.elicit("choices", "Make your choices.").await;
        report::<Choices>("Elicitation completed", answer)
    }
}

/// A declined elicitation is a result here, not a failure.
fn report<T: Serialize>(label: &str, answer: Result<T, AskError>) -> Result<String, AskError> {
    match answer {
        Ok(form) => Ok(format!("{label}: action=accept, content={}", json!(form))),
        Err(AskError::Declined) => Ok(format!("{label}: action=decline")),
        Err(AskError::Cancelled) => Ok(format!("{label}: action=cancel")),
        Err(error) => Err(error),
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Account {
    /// What to call you.
    username: String,
    /// Where to write to you.
    email: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".into(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Choices {
    untitled_single: Untitled,
    titled_single: Titled,
    legacy_enum: Legacy,
    untitled_multi: Vec<Untitled>,
    titled_multi: Vec<Titled>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Untitled {
    Option1,
    Option2,
    Option3,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Titled {
    /// # First Option
    Value1,
    /// # Second Option
    Value2,
    /// # Third Option
    Value3,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("enumNames" = ["Option One", "Option Two", "Option Three"]))]
enum Legacy {
    Opt1,
    Opt2,
    Opt3,
}
