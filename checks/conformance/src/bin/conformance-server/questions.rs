//! Functions that ask the client: once, several things together, and in several rounds.

use mcp_sdk::types::{CreateMessageRequestParams, SamplingMessage};
use mcp_sdk::{AskError, Context, mcp_tool};
use schemars::JsonSchema;
use serde::Deserialize;

type Reply = Result<String, AskError>;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Person {
    pub(crate) name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Consent {
    ok: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Taste {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Setting {
    context: String,
}

pub(crate) struct Questions;

#[mcp_tool]
impl Questions {
    /// Passes a prompt to the client's model.
    #[mcp_tool]
    async fn test_sampling(&self, cx: &Context, prompt: String) -> Reply {
        let answer = ask_model(cx, "answer", &prompt).await?;
        Ok(format!("LLM response: {answer}"))
    }

    /// Cannot run without the client's model.
    #[mcp_tool]
    async fn test_missing_capability(&self, cx: &Context) -> Reply {
        ask_model(cx, "greeting", "Generate a greeting").await
    }

    /// Reports progress, and then asks for a name.
    #[mcp_tool]
    async fn test_streaming_elicitation(&self, cx: &Context) -> Reply {
        cx.progress(0.0, None);
        greet(cx).await
    }

    /// Asks for a name.
    #[mcp_tool]
    async fn test_input_required_result_elicitation(&self, cx: &Context) -> Reply {
        greet(cx).await
    }

    /// Asks the client's model.
    #[mcp_tool]
    async fn test_input_required_result_sampling(&self, cx: &Context) -> Reply {
        ask_model(cx, "capital_question", "What is the capital of France?").await
    }

    /// Asks for the client's roots.
    #[mcp_tool]
    async fn test_input_required_result_list_roots(&self, cx: &Context) -> Reply {
        list_roots(cx).await
    }

    /// Asks for consent, and says whether the first round's state came back.
    #[mcp_tool]
    async fn test_input_required_result_request_state(&self, cx: &Context) -> Reply {
        let mut state = "state-ok";
        cx.once("first", async { state = "no-state" }).await;
        let Consent { ok } = cx.elicit("confirm", "Please confirm").await?;
        Ok(format!("{state}, confirmed: {ok}"))
    }

    /// Asks for consent. The SDK rejects a retry whose state was altered.
    #[mcp_tool]
    async fn test_input_required_result_tampered_state(&self, cx: &Context) -> Reply {
        let Consent { ok } = cx.elicit("confirm", "Please confirm").await?;
        Ok(format!("Confirmed: {ok}"))
    }

    /// Asks the user, the model and the host in one round.
    #[mcp_tool]
    async fn test_input_required_result_multiple_inputs(&self, cx: &Context) -> Reply {
        let greeting = ask_model(cx, "greeting", "Generate a greeting");
        let (user, model, roots) = tokio::try_join!(greet(cx), greeting, list_roots(cx))?;
        Ok([user, model, roots].join("\n"))
    }

    /// Asks for a name, and then for a colour.
    #[mcp_tool]
    async fn test_input_required_result_multi_round(&self, cx: &Context) -> Reply {
        let Person { name } = cx.elicit("step1", "Step 1: What is your name?").await?;
        let question = "Step 2: What is your favorite color?";
        let Taste { color } = cx.elicit("step2", question).await?;
        Ok(format!("{name} likes {color}."))
    }

    /// Asks whichever of the user and the model the client can reach.
    #[mcp_tool]
    async fn test_input_required_result_capabilities(&self, cx: &Context) -> Reply {
        let (user, model) = tokio::join!(greet(cx), ask_model(cx, "greeting", "Say hello"));
        user.or(model)
    }

    /// A prompt that asks what it should be about.
    #[mcp_prompt]
    async fn test_input_required_result_prompt(&self, cx: &Context) -> Reply {
        let question = "What context should the prompt use?";
        let Setting { context } = cx.elicit("user_context", question).await?;
        Ok(format!("Answer in this context: {context}"))
    }
}

async fn greet(cx: &Context) -> Reply {
    let Person { name } = cx.elicit("user_name", "What is your name?").await?;
    Ok(format!("Hello, {name}!"))
}

async fn ask_model(cx: &Context, key: &str, prompt: &str) -> Reply {
    let request = CreateMessageRequestParams::new([SamplingMessage::user(prompt)], 100);
    Ok(cx.sample(key, request).await?.text())
}

async fn list_roots(cx: &Context) -> Reply {
    let roots = cx.roots("client_roots").await?;
    let uris: Vec<_> = roots.into_iter().map(|root| root.uri).collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}
